//! The scripted model, for a test in another language, which holds its script.
//!
//! The two exchange lines of JSON on standard input and output; tests/testkit/scripted_model.py is
//! the other side. This program first writes `{"url"}`. It writes `{"number", "request"}` to ask for
//! a reply, and `{"number"}` when a held reply's first output has left. It ends when its input does.

use std::collections::HashMap;
use std::error::Error;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, mpsc};

use drift_guard_testkit::{Exchange, Model, Order, Reply};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Command {
    /// The reply to a request, and whether to hold it after its first output.
    Reply(usize, Box<Reply>, bool),
    /// Lets a held reply go on.
    Resume(usize),
    // Each of the others is answered with `{"done"}`.
    Order(Order),
    Refuse(String),
    RefuseImages,
    /// Asks for the log, without the requests before this one.
    Log(usize),
}

/// The requests whose threads wait for a command.
#[derive(Clone, Default)]
struct Waiting(Arc<Mutex<HashMap<usize, mpsc::Sender<Command>>>>);

impl Waiting {
    fn ask(&self, number: usize, question: &Value) -> Command {
        let (sender, receiver) = mpsc::channel();
        self.0.lock().unwrap().insert(number, sender);
        say(question);
        receiver.recv().expect("the sender stays until it has sent")
    }

    fn answer(&self, number: usize, command: Command) -> Result<(), String> {
        let sender = self.0.lock().unwrap().remove(&number);
        let sent = sender.and_then(|sender| sender.send(command).ok());
        sent.ok_or_else(|| format!("request {number} is not waiting"))
    }
}

fn say(line: &Value) {
    // If the test has gone, the input ends too.
    let _ = io::stdout().write_all(format!("{line}\n").as_bytes());
}

fn describe(log: &[Exchange], known: usize) -> Value {
    let line = |it: &Exchange| {
        let request = (it.request.number >= known).then_some(&it.request);
        json!({"request": request, "outcome": it.outcome, "error": it.error})
    };
    log.iter().map(line).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let waiting = Waiting::default();
    let model = Model::serve({
        let waiting = waiting.clone();
        move |request| {
            let (number, waiting) = (request.number, waiting.clone());
            let answer = waiting.ask(number, &json!({"number": number, "request": request}));
            let Command::Reply(_, mut reply, hold) = answer else {
                panic!("request {number} was resumed before it had a reply");
            };
            if hold {
                let pause = move || drop(waiting.ask(number, &json!({"number": number})));
                reply.after_output = Some(Box::new(pause));
            }
            *reply
        }
    });
    say(&json!({"url": model.url()}));
    for line in io::stdin().lines() {
        let line = line?;
        let command = serde_json::from_str(&line).map_err(|error| format!("{error}: {line}"))?;
        match command {
            Command::Reply(number, ..) | Command::Resume(number) => {
                waiting.answer(number, command)?;
            }
            Command::Order(order) => {
                model.set_order(order);
                say(&json!({"done": null}));
            }
            Command::Refuse(text) => {
                model.refuse(&text);
                say(&json!({"done": null}));
            }
            Command::RefuseImages => {
                model.refuse_images();
                say(&json!({"done": null}));
            }
            Command::Log(known) => say(&json!({"done": model.read_log(|it| describe(it, known))})),
        }
    }
    Ok(())
}
