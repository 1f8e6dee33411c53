//! Running a program that refuses to run as root, in a directory of its own.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

const NOBODY: u32 = 65534;

fn other_user() -> Option<u32> {
    rustix::process::geteuid().is_root().then_some(NOBODY)
}

pub(super) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A temporary directory that belongs to the program's user.
#[derive(Debug)]
pub(super) struct Home(TempDir);

impl Home {
    pub fn new() -> Self {
        // Not in TMPDIR: that user may be unable to enter it, and a socket's path must be short.
        let home = Self(tempfile::tempdir_in("/tmp").unwrap());
        hand_over(home.path(), 0o700);
        home
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file, or with `None` makes a directory.
    pub fn put(&self, name: impl AsRef<Path>, contents: Option<&[u8]>) -> PathBuf {
        let path = self.path().join(name);
        contents.map_or_else(|| fs::create_dir(&path), |bytes| fs::write(&path, bytes)).unwrap();
        hand_over(&path, if contents.is_some() { 0o600 } else { 0o700 });
        path
    }

    /// Its output replaces the log.
    pub fn spawn(&self, program: &str, arguments: &[&str]) -> Child {
        let log = fs::File::create(self.path().join("log")).unwrap();
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.path());
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        if let Some(user) = other_user() {
            command.uid(user).gid(user);
        }
        let spawned = command.spawn();
        spawned.unwrap_or_else(|error| panic!("{program}: {error} (scripts/test installs it)"))
    }

    /// Waits until the program has logged `ready`. `None` if it ends first.
    pub fn start(&self, program: &str, arguments: &[&str], ready: &str) -> Option<Child> {
        let (mut process, began) = (self.spawn(program, arguments), Instant::now());
        while !self.log().contains(ready) {
            if process.try_wait().unwrap().is_some() {
                return None;
            }
            assert!(began.elapsed() < Duration::from_secs(120), "no start:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(10));
        }
        Some(process)
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path().join("log")).unwrap()).into_owned()
    }
}

fn hand_over(path: &Path, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    chown(path, other_user(), other_user()).unwrap();
}
