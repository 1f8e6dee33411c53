//! Processes on a system without `/proc`.

use std::path::PathBuf;

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::types::{Machine, Process};

fn look_up<T>(
    pid: u32,
    details: ProcessRefreshKind,
    read: impl FnOnce(&sysinfo::Process) -> Option<T>,
) -> Option<T> {
    let (pid, mut system) = (Pid::from_u32(pid), System::new().ok()?);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, details);
    read(system.process(pid)?)
}

fn running(process: &sysinfo::Process) -> Option<Process> {
    (process.status() != ProcessStatus::Zombie).then(|| Process {
        pid: process.pid().as_u32(),
        parent: process.parent().map_or(0, Pid::as_u32),
        name: process.name().to_string_lossy().into_owned(),
        started: process.start_time(),
    })
}

impl Process {
    /// The process with that id, if it is running.
    pub fn find(pid: u32) -> Option<Self> {
        look_up(pid, ProcessRefreshKind::nothing(), running)
    }

    /// Every running process.
    pub fn all() -> impl Iterator<Item = Self> {
        System::new().into_iter().flat_map(|mut system| {
            let details = ProcessRefreshKind::nothing().without_tasks();
            system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
            system.processes().values().filter_map(running).collect::<Vec<_>>()
        })
    }

    /// Its command line, with the program first.
    pub fn arguments(&self) -> Vec<String> {
        let details = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
        look_up(self.pid, details, |process| {
            Some(process.cmd().iter().map(|word| word.to_string_lossy().into_owned()).collect())
        })
        .unwrap_or_default()
    }

    /// The file that it runs.
    pub fn program(&self) -> Option<PathBuf> {
        let details = ProcessRefreshKind::nothing().with_exe(UpdateKind::Always);
        look_up(self.pid, details, |process| process.exe().map(PathBuf::from))
    }

    /// Its current directory.
    pub fn directory(&self) -> Option<PathBuf> {
        let details = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
        look_up(self.pid, details, |process| process.cwd().map(PathBuf::from))
    }
}

impl Machine {
    /// Start times are wall time here, so they tell one boot from another by themselves.
    pub fn this() -> Self {
        let host = System::host_name().unwrap_or_default();
        Self { host, boot: String::new(), namespace: String::new() }
    }
}
