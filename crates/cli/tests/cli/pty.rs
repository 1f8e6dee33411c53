//! A pseudo-terminal that a test can read and type on.
#![cfg(target_os = "linux")]

use std::io::{ErrorKind, Read, Write};
use std::process::Command;

use pty_process::Size;
use pty_process::blocking::{Pts, Pty};
use rustix::termios::{LocalModes, tcgetattr};

use crate::sandbox::{Running, eventually};

pub struct Terminal {
    /// The user's side: the keyboard and the screen.
    user: Pty,
    device: Pts,
    written: Vec<u8>,
    emulator: vt100::Parser,
}

impl Terminal {
    /// It reports no size, as a serial line does. Its screen is 80 by 24.
    pub fn new() -> Self {
        let (user, device) = pty_process::blocking::open().unwrap();
        rustix::io::ioctl_fionbio(&user, true).unwrap();
        Self { user, device, written: Vec::new(), emulator: vt100::Parser::default() }
    }

    pub fn resize(&mut self, columns: u16, rows: u16) {
        self.read();
        self.emulator.screen_mut().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.user.resize(Size::new(rows, columns)).unwrap();
    }

    /// This becomes its controlling terminal, in place of the one that runs the tests.
    pub fn start(&self, command: Command) -> Running {
        pty_process::blocking::Command::from(command).spawn_borrowed(&self.device).unwrap().into()
    }

    pub fn press(&mut self, keys: &str) {
        let mut left = keys.as_bytes();
        eventually("the keys are taken", || {
            self.read();
            left = &left[self.user.write(left).unwrap_or(0)..];
            left.is_empty()
        });
    }

    fn read(&mut self) {
        let old = self.written.len();
        let end = self.user.read_to_end(&mut self.written).unwrap_err();
        assert_eq!(end.kind(), ErrorKind::WouldBlock);
        self.emulator.process(&self.written[old..]);
    }

    /// All output so far, with its escape codes.
    pub fn written(&mut self) -> String {
        self.read();
        String::from_utf8_lossy(&self.written).into()
    }

    #[track_caller]
    pub fn receives(&mut self, text: &str) {
        eventually(text, || self.written().contains(text));
    }

    pub fn screen(&mut self) -> &vt100::Screen {
        self.read();
        self.emulator.screen()
    }

    /// Waits until `holds` is true of the screen's text, which has no spaces at the ends of lines.
    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&str) -> bool) {
        let mut last = String::new();
        eventually(what, || {
            let rows = self.screen().rows(0, u16::MAX).map(|row| row.trim_end().to_owned() + "\n");
            let text: String = rows.collect();
            if text != last {
                // A test that fails shows its output.
                println!("{text}");
            }
            last = text;
            holds(&last)
        });
    }

    /// Waits for a line with these words, however many spaces are between them.
    #[track_caller]
    pub fn shows(&mut self, words: &str) {
        let squeeze = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        self.until(words, |text| text.lines().any(|line| squeeze(line).contains(words)));
    }

    #[track_caller]
    pub fn hides(&mut self, words: &str) {
        self.until(&format!("no {words}"), |text| !text.contains(words));
    }

    /// Waits for exactly this screen. `[..]` stands for any text within a line.
    #[track_caller]
    pub fn shows_just(&mut self, screen: &str) {
        let matcher = snapbox::Assert::new().normalize_paths(false);
        self.until(screen, |text| matcher.try_eq(None, text.into(), screen.into()).is_ok());
    }

    pub fn echoes(&self) -> bool {
        tcgetattr(&self.device).unwrap().local_modes.contains(LocalModes::ECHO)
    }
}
