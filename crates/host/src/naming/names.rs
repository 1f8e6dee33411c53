//! Which names belong to a directory.

use std::path::Path;

use drift_guard_core::Presence;
use drift_guard_system::{is_live, is_local, names_of_directory};

use crate::error::{Error, Result};
use crate::mailboxes::Mailboxes;

/// The most mailboxes of one directory that are looked at.
const MAX_LABELLED: usize = 1000;

/// The names that an agent may take: `NAME`, then `NAME/2`, `NAME/3`...
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Names(String);

impl Names {
    pub fn given(name: &str) -> Self {
        Self(name.to_owned())
    }

    pub fn in_order(&self) -> impl Iterator<Item = String> + use<> {
        let name = self.0.clone();
        (1..).map(move |n| if n == 1 { name.clone() } else { format!("{name}/{n}") })
    }

    pub fn has(&self, name: &str) -> bool {
        let suffix = name.strip_prefix(&self.0).and_then(|rest| rest.strip_prefix('/'));
        name == self.0 || suffix.is_some_and(|n| n.parse::<u64>().is_ok())
    }
}

pub(super) fn is_in(agent: &Presence, directory: &str) -> bool {
    let real = |path: &str| Path::new(path).canonicalize().ok();
    agent.directory == directory
        || real(directory).is_some_and(|it| Some(it) == real(&agent.directory))
}

impl Mailboxes {
    /// The name that the first agent in `directory` has, or would get now.
    pub fn name_for(&self, directory: &Path) -> Result<String> {
        Ok(self.names_for(&directory.display().to_string())?.0)
    }

    /// The shortest of the directory's names that it has, and else that no other directory has.
    pub(super) fn names_for(&self, directory: &str) -> Result<Names> {
        let all = names_of_directory(directory.as_ref());
        let own = self.labelled(&Presence::directory_label(directory), MAX_LABELLED)?;
        // Its name stays, even if a shorter one has become free.
        let first = all.iter().position(|name| own.iter().any(|it| it.mailbox == *name));
        for name in &all[first.unwrap_or(0)..] {
            if !self.is_anothers(name, directory)? {
                return Ok(Names::given(name));
            }
            if let Some(name) = self.suffixed_name_of(directory, name)? {
                return Ok(Names(name));
            }
        }
        Ok(Names(all.last().cloned().unwrap_or_default()))
    }

    fn is_anothers(&self, name: &str, directory: &str) -> Result<bool> {
        let is_elsewhere = self.reader_of(name)?.is_some_and(|known| !is_in(&known, directory));
        Ok(is_elsewhere && self.abandoned(name)?.is_none())
    }

    /// The first release gave `shop/2` to a second directory of that name, where mail may still wait.
    fn suffixed_name_of(&self, directory: &str, name: &str) -> Result<Option<String>> {
        for name in Names::given(name).in_order().skip(1).take(MAX_LABELLED) {
            match self.reader_of(&name)? {
                Some(known) if is_in(&known, directory) => return Ok(Some(name)),
                Some(_) => {}
                None => break,
            }
        }
        Ok(None)
    }

    /// The last reader of `name`, if no mail waits there and its directory has been removed.
    pub(super) fn abandoned(&self, name: &str) -> Result<Option<Presence>> {
        let is_gone =
            |it: &Presence| is_local(it) && !is_live(it) && !Path::new(&it.directory).exists();
        let Some(known) = self.reader_of(name)?.filter(is_gone) else { return Ok(None) };
        let is_empty = self.look(name)?.is_some_and(|it| it.pending + it.in_flight == 0);
        Ok(is_empty.then_some(known))
    }

    /// A damaged mailbox has none.
    pub(super) fn reader_of(&self, name: &str) -> Result<Option<Presence>> {
        match self.without_policy(name)?.presence().map_err(Error::from) {
            Err(error) if error.is_damage() => Ok(None),
            reader => reader,
        }
    }
}
