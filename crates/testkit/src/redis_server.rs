//! A real `redis-server` on a free loopback port.

use std::fs;
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// Stands for a further free port in a server's settings.
pub const SPARE_PORT: &str = "SPARE_PORT";

/// A running server. Dropping it kills it.
#[derive(Debug)]
pub struct RedisServer {
    /// The port that it serves.
    pub port: u16,
    /// The port that [`SPARE_PORT`] stood for.
    pub spare_port: u16,
    settings: Vec<String>,
    directory: TempDir,
    process: Option<Child>,
}

impl RedisServer {
    /// `settings` are lines of redis.conf.
    pub fn start(settings: &[&str]) -> Self {
        let mut server = Self {
            port: 0,
            spare_port: 0,
            settings: settings.iter().map(ToString::to_string).collect(),
            directory: tempfile::tempdir().unwrap(),
            process: None,
        };
        // Another process can get a port first.
        for _ in 0..10 {
            let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
            [server.port, server.spare_port] = listeners.map(|it| it.local_addr().unwrap().port());
            if server.launch() {
                return server;
            }
        }
        panic!("redis-server does not start:\n{}", server.log());
    }

    /// With a timeout that a loaded machine can meet.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}?timeout=60s", self.port)
    }

    /// A new connection, with no password.
    pub fn connect(&self) -> redis::Connection {
        redis::Client::open(("127.0.0.1", self.port)).unwrap().get_connection().unwrap()
    }

    /// Runs a command whose words hold no spaces.
    pub fn run<T: redis::FromRedisValue>(&self, line: &str) -> T {
        let mut command = redis::Cmd::new();
        command.arg(line.split(' ').collect::<Vec<_>>());
        command.query(&mut self.connect()).unwrap()
    }

    /// As `kill -9`.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            process.wait().unwrap();
        }
    }

    /// Kills it, and starts it on the same port and files.
    pub fn restart(&mut self) {
        self.kill();
        assert!((0..100).any(|_| self.launch()), "redis-server does not restart:\n{}", self.log());
    }

    fn launch(&mut self) -> bool {
        let directory = self.directory.path();
        let settings = self.settings.join("\n").replace(SPARE_PORT, &self.spare_port.to_string());
        let settings = format!("bind 127.0.0.1\nport {}\nsave \"\"\n{settings}\n", self.port);
        fs::write(directory.join("redis.conf"), settings).unwrap();
        let process = Command::new("redis-server")
            .arg("./redis.conf")
            .current_dir(directory)
            .stdin(Stdio::null())
            .stdout(fs::File::create(directory.join("log")).unwrap())
            .spawn();
        self.process =
            Some(process.expect("redis-server is on the PATH (scripts/test installs it)"));
        let began = Instant::now();
        while !self.log().contains("Ready to accept connections") {
            if self.process.as_mut().is_some_and(|process| process.try_wait().unwrap().is_some()) {
                return false;
            }
            assert!(began.elapsed() < Duration::from_secs(120), "no start:\n{}", self.log());
            std::thread::sleep(Duration::from_millis(10));
        }
        true
    }

    fn log(&self) -> String {
        fs::read_to_string(self.directory.path().join("log")).unwrap()
    }
}

impl Drop for RedisServer {
    fn drop(&mut self) {
        self.kill();
    }
}
