//! The command on a pseudo-terminal.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{LocalModes, tcgetattr};

use crate::inject::CHAT;
use crate::sandbox::{Running, Sandbox, eventually};

struct Terminal {
    /// The user's side: the keyboard and the screen.
    user: File,
    device: File,
    shown: Vec<u8>,
}

impl Terminal {
    fn new() -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let user = pty::openpt(flags).unwrap();
        pty::unlockpt(&user).unwrap();
        rustix::io::ioctl_fionbio(&user, true).unwrap();
        let device = pty::ioctl_tiocgptpeer(&user, flags).unwrap();
        Self { user: user.into(), device: device.into(), shown: Vec::new() }
    }

    fn start(&self, mut command: Command) -> Running {
        let device = || self.device.try_clone().unwrap();
        Running::from(command.stdin(device()).stdout(device()).stderr(device()).spawn().unwrap())
    }

    #[track_caller]
    fn shows(&mut self, text: &str) {
        eventually(text, || {
            assert_eq!(
                self.user.read_to_end(&mut self.shown).unwrap_err().kind(),
                ErrorKind::WouldBlock
            );
            String::from_utf8_lossy(&self.shown).contains(text)
        });
    }

    fn echoes(&self) -> bool {
        tcgetattr(&self.device).unwrap().local_modes.contains(LocalModes::ECHO)
    }
}

fn watch_until(leave: impl FnOnce(&mut File, &Child)) {
    let (sandbox, mut terminal) = (Sandbox::new(), Terminal::new());
    let mut watcher = terminal.start(sandbox.command(&["watch", "--interval", "100ms"]));
    terminal.shows("q to leave");
    assert!(!terminal.echoes());
    sandbox.run(&["send", "newcomer", "hi"]).ok();
    terminal.shows("newcomer");

    leave(&mut terminal.user, watcher.child());
    // The cursor is shown again, and the alternate screen left.
    terminal.shows("\x1b[?25h\x1b[?1049l");
    watcher.finish().ok();
    assert!(terminal.echoes());
}

#[test]
fn watch_is_live_and_gives_the_terminal_back() {
    watch_until(|keyboard, _| keyboard.write_all(b"q").unwrap());
    watch_until(|keyboard, _| keyboard.write_all(b"\x03").unwrap());
    watch_until(|_, watcher| kill_process(Pid::from_child(watcher), Signal::TERM).unwrap());
}

#[test]
fn inject_shows_a_terminal_no_controls() {
    let (sandbox, mut terminal) = (Sandbox::new(), Terminal::new());
    sandbox.write("request.json", CHAT.replace("3 rows", "\u{9b}2J"));
    sandbox.run(&["send", "a", "\u{202e}ih"]).ok();
    let inject = terminal.start(sandbox.command(&["inject", "a", "request.json"]));
    terminal.shows(r"\u009b2J\n[drift-guard site=tool_result_appendix]\n- from you: \u202eih");
    inject.finish().ok();
}

#[test]
fn send_with_no_text_does_not_wait_for_the_keyboard() {
    let (sandbox, mut terminal) = (Sandbox::new(), Terminal::new());
    let send = terminal.start(sandbox.command(&["send", "a"]));
    terminal.shows("error: no message");
    assert_eq!(send.finish().code, Some(2));
}

#[test]
fn a_terminal_gets_a_page_and_the_way_to_the_next() {
    let (sandbox, mut terminal) = (Sandbox::new(), Terminal::new());
    sandbox.fill(101);
    let status = terminal.start(sandbox.command(&["status"]));
    terminal.shows("there are more mailboxes (see them with --after=box-0099)");
    status.finish().ok();
    let _watcher = terminal.start(sandbox.command(&["watch"]));
    terminal.shows("and more: see --after=box-0020");
    assert!(!String::from_utf8_lossy(&terminal.shown).contains("box-0100"));
}
