//! Each policy setting as a flag. `Policy::set` reads the values, as it does a file's.

use clap::{Arg, ArgMatches, Command};
use drift_guard_host::Settings;

/// The flag, its value's name and its help.
const FLAGS: &[(&str, &str, &str)] = &[
    ("max-messages", "N", "The most messages that the mailbox holds"),
    ("max-bytes", "SIZE", "The most bytes that the mailbox holds"),
    ("boundary-bytes", "SIZE", "The most bytes added to one request"),
    ("overflow", "RULE", "When full: fair, reject, drop-oldest or block"),
    ("dedup", "RULE", "What makes a duplicate: off, id or content"),
    (
        "site",
        "SITE",
        "Where mail goes: auto, tool_result_appendix, pending_user or system_reminder",
    ),
    ("leftover", "RULE", "Mail at the end of a run: hold, return or wake"),
    ("tag", "on|off", "Mark each block with the mailbox's random tag"),
    ("lease", "DURATION", "How long a batch may stay in flight"),
    ("block-timeout", "DURATION", "How long a sender waits under --overflow block"),
    ("max-wakes", "N", "The most extra turns in a row, under --leftover wake and --wake-idle"),
    ("history", "N", "How many ids and fates are remembered"),
    ("log-bytes", "SIZE", "How much text is kept after delivery; 0 keeps none"),
    ("forget-after", "DURATION|off", "Remove the mailbox once it is empty and idle for this long"),
    ("attachment-bytes", "SIZE", "How much of the attachments is kept; read ones go first"),
    ("max-hops", "N", "After this many hops, an exchange between agents looks like a loop"),
    ("wake-idle", "RULE", "Which mail wakes an idle coding agent: off, direct or all"),
    ("user-mail", "FORM", "How the user's mail is worded: block or bare"),
    ("look-alikes", "RULE", "Tool output that looks like mail: keep or remove"),
];

/// The settings that were given, as typed.
#[derive(Clone, Debug, Default)]
pub struct PolicyFlags(pub Settings);

impl clap::Args for PolicyFlags {
    fn augment_args(command: Command) -> Command {
        command.args(FLAGS.iter().map(|&(flag, value, help)| {
            Arg::new(flag).long(flag).value_name(value).help(help).help_heading("Policy")
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for PolicyFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = FLAGS
            .iter()
            .filter_map(|&(flag, ..)| Some((flag.to_owned(), matches.get_one(flag).cloned()?)));
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

#[cfg(test)]
mod tests {
    use drift_guard_core::Policy;

    use super::*;

    #[test]
    fn every_setting_has_a_flag() {
        let flags: Vec<String> = FLAGS.iter().map(|(flag, ..)| flag.replace('-', "_")).collect();
        assert_eq!(flags, Policy::SETTINGS);
    }
}
