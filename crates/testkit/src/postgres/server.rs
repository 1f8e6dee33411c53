//! The server.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::LazyLock;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::client::PostgresClient;
use super::program::{Home, free_port};

/// A new cluster's files, and its directories as `None`. Writing them takes a fraction of `initdb`.
type Files = Vec<(PathBuf, Option<Vec<u8>>)>;

static NEW_CLUSTER: LazyLock<Files> = LazyLock::new(|| {
    let (home, mut files) = (Home::new(), Vec::new());
    let options = "-D data -U postgres -A trust -E UTF8 --no-locale --no-sync --wal-segsize=1";
    let status = home.spawn("initdb", &Vec::from_iter(options.split(' '))).wait().unwrap();
    assert!(status.success(), "initdb failed:\n{}", home.log());
    read_tree(home.path(), "data".as_ref(), &mut files);
    files
});

fn read_tree(home: &Path, name: &Path, files: &mut Files) {
    let path = home.join(name);
    if path.is_file() {
        return files.push((name.into(), Some(fs::read(path).unwrap())));
    }
    files.push((name.into(), None));
    for entry in fs::read_dir(path).unwrap() {
        read_tree(home, &name.join(entry.unwrap().file_name()), files);
    }
}

/// A running server. Dropping it stops it.
///
/// The superuser `postgres` needs no password, and every other role does. The server does not wait
/// for the disk, which matters only to a loss of power.
#[derive(Debug)]
pub struct PostgresServer {
    /// The port that it serves.
    pub port: u16,
    settings: String,
    home: Home,
    process: Option<Child>,
}

impl PostgresServer {
    /// `settings` are lines of postgresql.conf.
    pub fn start(settings: &[&str]) -> Self {
        Self::start_with_files(settings, &[])
    }

    /// First writes `files`, by name and text, into the data directory.
    pub fn start_with_files(settings: &[&str], files: &[(&str, &str)]) -> Self {
        let home = Home::new();
        for (name, contents) in &*NEW_CLUSTER {
            home.put(name, contents.as_deref());
        }
        let access =
            "local all all trust\nhost all postgres all trust\nhost all all all scram-sha-256";
        for (name, text) in [("pg_hba.conf", access)].iter().chain(files) {
            home.put(format!("data/{name}"), Some(text.as_bytes()));
        }
        let mut server = Self { port: 0, settings: settings.join("\n"), home, process: None };
        // Another process can get a port first.
        for _ in 0..10 {
            server.port = free_port();
            if server.launch() {
                return server;
            }
        }
        panic!("postgres does not start:\n{}", server.log());
    }

    /// With a timeout that a loaded machine can meet.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres?timeout=60s", self.port)
    }

    /// The directory of its socket file.
    pub fn socket_directory(&self) -> &Path {
        self.home.path()
    }

    /// A new connection, as the superuser.
    pub fn connect(&self) -> PostgresClient {
        PostgresClient::connect(self.socket_directory(), self.port)
    }

    /// The same, over loopback TCP.
    pub fn connect_by_tcp(&self) -> PostgresClient {
        PostgresClient::connect("127.0.0.1", self.port)
    }

    /// Runs statements, and returns the first column of their rows.
    #[track_caller]
    pub fn run(&self, sql: &str) -> Vec<String> {
        self.connect().run(sql)
    }

    /// What it has logged since it last started.
    pub fn log(&self) -> String {
        self.home.log()
    }

    /// Stops all its processes, as if the machine hung, until the result is dropped.
    pub fn freeze(&self) -> impl Drop + use<> {
        struct Frozen(Vec<Pid>);
        impl Drop for Frozen {
            fn drop(&mut self) {
                signal(&self.0, Signal::CONT);
            }
        }
        let processes = self.processes();
        signal(&processes, Signal::STOP);
        Frozen(processes)
    }

    /// As `kill -9` of all its processes.
    pub fn kill(&mut self) {
        if self.process.is_some() {
            signal(&self.processes(), Signal::KILL);
            self.process.take().unwrap().wait().unwrap();
        }
    }

    /// Kills it, and starts it on the same port and files.
    pub fn restart(&mut self) {
        self.kill();
        // It refuses to start until the last of its old processes has gone.
        let started = (0..600).any(|_| {
            std::thread::sleep(Duration::from_millis(50));
            self.launch()
        });
        assert!(started, "postgres does not restart:\n{}", self.log());
    }

    fn processes(&self) -> Vec<Pid> {
        let children = self.run("SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()");
        let children = children.iter().filter_map(|pid| Pid::from_raw(pid.parse().unwrap()));
        self.process.iter().map(Pid::from_child).chain(children).collect()
    }

    fn launch(&mut self) -> bool {
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = '{}'\n\
             fsync = off\nshared_buffers = 32MB\ndynamic_shared_memory_type = mmap\n{}\n",
            self.port,
            self.home.path().display(),
            self.settings,
        );
        self.home.put("data/postgresql.conf", Some(settings.as_bytes()));
        self.process = self.home.start("postgres", &["-D", "data"], "ready to accept connections");
        self.process.is_some()
    }
}

/// Some may have ended by themselves.
fn signal(processes: &[Pid], signal: Signal) {
    for process in processes {
        let _ = kill_process(*process, signal);
    }
}

impl Drop for PostgresServer {
    /// An immediate shutdown, unlike a kill, ends its children and frees its shared memory.
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            signal(&[Pid::from_child(process)], Signal::QUIT);
            let _ = process.wait();
        }
    }
}
