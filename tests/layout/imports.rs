//! Which file imports which.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Imports(BTreeMap<PathBuf, BTreeSet<PathBuf>>);

impl Imports {
    pub fn add(&mut self, from: &Path, to: &Path) {
        if from != to {
            self.0.entry(from.into()).or_default().insert(to.into());
        }
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.0.iter().flat_map(|(from, all)| all.iter().map(move |to| (&**from, &**to)))
    }

    /// Circles, as `a -> b -> a`. Every file that is in one is shown at least once.
    pub fn circles(&self) -> Vec<String> {
        let (mut circles, mut shown) = (Vec::new(), BTreeSet::new());
        for file in self.0.keys() {
            if !shown.contains(&**file)
                && let Some(circle) = self.shortest_way_back(file)
            {
                let names: Vec<_> = circle.iter().map(|file| file.to_string_lossy()).collect();
                circles.push(names.join(" -> ").replace('\\', "/"));
                shown.extend(circle);
            }
        }
        circles
    }

    fn shortest_way_back<'a>(&'a self, start: &'a Path) -> Option<Vec<&'a Path>> {
        let (mut ways, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::new());
        while let Some(way) = ways.pop_front() {
            for next in self.0.get(way[way.len() - 1]).into_iter().flatten() {
                let longer = [&way[..], &[next]].concat();
                if next == start {
                    return Some(longer);
                }
                if seen.insert(next) {
                    ways.push_back(longer);
                }
            }
        }
        None
    }
}
