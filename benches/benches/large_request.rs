//! The command's peak memory on a large request or event, over that input's size.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use drift_guard_benches::{Table, command, is_smoke_test, sized};
use drift_guard_testkit::{Bulk, FORMATS};

const AGENTS: [&str; 3] = ["claude-code", "codex", "gemini"];

fn main() {
    // Only Linux tells another process's peak.
    if !cfg!(target_os = "linux") {
        return;
    }
    let (binary, bytes) = (command(), sized(60_000_000, 10_000));
    drift_guard_benches::run(|report| {
        if !report.has_tables() {
            return;
        }
        let inject = FORMATS.map(|format| format!("`inject`, {format}"));
        let hook = AGENTS.map(|agent| format!("`hook {agent}`"));
        let mut table = Table::new(["the bulk".into()].into_iter().chain(inject).chain(hook));
        for bulk in Bulk::ALL.into_iter().take(if is_smoke_test() { 1 } else { usize::MAX }) {
            let inject =
                FORMATS.map(|it| worst(&binary, &["inject", "coder"], &bulk.request(it, bytes)));
            let hook = AGENTS.map(|it| {
                worst(&binary, &["hook", it, "--agent", "coder"], &bulk.event(it, bytes))
            });
            let ratios = inject.into_iter().chain(hook).map(|ratio| format!("{ratio:.1}x"));
            table.row([in_words(bulk).into()].into_iter().chain(ratios));
        }
        report.table("large request", &table);
    });
}

fn in_words(bulk: Bulk) -> &'static str {
    match bulk {
        Bulk::Messages => "short messages",
        Bulk::Calls => "calls in one turn",
        Bulk::Text => "one long result",
        Bulk::DenseResult => "a result of many small parts",
        Bulk::DenseArguments => "one call's arguments",
        Bulk::Schema => "a tool's schema",
        Bulk::UnknownField => "a field that no API has",
        Bulk::Keys => "top-level keys",
    }
}

/// The higher of a run without mail and a run with.
fn worst(binary: &Path, args: &[&str], input: &str) -> f64 {
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a directory can be made");
    let stdin = home.path().join("input");
    fs::write(&stdin, input).expect("the input can be written");
    let run = |args: &[&str]| {
        let mut command = Command::new(binary);
        command.args(args).env_clear().env("HOME", home.path()).current_dir(home.path());
        command.stdin(File::open(&stdin).expect("the input can be read"));
        peak_bytes(command.stdout(Stdio::null()).stderr(Stdio::piped()))
    };
    let without_mail = run(args);
    run(&["send", "coder", "use the staging db", "--from", "pm"]);
    without_mail.max(run(args)) / input.len() as f64
}

/// Reads the high-water mark of resident memory every millisecond, until the process ends.
fn peak_bytes(command: &mut Command) -> f64 {
    let mut child = command.spawn().expect("the command starts");
    let (status, mut peak) = (format!("/proc/{}/status", child.id()), 0.0);
    while child.try_wait().expect("the command can be waited for").is_none() {
        let status = fs::read_to_string(&status).unwrap_or_default();
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
        let kibibytes = line.and_then(|it| it.trim_end_matches("kB").trim().parse::<f64>().ok());
        peak = kibibytes.map_or(peak, |it| it * 1024.0);
        std::thread::sleep(Duration::from_millis(1));
    }
    let ended = child.wait_with_output().expect("the command can be waited for");
    // A hook exits with 0 even when it fails.
    let errors = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.success() && !errors.contains("error"), "{command:?}: {errors}");
    peak
}
