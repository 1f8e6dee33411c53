//! The command on a pseudo-terminal. The view of `watch` has its own file.
#![cfg(target_os = "linux")]

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::inject::CHAT;
use crate::pty::Terminal;
use crate::sandbox::Sandbox;

fn watch_until(leave: impl FnOnce(&mut Terminal, &Child)) {
    let (sandbox, mut terminal) = (Sandbox::new(), Terminal::new());
    let mut watcher = terminal.start(sandbox.command(&["watch", "--interval", "100ms"]));
    terminal.receives("q to leave");
    assert!(!terminal.echoes());
    sandbox.run(&["send", "newcomer", "hi"]).ok();
    terminal.receives("newcomer");

    leave(&mut terminal, watcher.child());
    // The cursor is shown again, and the alternate screen left.
    terminal.receives("\x1b[?25h\x1b[?1049l");
    watcher.finish().ok();
    assert!(terminal.echoes() && !terminal.screen().bracketed_paste());
}

#[test]
fn watch_is_live_and_gives_the_terminal_back() {
    for key in ["q", "\x1b", "\x03", "\x04"] {
        watch_until(|terminal, _| terminal.press(key));
    }
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        watch_until(|_, watcher| kill_process(Pid::from_child(watcher), signal).unwrap());
    }
}

#[test]
fn inject_shows_a_terminal_no_controls() {
    let (sandbox, mut terminal) = (Sandbox::new(), Terminal::new());
    sandbox.write("request.json", CHAT.replace("3 rows", "\u{9b}2J"));
    sandbox.run(&["send", "a", "\u{202e}ih"]).ok();
    let inject = terminal.start(sandbox.command(&["inject", "a", "request.json"]));
    terminal.receives(r"\u009b2J\n[drift-guard site=tool_result_appendix]\n- from you: \u202eih");
    inject.finish().ok();
}

#[test]
fn send_with_no_text_does_not_wait_for_the_keyboard() {
    let (sandbox, mut terminal) = (Sandbox::new(), Terminal::new());
    let send = terminal.start(sandbox.command(&["send", "a"]));
    terminal.receives("error: no message");
    assert_eq!(send.finish().code, Some(2));
}

#[test]
fn a_terminal_gets_a_page_and_the_way_to_the_next() {
    let (sandbox, mut terminal) = (Sandbox::new(), Terminal::new());
    sandbox.fill(101);
    let status = terminal.start(sandbox.command(&["status"]));
    terminal.receives("there are more mailboxes (see them with --after=box-0099)");
    status.finish().ok();
    assert!(!terminal.written().contains("box-0100"));
}
