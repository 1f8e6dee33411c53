//! An upstream whose every byte the test reads and writes itself.

use std::net::TcpListener;

use super::server::Wire;

pub struct Upstream(TcpListener);

impl Upstream {
    pub fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    pub fn address(&self) -> String {
        self.0.local_addr().unwrap().to_string()
    }

    pub fn url(&self) -> String {
        format!("http://{}/base/", self.address())
    }

    /// The next connection, and its request's head and body.
    pub fn next(&self) -> (Wire, String, String) {
        let mut wire = Wire::of(self.0.accept().unwrap().0);
        let head = wire.until("\r\n\r\n");
        let length = head.lines().find_map(|it| it.strip_prefix("content-length: "));
        let body = wire.bytes(length.map_or(0, |it| it.parse().unwrap()));
        (wire, head, body)
    }
}

pub const STREAM: &str =
    "HTTP/1.1 200 OK\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n";

pub fn chunk(text: &str) -> String {
    format!("{:x}\r\n{text}\r\n", text.len())
}

pub fn whole(status: &str, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    let head = format!(
        "HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n"
    );
    [head.as_bytes(), body.as_ref()].concat()
}
