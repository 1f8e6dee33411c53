use drift_guard_core::{Overflow, Policy};

use crate::inject::CHAT;
use crate::sandbox::Sandbox;

#[test]
fn a_flag_beats_an_agents_section_which_beats_the_top_level() {
    let sandbox = Sandbox::new();
    let file =
        "max_messages = 1\nhistory = 1\nmax_wakes = 1\n[agents.a]\nhistory = 2\nmax_wakes = 2";
    sandbox.write("drift-guard.toml", file);
    sandbox.run(&["send", "a", "hi", "--max-wakes", "9"]).ok();
    let expected = Policy::default().with_max_messages(1).with_history(2).with_max_wakes(9);
    assert_eq!(sandbox.status("a").policy, expected);
}

#[test]
fn the_option_beats_the_variable_which_beats_the_directory() {
    let sandbox = Sandbox::new();
    for (file, history) in [("drift-guard.toml", 1), ("variable", 2), ("option", 3)] {
        sandbox.write(file, format!("history = {history}"));
    }
    let script =
        "set -e; DRIFT_GUARD_CONFIG= drift-guard send a hi; export DRIFT_GUARD_CONFIG=variable
        drift-guard send b hi; drift-guard --config option send c hi";
    sandbox.shell(script).ok();
    assert_eq!(["a", "b", "c"].map(|name| sandbox.status(name).policy.history), [1, 2, 3]);
}

#[test]
fn the_store_is_the_option_else_the_variable() {
    let sandbox = Sandbox::new();
    sandbox.shell("export DRIFT_GUARD_STORE=one.db; drift-guard send a hi; drift-guard send b hi --store two.db").ok();
    for (store, agent) in [("one.db", "a"), ("sqlite://two.db", "b")] {
        assert_eq!(
            sandbox.run(&["--store", store, "status", "--json"]).json()["agents"][0]["agent"],
            agent
        );
    }
    assert!(!sandbox.store().exists());
}

#[test]
fn only_a_taker_that_was_given_a_policy_replaces_the_stored_one() {
    let sandbox = Sandbox::new();
    let first = Policy::default().with_overflow(Overflow::Reject);
    sandbox.run(&["send", "a", "hi", "--overflow", "reject"]).ok();
    sandbox.run(&["send", "a", "hi", "--history", "5"]).says(0, "keeps its stored policy");
    sandbox.write("drift-guard.toml", "[agents.b]\nhistory = 6");
    sandbox.run(&["wait", "a"]).ok();
    sandbox.feed(&["inject", "a"], CHAT).ok();
    sandbox.write("drift-guard.toml", "history = 7");
    sandbox.run(&["send", "a", "hi"]).ok();
    sandbox.run(&["status", "a", "--clear"]).ok();
    assert_eq!(sandbox.status("a").policy, first);

    sandbox.feed(&["inject", "a"], CHAT).ok();
    assert_eq!(sandbox.status("a").policy, Policy::default().with_history(7));
}

#[test]
fn a_bad_setting_is_bad_usage() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "a", "hi", "--max-mesages", "1"]).says(2, "--max-messages");
    sandbox.run(&["send", "a", "hi", "--overflow", "rejct"]).says(2, r#"did you mean "reject"?"#);
    sandbox.run(&["wait", "a", "--lease", "0"]).says(2, "invalid lease");
    sandbox.run(&["status", "--config", "absent"]).says(2, "cannot read absent");
    sandbox.write("drift-guard.toml", "[agents.other]\nlaese = 1");
    let error = r#"drift-guard.toml:2: invalid setting: "laese" is unknown; did you mean "lease"?"#;
    sandbox.run(&["send", "a", "hi"]).says(2, error);
}

#[test]
fn the_documented_defaults_are_the_real_ones() {
    let rows = include_str!("../../../../docs/configuration.md").lines().filter_map(|line| {
        let (setting, rest) = line.strip_prefix("| `")?.split_once("` | `")?;
        Some((setting, rest.split_once('`')?.0))
    });
    let (mut policy, mut settings) = (Policy::default(), Vec::new());
    for (setting, default) in rows {
        policy.set(setting, default).unwrap();
        settings.push(setting);
    }
    assert_eq!(settings, Policy::SETTINGS);
    assert_eq!(policy, Policy::default());
}

#[test]
fn the_settings_for_upkeep_come_from_the_file_and_from_flags() {
    let sandbox = Sandbox::new();
    sandbox.write("drift-guard.toml", "log_bytes = 0\nforget_after = '30d'");
    sandbox.run(&["send", "a", "hi"]).ok();
    sandbox.run(&["send", "b", "hi", "--log-bytes", "1KiB", "--forget-after", "off"]).ok();
    let settings = ["a", "b"].map(|name| sandbox.status(name).policy);
    assert_eq!(
        settings.map(|it| (it.log_bytes, it.forget_after.map(|idle| idle.as_secs()))),
        [(0, Some(30 * 86_400)), (1024, None)]
    );
    sandbox.run(&["send", "c", "hi", "--forget-after", "soon"]).says(2, "invalid forget_after");
}
