//! A model that answers every request with a tool call. Unlike the testkit's, it parses no JSON, so
//! that its own time does not hide a relay's.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

#[derive(Clone, Copy)]
pub enum Answer {
    /// A stream that begins this long after the request's last byte.
    Stream(Duration),
    /// The same, as one JSON object.
    Whole(Duration),
    /// A stream that begins at once, and stays open until the client leaves.
    Endless,
}

pub struct Received {
    pub body: Vec<u8>,
    /// How long it really waited, since a sleep overruns.
    pub thought_for: Duration,
}

pub struct Upstream {
    pub address: SocketAddr,
    answer: Arc<Mutex<Answer>>,
    received: Receiver<Received>,
}

impl Upstream {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
        let address = listener.local_addr().expect("it has an address");
        let (answer, (sender, received)) = (Arc::new(Mutex::new(Answer::Endless)), mpsc::channel());
        let it = Self { address, answer: answer.clone(), received };
        thread::spawn(move || {
            for stream in listener.incoming() {
                let stream = stream.expect("another file can be opened");
                let (answer, sender) = (answer.clone(), sender.clone());
                thread::spawn(move || serve(&stream, &answer, &sender));
            }
        });
        it
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn answer_with(&self, answer: Answer) {
        *self.answer.lock().expect("no thread has panicked") = answer;
    }

    pub fn next_request(&self) -> Received {
        self.received.recv_timeout(Duration::from_secs(10)).expect("the request has arrived")
    }
}

impl Received {
    pub fn count(&self, text: &str) -> usize {
        str::from_utf8(&self.body).expect("a request is UTF-8").matches(text).count()
    }
}

/// Ends with an error when the client leaves.
fn serve(mut stream: &TcpStream, answer: &Mutex<Answer>, to: &Sender<Received>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let (mut reader, [first_event, other_events, whole]) = (BufReader::new(stream), responses());
    loop {
        let body = read_request(&mut reader)?;
        let answer = *answer.lock().expect("no thread has panicked");
        let (delay, start, rest) = match answer {
            Answer::Stream(delay) => (delay, &first_event, other_events.as_str()),
            Answer::Whole(delay) => (delay, &whole, ""),
            Answer::Endless => (Duration::ZERO, &first_event, ""),
        };
        let began = Instant::now();
        thread::sleep(delay);
        let thought_for = began.elapsed();
        stream.write_all(start.as_bytes())?;
        stream.write_all(rest.as_bytes())?;
        to.send(Received { body, thought_for }).map_err(io::Error::other)?;
    }
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    httparse::Request::new(&mut headers).parse(&head).map_err(io::Error::other)?;
    let length = headers.iter().find(|it| it.name.eq_ignore_ascii_case("content-length"));
    let length = length.and_then(|it| str::from_utf8(it.value).ok()?.parse().ok());
    let mut body = vec![0; length.expect("every contestant sends a length")];
    Read::read_exact(reader, &mut body).map(|()| body)
}

/// A stream's head and first event, the rest of it, and a whole response.
fn responses() -> [String; 3] {
    let call = json!({"role": "assistant", "tool_calls": [
        {"index": 0, "id": "call_next", "type": "function", "function": {"name": "tool_0", "arguments": "{}"}},
    ]});
    let completion = |choice| json!({"id": "c", "model": "m", "choices": [choice]}).to_string();
    let event = |data: &str| {
        let event = format!("data: {data}\n\n");
        format!("{:x}\r\n{event}\r\n", event.len())
    };
    let first = event(&completion(json!({"index": 0, "delta": call})));
    let last = event(&completion(json!({"index": 0, "delta": {}, "finish_reason": "tool_calls"})));
    let whole = completion(json!({"index": 0, "message": call, "finish_reason": "tool_calls"}));
    let head = "HTTP/1.1 200 OK\r\ncontent-type:";
    [
        format!("{head} text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n{first}"),
        format!("{last}{}0\r\n\r\n", event("[DONE]")),
        format!("{head} application/json\r\ncontent-length: {}\r\n\r\n{whole}", whole.len()),
    ]
}
