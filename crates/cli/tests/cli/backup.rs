//! `backup` and `restore`. The store's own tests cover what they do to the file.

use std::fs;

use crate::sandbox::Sandbox;

#[test]
fn nothing_is_overwritten_without_force() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "coder", "kept"]).ok();
    sandbox.write("old.db", "precious");
    sandbox.run(&["backup", "old.db"]).says(2, "old.db exists already (add --force");
    assert_eq!(fs::read(sandbox.path("old.db")).unwrap(), b"precious");
    let saved = sandbox.run(&["backup", "old.db", "--force"]).ok();
    assert_eq!(saved, "saved 1 mailbox with 1 undelivered message to old.db\n");

    sandbox.run(&["send", "coder", "later"]).ok();
    sandbox
        .run(&["restore", "old.db"])
        .says(2, "1 mailbox with 2 undelivered messages (add --force");
    assert_eq!(sandbox.pending("coder"), ["kept", "later"]);
    sandbox.run(&["restore", "old.db", "--force"]).ok();
    assert_eq!(sandbox.pending("coder"), ["kept"]);
}

#[test]
fn a_restore_wakes_a_process_that_waits() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "coder", "kept"]).ok();
    sandbox.run(&["backup", "old.db"]).ok();
    let mailbox = sandbox.mailbox("coder");
    mailbox.drain().unwrap();
    let waiter = sandbox.start(&["wait", "coder"]);
    crate::sandbox::eventually("it waits", || mailbox.status().unwrap().last_read.is_some());
    sandbox.run(&["restore", "old.db", "--force"]).ok();
    waiter.finish().ok();
}

#[test]
fn bad_input_is_named() {
    let sandbox = Sandbox::new();
    sandbox.run(&["backup", "old.db"]).says(2, "there is no store at");
    assert!(!sandbox.store().exists());
    sandbox.run(&["send", "coder", "kept"]).ok();
    sandbox.run(&["backup", "."]).says(2, "it is a directory");
    sandbox.run(&["backup", "no/such.db"]).says(1, "cannot write no/such.db");
    sandbox.run(&["restore", "missing.db"]).says(2, "missing.db: there is no such file");
    for command in ["backup", "restore"] {
        sandbox.run(&[command, sandbox.store().to_str().unwrap(), "--force"]).says(2, "own file");
        // Neither connects.
        let ran = sandbox.run(&[command, "old.db", "--store", "redis://:hunter2@localhost:1"]);
        assert!(!ran.stderr.contains("hunter2"));
        ran.says(2, "redis-cli --rdb");
    }
    assert_eq!(sandbox.pending("coder"), ["kept"]);
}

#[test]
fn a_missing_directory_is_named_by_the_path_that_was_given() {
    let sandbox = Sandbox::new();
    sandbox.run(&["send", "a", "hi"]).ok();
    let said = "cannot write no/dir/b.db: there is no such directory\n";
    sandbox.run(&["backup", "no/dir/b.db"]).says(1, said);
}
