//! A server that misbehaves on request, in front of the solver.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use drift_guard_testkit::Turn;
use serde_json::{Value, json};
use tiny_http::{Header, Response};

use super::solver::{ANYTHING, solve};

pub enum Act {
    /// Replies as the solver does, at 100 tokens in and 7 out.
    Solve,
    /// Replies with this status, header and body.
    Reply(u16, Option<&'static str>, String),
    /// Never replies.
    Hang,
}

impl Act {
    pub fn error(status: u16, message: &str) -> Self {
        Self::Reply(status, None, json!({"error": {"message": message}}).to_string())
    }
}

#[derive(Clone)]
pub struct Seen {
    pub at: Instant,
    pub authorization: Option<String>,
    pub body: Value,
}

pub struct Server {
    http: Arc<tiny_http::Server>,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Server {
    /// `script` gets the number of earlier requests.
    pub fn start(script: impl Fn(usize) -> Act + Send + 'static) -> Self {
        let http = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let server = Self { http: http.clone(), seen: Arc::default() };
        let seen = server.seen.clone();
        std::thread::spawn(move || {
            let mut hanging = Vec::new();
            for (number, mut request) in http.incoming_requests().enumerate() {
                let body: Value = serde_json::from_reader(request.as_reader()).unwrap();
                let header = request.headers().iter().find(|it| it.field.equiv("authorization"));
                let authorization = header.map(|header| header.value.to_string());
                let record = Seen { at: Instant::now(), authorization, body: body.clone() };
                seen.lock().unwrap().push(record);
                let (status, header, text) = match script(number) {
                    Act::Solve => (200, None, completion(solve(&body, ANYTHING))),
                    Act::Reply(status, header, text) => (status, header, text),
                    Act::Hang => {
                        hanging.push(request);
                        continue;
                    }
                };
                let mut response = Response::from_string(text).with_status_code(status);
                if let Some(header) = header {
                    response.add_header(header.parse::<Header>().unwrap());
                }
                let _ = request.respond(response);
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.http.server_addr())
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.http.unblock();
    }
}

/// As a careless server writes it: a call has no id, and its arguments are not a string.
fn completion(turn: Turn) -> String {
    let message = match turn {
        Turn::Answer(text) => {
            json!({"content": [{"type": "text", "text": text}], "tool_calls": []})
        }
        Turn::Calls(calls) => {
            let function = json!({"name": calls[0].0, "arguments": calls[0].1});
            json!({"content": null, "tool_calls": [{"type": "function", "function": function}]})
        }
    };
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 7});
    json!({"choices": [{"message": message}], "usage": usage}).to_string()
}
