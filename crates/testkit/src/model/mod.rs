//! The scripted model: its server, its rules and its log.

mod answers;
mod api;
mod errors;
mod http;
mod images;
mod order;
mod reply;
mod request;
mod respond;
mod transcript;
mod validate;

use std::collections::{BTreeMap, HashMap};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fmt, io, thread};

use serde_json::{Value, json};

pub use api::Api;
use http::{Connection, Incoming};
pub use images::{Image, PNG};
pub use order::Order;
pub use reply::{ApiError, Call, Fault, Moment, Reply, Turn};
pub use request::{Exchange, Outcome, Request};
use transcript::Transcript;

/// A running model. Dropping it stops it.
pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    log: Vec<Exchange>,
    order: Order,
    refused: Vec<String>,
    refuses_images: bool,
    /// What each `previous_response_id` stands for.
    stored: HashMap<String, Transcript>,
    stopped: bool,
}

impl Model {
    /// Says each of `turns` in order, and refuses any further request.
    pub fn start(turns: Vec<Turn>) -> Self {
        Self::start_with(move |call, _| turns.get(call).cloned())
    }

    /// Asks `script` for each turn, with the number of earlier turns and the request's body. It
    /// runs while the client waits, so it can send mail "during a model call". `None` refuses.
    pub fn start_with(script: impl FnMut(usize, &Value) -> Option<Turn> + Send + 'static) -> Self {
        let script = Mutex::new((script, 0));
        Self::serve(move |request| {
            let (script, turns) = &mut *script.lock().unwrap();
            let Some(turn) = script(*turns, &request.body) else {
                return ApiError::new(400, format!("the script has no turn {turns}")).into();
            };
            *turns += 1;
            turn.into()
        })
    }

    /// Asks `script` for the reply to each request that keeps the rules. Each request has a thread
    /// of its own, so the script can hold one for as long as it likes.
    pub fn serve(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let address = listener.local_addr().expect("a bound port has an address");
        let shared = Arc::new(Shared { script: Box::new(script), state: Mutex::default() });
        let model = Self { address, shared: shared.clone() };
        thread::spawn(move || {
            for socket in listener.incoming().flatten().take_while(|_| !shared.state().stopped) {
                let shared = shared.clone();
                // A client that has hung up is the test's business.
                thread::spawn(move || shared.serve(socket).ok());
            }
        });
        model
    }

    /// The base URL, ending in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// From now on, answers 400 to a transcript that breaks this order.
    pub fn set_order(&self, order: Order) {
        self.shared.state().order = order;
    }

    /// From now on, answers 400 to any request that holds `text`, as a provider's filter does.
    pub fn refuse(&self, text: &str) {
        self.shared.state().refused.push(text.into());
    }

    /// From now on, answers 400 to any request with an image, as a model that reads only text does.
    pub fn refuse_images(&self) {
        self.shared.state().refuses_images = true;
    }

    /// Reads the log: every request so far, in order of arrival.
    pub fn read_log<T>(&self, read: impl FnOnce(&[Exchange]) -> T) -> T {
        read(&self.shared.state().log)
    }

    /// The bodies of the requests that the working model began to answer.
    pub fn requests(&self) -> Vec<Value> {
        let log = &self.shared.state().log;
        log.iter().filter(|it| it.answered()).map(|it| it.request.body.clone()).collect()
    }

    /// The reason for each 400 that it gave.
    pub fn refusals(&self) -> Vec<String> {
        let log = &self.shared.state().log;
        let errors = log.iter().filter_map(|it| it.error.as_ref());
        errors.filter(|error| error.status == 400).map(|error| error.message.clone()).collect()
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn serve(&self, socket: TcpStream) -> io::Result<()> {
        let mut client = Connection::new(socket)?;
        let incoming = client.read()?;
        let api = Api::at(&incoming.path).filter(|_| !incoming.headers.contains_key("upgrade"));
        let Some(api) = api else {
            let (status, body) = other_route(&incoming);
            return client.json(status, &body, &BTreeMap::new());
        };
        let (exchange, mut transcript) = self.state().admit(api, incoming);
        let Exchange { request, error, .. } = exchange;
        if let Some(error) = error {
            return client.json(error.status, &errors::body(api, &error), &BTreeMap::new());
        }

        let reply = (self.script)(&request);
        let answer = answers::write(&request, &reply);
        {
            let mut state = self.state();
            let exchange = &mut state.log[request.number];
            exchange.side = reply.side;
            if let Some(Fault::Status(error) | Fault::Inside200(error, _)) = &reply.fault {
                exchange.error = Some(error.clone());
            }
            if let (Api::Responses, Some(id)) = (api, answer.whole["id"].as_str()) {
                transcript.extend(transcript::responses(&answer.whole["output"]));
                state.stored.insert(id.into(), transcript);
            }
        }
        let log = |outcome| self.state().log[request.number].outcome = outcome;
        respond::respond(&mut client, &request, reply, answer, log)
    }
}

impl State {
    /// Logs a request, with an error if the rules refuse it.
    fn admit(&mut self, api: Api, incoming: Incoming) -> (Exchange, Transcript) {
        let body: Value = serde_json::from_slice(&incoming.body).unwrap_or_default();
        let earlier = match body["previous_response_id"].as_str() {
            Some(id) => self.stored.get(id).cloned().ok_or_else(|| format!("no response {id}")),
            None => Ok(Transcript::new()),
        };
        let mut transcript = earlier.clone().unwrap_or_default();
        transcript.extend(transcript::read(api, &body));
        let verdict = earlier.and(api.validate(&body)).and(self.order.check(&transcript));
        let images = images::read(api, &body);
        let request = Request {
            number: self.log.len(),
            api,
            stream: body["stream"] == true || incoming.path.ends_with(":streamGenerateContent"),
            headers: incoming.headers,
            body,
            messages: transcript.concat(),
            images,
        };
        let (outcome, reason) = match verdict {
            Err(reason) => (Outcome::Invalid, Some(reason)),
            Ok(()) if self.refused.iter().any(|text| request.holds(text)) => {
                (Outcome::Refused, Some("the content filter refused this request".into()))
            }
            Ok(()) if self.refuses_images && !request.images.is_empty() => {
                (Outcome::Refused, Some("this model does not support image input".into()))
            }
            Ok(()) => (Outcome::Open, None),
        };
        let error = reason.map(|reason| ApiError::new(400, reason));
        let exchange = Exchange { request, outcome, error, side: false };
        self.log.push(exchange.clone());
        (exchange, transcript)
    }
}

fn other_route(incoming: &Incoming) -> (u16, Value) {
    if incoming.path.trim_end_matches('/').ends_with("/v1/models") {
        let model = json!({"id": "scripted", "object": "model", "created": 1, "owned_by": "tests"});
        return (200, json!({"object": "list", "data": [model]}));
    }
    // Codex tries a WebSocket first, and 426 makes it fall back at once.
    let status = if incoming.headers.contains_key("upgrade") { 426 } else { 404 };
    (status, json!({"error": {"message": format!("no API at {}", incoming.path)}}))
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.state().stopped = true;
        // Wakes the listener, which then sees that it is stopped.
        let _ = TcpStream::connect(self.address);
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.url()).finish()
    }
}
