//! A broken pipe, disk or file: a clear error, and nothing lost.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use crate::inject::CHAT;
use crate::sandbox::{BINARY, Ran, Sandbox, eventually};

fn with_mail() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("request.json", CHAT);
    sandbox.run(&["send", "a", "kept"]).ok();
    sandbox
}

fn closed_pipe() -> Stdio {
    loop {
        let (_, mut writer) = std::io::pipe().unwrap();
        // Another test's child holds the reader too, from its fork until its exec.
        if std::io::Write::write(&mut writer, b"?").is_err() {
            return writer.into();
        }
    }
}

fn nothing_is_lost_when_the_output_is(output: impl Fn() -> Stdio, cause: &str) {
    let sandbox = with_mail();
    let commands: [&[&str]; 7] = [
        &["inject", "a", "request.json"],
        &["status", "a", "--clear"],
        &["status", "a", "--remove"],
        &["status"],
        &["watch"],
        &["completions", "bash"],
        &["--help"],
    ];
    for args in commands {
        Ran::of(sandbox.command(args).stdout(output()))
            .says(1, &format!("cannot write the output: {cause}"));
        assert_eq!(sandbox.pending("a"), ["kept"]);
    }
    Ran::of(sandbox.command(&["send", "a", "hi"]).stdout(output()))
        .says(1, "queued as message 2, but cannot write");
}

#[test]
fn a_closed_output_pipe() {
    nothing_is_lost_when_the_output_is(closed_pipe, "its reader closed the pipe");
}

#[cfg(target_os = "linux")]
#[test]
fn an_output_on_a_full_disk() {
    nothing_is_lost_when_the_output_is(
        || File::create("/dev/full").unwrap().into(),
        "No space left",
    );
}

#[test]
fn an_output_that_is_open_only_for_reading() {
    let sandbox = with_mail();
    sandbox
        .shell("drift-guard inject a request.json 1< request.json")
        .says(1, "the mail stays queued");
    assert_eq!(sandbox.pending("a"), ["kept"]);
}

#[test]
fn a_closed_stderr_changes_no_exit_code() {
    let sandbox = Sandbox::new();
    Ran::of(sandbox.command(&["send", "a", "hi"]).stderr(closed_pipe())).ok();
    Ran::of(sandbox.command(&["send", "a", ""]).stderr(closed_pipe())).says(2, "");
}

#[test]
fn an_inject_that_is_killed_while_it_writes() {
    let sandbox = Sandbox::new();
    sandbox.write("request.json", CHAT.replace("3 rows", &"row ".repeat(1 << 19)));
    sandbox.run(&["send", "a", "kept", "--lease", "200ms"]).ok();
    let mut inject = sandbox.start(&["inject", "a", "request.json"]);
    inject.child().stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    drop(inject);
    eventually("the lease ends", || sandbox.pending("a") == ["kept"]);
}

#[test]
fn a_store_on_a_disk_that_fills_up() {
    let sandbox = with_mail();
    let text = |n| format!("{n} {}", "x".repeat(4000));
    sandbox.write(
        "m",
        (1..=60).map(|n| format!("{{\"text\": \"{}\"}}\n", text(n))).collect::<String>(),
    );
    // To a process, a limit on the size of its files is a disk with that much room.
    let ran = sandbox.shell("trap '' XFSZ; ulimit -f 200; drift-guard send a --jsonl m");

    let pending = sandbox.pending("a");
    let queued = pending.len() - 1;
    assert!(ran.stderr.contains(&format!("error: m:{}: store ", queued + 1)), "{ran:?}");
    ran.says(1, &format!("stopped there, with {queued} queued"));
    assert!(queued > 0);
    assert_eq!(pending, [vec!["kept".into()], (1..=queued).map(text).collect()].concat());
    sandbox.run(&["send", "a", "there is room again"]).ok();
}

#[test]
fn a_read_only_store() {
    const NOBODY: u32 = 65_534;
    let sandbox = with_mail();
    let is_root = fs::metadata(sandbox.store()).unwrap().uid() == 0;
    sandbox.shell(&format!("cp '{BINARY}' binary && chmod -R a+rX . && chmod -R a-w .local")).ok();
    let run = |args: &[&str]| {
        let mut command = sandbox.program(sandbox.path("binary"));
        // Permissions do not bind root.
        Ran::of(if is_root { command.uid(NOBODY).gid(NOBODY) } else { &mut command }.args(args))
    };
    let (send, inject) = (run(&["send", "a", "hi"]), run(&["inject", "a", "request.json"]));
    sandbox.shell("chmod -R u+w .local").ok();

    send.says(1, "read-only");
    assert_eq!(inject.says(1, "read-only"), CHAT);
    assert_eq!(sandbox.pending("a"), ["kept"]);
}

#[test]
fn a_corrupt_store() {
    let sandbox = with_mail();
    let sound = fs::read(sandbox.store()).unwrap();
    let scribbled = [&sound[..100], &vec![0xa5; sound.len() - 100]].concat();
    for damaged in [b"these are someone's notes\n".repeat(40), scribbled] {
        fs::write(sandbox.store(), &damaged).unwrap();
        for args in [&["send", "a", "hi"][..], &["status"], &["watch"], &["wait", "a"]] {
            assert_eq!(sandbox.run(args).says(1, "mail.db: "), "");
        }
        let output =
            sandbox.run(&["inject", "a", "request.json"]).says(1, "the request is unchanged");
        assert_eq!(output, CHAT);
        assert!(fs::read(sandbox.store()).unwrap() == damaged);
    }
}
