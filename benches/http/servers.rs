//! The servers under test, each on loopback, with an empty environment and a throwaway home.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use drift_guard_core::{Mailbox, MailboxBuilder};
use tempfile::TempDir;

use crate::upstream::Upstream;

/// It is killed when this is dropped.
pub struct Server {
    pub url: String,
    process: Child,
    _home: TempDir,
}

impl Server {
    pub fn drift_guard(store: &str, args: &[&str]) -> Self {
        Self::start(program("DRIFT_GUARD_BINARY"), |command, address, _| {
            command.args(args).args(["--store", store, "--listen", &address.to_string()]);
        })
    }

    pub fn nginx(upstream: &Upstream) -> Self {
        Self::start(program("NGINX"), |command, address, home| {
            let config = include_str!("nginx.conf")
                .replace("UPSTREAM", &upstream.address.to_string())
                .replace("LISTEN", &address.to_string());
            fs::write(home.join("nginx.conf"), config).expect("the file can be written");
            command.arg("-p").arg(home).args(["-c", "nginx.conf", "-e", "stderr"]);
        })
    }

    /// Each request names its upstream, in a header.
    pub fn gateway() -> Self {
        Self::start(program("NODE"), |command, address, _| {
            let loopback = concat!(env!("CARGO_MANIFEST_DIR"), "/http/gateway/loopback.cjs");
            command.env("NODE_ENV", "production").args(["--require", loopback]);
            command.arg(program("GATEWAY")).arg("--headless");
            command.arg(format!("--port={}", address.port()));
        })
    }

    fn start(
        program: impl AsRef<OsStr>,
        prepare: impl FnOnce(&mut Command, SocketAddr, &Path),
    ) -> Self {
        let free = TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr());
        let (address, home) = (free.expect("a port is free"), directory());
        let (log, mut command) = (home.path().join("log"), Command::new(program));
        command.env_clear().env("HOME", home.path()).current_dir(&home).stdout(Stdio::null());
        command.stderr(File::create(&log).expect("the file can be made"));
        prepare(&mut command, address, home.path());
        let process = command.spawn().expect("the server starts");
        let it = Self { url: format!("http://{address}"), process, _home: home };
        let listens = (0..1000).any(|_| {
            thread::sleep(Duration::from_millis(20));
            TcpStream::connect(address).is_ok()
        });
        assert!(listens, "{command:?} does not listen: {:?}", fs::read_to_string(log));
        it
    }

    /// The most that it has had resident. It needs Linux.
    pub fn peak_megabytes(&self) -> f64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()));
        let status = status.expect("the server is running");
        let line = status.lines().find_map(|it| it.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        line.and_then(|it| it.trim().parse::<f64>().ok()).expect("it has a peak") * 1024.0 / 1e6
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn program(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("no {variable} (run scripts/bench-http)"))
}

/// Beside this program, since the system's temporary directory may be in memory.
pub fn directory() -> TempDir {
    let own = std::env::current_exe().expect("the benchmark has a path");
    tempfile::tempdir_in(own.parent().expect("it is in a directory")).expect("that is writable")
}

/// A new SQLite store, which lasts as long as the directory.
pub fn sqlite() -> (TempDir, String) {
    let directory = directory();
    let location = format!("{}/mail.db", directory.path().display());
    (directory, location)
}

pub fn mailboxes(store: &str) -> MailboxBuilder {
    Mailbox::builder().store(drift_guard_store::open(store).expect("the location is valid"))
}
