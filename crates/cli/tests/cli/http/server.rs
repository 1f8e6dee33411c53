//! A running `serve` or `proxy`, and its clients.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use tempfile::NamedTempFile;
use ureq::http::{HeaderMap, Request};

use crate::sandbox::{Running, Sandbox, eventually};

pub struct Server {
    pub process: Running,
    pub address: String,
    log: NamedTempFile,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

/// Adds a token. `words` are its name and flags.
pub fn token(sandbox: &Sandbox, words: &str) -> String {
    sandbox.shell(&format!("drift-guard token add {words}")).ok().trim().to_owned()
}

impl Server {
    pub fn start(sandbox: &Sandbox, args: &[&str]) -> Self {
        Self::of(&mut sandbox.command(args))
    }

    pub fn of(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.args(["--listen", "127.0.0.1:0"]).stderr(File::create(&log).unwrap());
        let mut server =
            Self { process: command.spawn().unwrap().into(), address: String::new(), log };
        eventually("it listens", || {
            assert!(server.process.child().try_wait().unwrap().is_none(), "{}", server.log());
            server.log().contains("listening on")
        });
        let log = server.log();
        let line = log.lines().find(|it| it.contains("listening on")).unwrap();
        server.address = line.split_once("://").unwrap().1.into();
        server
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// `line` is a method and a target.
    pub fn request(&self, line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Answer {
        let (method, target) = line.split_once(' ').unwrap();
        let request =
            Request::builder().method(method).uri(format!("http://{}{target}", self.address));
        let request =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let config =
            ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
        let (head, mut body) = config
            .build()
            .new_agent()
            .run(request.body(body.as_ref()).unwrap())
            .unwrap()
            .into_parts();
        let mut bytes = Vec::new();
        // A stream that is cut off is an answer too.
        let _ = body.as_reader().read_to_end(&mut bytes);
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            text: String::from_utf8_lossy(&bytes).into(),
        }
    }

    pub fn call(&self, token: &str, line: &str, body: Value) -> Answer {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.request(line, &[("authorization", &format!("Bearer {token}"))], body)
    }

    /// A connection on which `text` has been sent.
    pub fn open(&self, text: &str) -> Wire {
        let mut wire = Wire::of(TcpStream::connect(&self.address).unwrap());
        wire.write(text);
        wire
    }

    pub fn get_slowly(&self, token: &str, target: &str, headers: &str) -> Wire {
        self.open(&format!("GET {target} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n{headers}\r\n"))
    }

    pub fn terminate(&mut self) {
        let pid = self.process.child().id().to_string();
        assert!(Command::new("sh").args(["-c", "kill $0", &pid]).status().unwrap().success());
        eventually("it is stopping", || self.log().contains("stopping"));
    }
}

impl Answer {
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:#?}");
        serde_json::from_str(&self.text).unwrap()
    }

    /// Asserts an error, and returns its message.
    #[track_caller]
    pub fn is_error(&self, status: u16, code: &str) -> String {
        let error = self.json(status)["error"].take();
        assert_eq!(error["code"], code, "{error}");
        error["message"].as_str().unwrap().into()
    }
}

/// One end of a connection, for what a well-behaved client would not do or show.
pub struct Wire(BufReader<TcpStream>);

impl Wire {
    pub fn of(socket: TcpStream) -> Self {
        socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        Self(BufReader::new(socket))
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    /// Reads through the first line that has `text`, and returns all that it read.
    #[track_caller]
    pub fn until(&mut self, text: &str) -> String {
        let mut read = String::new();
        while !read.contains(text) {
            assert!(self.0.read_line(&mut read).unwrap() > 0, "no {text:?} in {read:?}");
        }
        read
    }

    pub fn bytes(&mut self, count: usize) -> String {
        let mut read = vec![0; count];
        self.0.read_exact(&mut read).unwrap();
        String::from_utf8_lossy(&read).into()
    }

    /// Reads until the other end closes.
    pub fn rest(mut self) -> String {
        let mut read = String::new();
        self.0.read_to_string(&mut read).unwrap();
        read
    }
}
