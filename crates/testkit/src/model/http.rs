//! One request on one connection. An HTTP server library would not let a script cut a reply short.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::Value;

pub(super) struct Incoming {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

pub(super) struct Connection {
    socket: TcpStream,
    events: usize,
}

impl Connection {
    pub fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        Ok(Self { socket, events: 0 })
    }

    pub fn read(&mut self) -> io::Result<Incoming> {
        let (mut reader, mut head) = (BufReader::new(&self.socket), Vec::new());
        while !head.ends_with(b"\r\n\r\n") {
            if reader.read_until(b'\n', &mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut room = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut room);
        request.parse(&head).map_err(io::Error::other)?;
        let headers: BTreeMap<_, String> = (request.headers.iter())
            .map(|it| (it.name.to_lowercase(), String::from_utf8_lossy(it.value).into()))
            .collect();
        let length = headers.get("content-length").map_or(Ok(0), |length| length.parse());
        let mut body = vec![0; length.map_err(io::Error::other)?];
        reader.read_exact(&mut body)?;
        let path = request.path.and_then(|it| it.split('?').next()).unwrap_or_default();
        Ok(Incoming { path: path.into(), headers, body })
    }

    pub fn has_hung_up(&self) -> io::Result<bool> {
        self.socket.set_nonblocking(true)?;
        let peeked = self.socket.peek(&mut [0]);
        self.socket.set_nonblocking(false)?;
        Ok(peeked.map_or_else(|error| error.kind() != io::ErrorKind::WouldBlock, |read| read == 0))
    }

    /// Begins a JSON body of this length, or else a stream of events.
    pub fn begin(
        &mut self,
        status: u16,
        length: Option<usize>,
        headers: &BTreeMap<String, String>,
    ) -> io::Result<()> {
        let mut head = format!("HTTP/1.1 {status} Scripted\r\nconnection: close\r\n");
        head += &match length {
            Some(n) => format!("content-type: application/json\r\ncontent-length: {n}\r\n"),
            None => "content-type: text/event-stream\r\ntransfer-encoding: chunked\r\n".into(),
        };
        head.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        self.write(format!("{head}\r\n").as_bytes())
    }

    pub fn json(
        &mut self,
        status: u16,
        body: &Value,
        headers: &BTreeMap<String, String>,
    ) -> io::Result<()> {
        let body = body.to_string();
        self.begin(status, Some(body.len()), headers)?;
        self.write(body.as_bytes())
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.socket.write_all(bytes)
    }

    /// An event with a `type` is named after it. A string is sent bare.
    pub fn event(&mut self, mut event: Value) -> io::Result<()> {
        let name = event["type"].as_str().map(|it| format!("event: {it}\n")).unwrap_or_default();
        if name.starts_with("event: response.") {
            event["sequence_number"] = self.events.into();
        }
        self.events += 1;
        let data = event.as_str().map_or_else(|| event.to_string(), String::from);
        let text = format!("{name}data: {data}\n\n");
        self.write(format!("{:x}\r\n{text}\r\n", text.len()).as_bytes())
    }

    pub fn end_stream(&mut self) -> io::Result<()> {
        self.write(b"0\r\n\r\n")
    }
}
