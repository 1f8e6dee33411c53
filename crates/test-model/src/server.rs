//! The HTTP side.

use std::fmt;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

use crate::{Api, Turn, reply};

type Script = Box<dyn FnMut(usize, &Value) -> Option<Turn> + Send>;

/// A running model. Dropping it stops it.
pub struct Model {
    server: Arc<Server>,
    log: Arc<Mutex<Log>>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Log {
    requests: Vec<Value>,
    refusals: Vec<String>,
}

impl Model {
    /// Says each of `turns` in order, and refuses any further request.
    pub fn start(turns: Vec<Turn>) -> Self {
        Self::start_with(move |call, _| turns.get(call).cloned())
    }

    /// Asks `script` for each turn, with the number of earlier calls and the request. It runs
    /// while the client waits, so it can send mail "during a model call". `None` refuses.
    pub fn start_with(script: impl FnMut(usize, &Value) -> Option<Turn> + Send + 'static) -> Self {
        let server = Arc::new(Server::http("127.0.0.1:0").expect("a free loopback port"));
        let log = Arc::new(Mutex::new(Log::default()));
        let mut script: Script = Box::new(script);
        let thread = std::thread::spawn({
            let (server, log) = (server.clone(), log.clone());
            move || server.incoming_requests().for_each(|it| serve(it, &mut script, &log))
        });
        Self { server, log, thread: Some(thread) }
    }

    /// The base URL, ending in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.server.server_addr())
    }

    /// The requests that it accepted: one for each model call.
    pub fn requests(&self) -> Vec<Value> {
        self.log.lock().unwrap().requests.clone()
    }

    /// The reason for each 400 that it gave.
    pub fn refusals(&self) -> Vec<String> {
        self.log.lock().unwrap().refusals.clone()
    }
}

fn serve(mut request: Request, script: &mut Script, log: &Mutex<Log>) {
    let (status, body) = match answer(&mut request, script, log) {
        Ok(body) => (200, body),
        Err(reason) => {
            log.lock().unwrap().refusals.push(reason.clone());
            (400, json!({"error": {"type": "invalid_request_error", "message": reason}}))
        }
    };
    let json = Header::from_bytes("content-type", "application/json").expect("a valid header");
    let response = Response::from_string(body.to_string()).with_status_code(status);
    // A client that has hung up is the test's business.
    let _ = request.respond(response.with_header(json));
}

fn answer(request: &mut Request, script: &mut Script, log: &Mutex<Log>) -> Result<Value, String> {
    let api = Api::ALL.into_iter().find(|api| request.url().ends_with(api.path()));
    let api = api.ok_or_else(|| format!("no API at {}", request.url()))?;
    let body: Value = serde_json::from_reader(request.as_reader()).map_err(|it| it.to_string())?;
    api.validate(&body)?;
    let call = log.lock().unwrap().requests.len();
    let turn = script(call, &body).ok_or_else(|| format!("the script has no turn {call}"))?;
    log.lock().unwrap().requests.push(body);
    Ok(reply::body(api, call, &turn))
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
        if let Some(thread) = self.thread.take() {
            // A script's panic has been printed, and has failed its request.
            let _ = thread.join();
        }
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.url()).finish()
    }
}
