//! Processes from `/proc`. A few small reads keep a hook quick, and give start times that do not
//! move with the clock.

use std::fs;
use std::path::PathBuf;

use super::types::{Machine, Process};

impl Process {
    /// The process with that id, if it is running.
    pub fn find(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name may hold brackets and spaces. The fields after it are in proc_pid_stat(5).
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let mut fields = rest.split_whitespace();
        let has_exited = matches!(fields.next()?, "Z" | "X");
        let (parent, started) = (fields.next()?.parse().ok()?, fields.nth(17)?.parse().ok()?);
        (!has_exited).then(|| Self { pid, parent, name: name.to_owned(), started })
    }

    /// Every running process.
    pub fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::find(entry.file_name().to_str()?.parse().ok()?))
    }

    /// Its command line, with the program first.
    pub fn arguments(&self) -> Vec<String> {
        let bytes = fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect()
    }

    /// The file that it runs.
    pub fn program(&self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/exe", self.pid)).ok()
    }

    /// Its current directory.
    pub fn directory(&self) -> Option<PathBuf> {
        fs::read_link(format!("/proc/{}/cwd", self.pid)).ok()
    }
}

impl Machine {
    pub fn this() -> Self {
        let read = |path| fs::read_to_string(path).unwrap_or_default().trim().to_owned();
        Self {
            host: read("/proc/sys/kernel/hostname"),
            boot: read("/proc/sys/kernel/random/boot_id"),
            namespace: fs::read_link("/proc/self/ns/pid").unwrap_or_default().display().to_string(),
        }
    }
}
