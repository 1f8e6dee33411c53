//! Which extensions pi runs.

use std::path::{Path, PathBuf};

use crate::doctor::finding::Report;
use crate::doctor::rules::Rules;

pub(super) struct Pi;

impl Rules for Pi {
    fn projects(&self, directory: &Path) -> Vec<PathBuf> {
        vec![directory.to_owned()]
    }

    /// `-PATH` is what `pi config` writes. `!PATH` does the same, unless there is a `+PATH` too.
    fn check_plugin_switch(&self, plugin: &Path, report: &mut Report) {
        let Some(base) = plugin.ancestors().nth(2) else { return };
        let settings = self.read(&base.join("settings.json"));
        let entries = settings.get("/extensions").and_then(|it| it.as_array());
        let with_sign = |sign: char| {
            let mut entries = entries.into_iter().flatten().filter_map(|it| it.as_str());
            entries.find(|it| it.strip_prefix(sign).is_some_and(|path| base.join(path) == plugin))
        };
        let excluded = with_sign('!').filter(|_| with_sign('+').is_none());
        if let Some(entry) = with_sign('-').or(excluded) {
            let cause = format!("{entry:?} in {} turns the plugin off", settings.path.display());
            report.problem("disabled", cause, "take that entry out of its extensions");
        }
    }
}
