//! A tool-using agent on any OpenAI-compatible server. Each line that you type while it works is
//! mail, and reaches the model in the request that it was going to get anyway.
//!
//! Usage: `agent [TASK]`, with `OPENAI_BASE_URL`, `OPENAI_MODEL` and perhaps `OPENAI_API_KEY` set.
//! `SLOW_TOOL_SECONDS` is how long you have to type (default 15).

use std::env;
use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use async_openai::Client;
use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use drift_guard_adapters::wire::Format;
use drift_guard_adapters::{Delivery, Failure, Outcome};
use drift_guard_core::{Kind, Mailbox, Message};
use serde_json::{Value, json};

const DEFAULT_TASK: &str = "Run the tests. If they pass, deploy to production.";
/// A small model needs the worked example.
const SYSTEM_PROMPT: &str = r#"You are a release agent. Call one tool at a time. Deploy only if the tests pass. If the user changes the target, use the newest one.

Example:
User: Run the tests. If they pass, deploy to canary.
Assistant: <tool_call>[{"name": "run_tests", "arguments": {}}]</tool_call>
User: <tool_response>tests passed</tool_response>
Assistant: <tool_call>[{"name": "deploy", "arguments": {"target": "canary"}}]</tool_call>
User: <tool_response>deployed to canary</tool_response>
Assistant: Deployed to canary."#;
const MAX_REQUESTS: usize = 12;

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run().await else { return ExitCode::SUCCESS };
    eprintln!("error: {}", inert(&error.to_string()));
    ExitCode::FAILURE
}

async fn run() -> Result<(), Box<dyn Error>> {
    let setting = |name| {
        env::var(name).map_err(|_| format!("set {name} (scripts/local-model serves a small model)"))
    };
    let (url, model) = (setting("OPENAI_BASE_URL")?, setting("OPENAI_MODEL")?);
    let seconds = env::var("SLOW_TOOL_SECONDS").map_or(Ok(15), |seconds| seconds.parse());
    let slowness = Duration::from_secs(seconds.map_err(|_| "SLOW_TOOL_SECONDS is not a count")?);
    let task = env::args().nth(1).unwrap_or_else(|| DEFAULT_TASK.into());

    #[allow(deprecated, reason = "the other provider needs a far heavier C build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::with_config(OpenAIConfig::new().with_api_base(url.trim_end_matches('/')));
    let mailbox = Mailbox::default();
    let mut delivery = Delivery::new(mailbox.clone());
    let mut request = first_request(&model, &task);
    println!("task: {task}");
    send_typed_lines(mailbox.clone());

    for number in 1..=MAX_REQUESTS {
        match delivery.before(&Format::OpenAiChat, &mut request)? {
            Outcome::Placed { blocks, .. } => {
                println!("request {number}, with mail:");
                let lines = blocks.iter().flat_map(|block| block.text.lines());
                lines.for_each(|line| println!("    {line}"));
            }
            _ => println!("request {number}, no mail"),
        }
        let response = client.chat().create(serde_json::from_value(request.clone())?).await;
        let response = response.inspect_err(|error| delivery.failed(failure_of(error)));
        let response = response.map_err(|error| format!("the request to {url} failed: {error}"))?;
        let reply = json!(response.choices.first().ok_or("the response has no choice")?.message);
        delivery.answered();

        let messages = request["messages"].as_array_mut().expect("it is a list");
        messages.push(reply.clone());
        let Some(calls) = reply["tool_calls"].as_array().filter(|calls| !calls.is_empty()) else {
            println!("answer: {}", inert(reply["content"].as_str().unwrap_or_default()));
            // This program has no next run to hold late mail for.
            for message in mailbox.close()? {
                println!("too late, not delivered: {}", inert(message.text()));
            }
            return Ok(());
        };
        for call in calls {
            let result = run_tool(&call["function"], slowness).await;
            println!("  result: {}", inert(&result));
            messages.push(json!({"role": "tool", "tool_call_id": call["id"], "content": result}));
        }
    }
    Err(format!("no answer after {MAX_REQUESTS} requests").into())
}

fn failure_of(error: &OpenAIError) -> Failure {
    match error {
        OpenAIError::ApiError(error) => {
            Failure::of_status(error.status_code.as_u16(), &error.to_string())
        }
        _ => Failure::InDoubt,
    }
}

/// A plain thread, since a read of stdin cannot be cancelled and must not hold up the exit.
fn send_typed_lines(mailbox: Mailbox) {
    std::thread::spawn(move || {
        for line in std::io::stdin().lines().map_while(Result::ok) {
            if line.trim().is_empty() {
                continue;
            }
            match mailbox.send(Message::new("you", &line).with_kind(Kind::User)) {
                Ok(_) => println!("  queued: {}", inert(&line)),
                Err(error) => eprintln!("  not sent: {error}"),
            }
        }
    });
}

/// The tools only pretend.
async fn run_tool(function: &Value, slowness: Duration) -> String {
    let text = |key: &str| function[key].as_str().unwrap_or_default();
    println!("  tool: {} {}", inert(text("name")), inert(text("arguments")));
    let arguments: Value = serde_json::from_str(text("arguments")).unwrap_or_default();
    match (text("name"), arguments["target"].as_str()) {
        ("run_tests", _) => {
            println!("  this takes {slowness:?}; type a correction, such as another target");
            tokio::time::sleep(slowness).await;
            "42 tests passed".into()
        }
        ("deploy", Some(target)) => format!("deployed to {target}"),
        _ => "error: the tools are run_tests() and deploy(target)".into(),
    }
}

fn first_request(model: &str, task: &str) -> Value {
    let tool = |name: &str, description: &str, parameters: Value| {
        let function = json!({"name": name, "description": description, "parameters": parameters});
        json!({"type": "function", "function": function})
    };
    let nothing = json!({"type": "object", "properties": {}});
    let target = json!({
        "type": "object", "properties": {"target": {"type": "string"}}, "required": ["target"],
    });
    json!({
        "model": model,
        "temperature": 0,
        "tools": [
            tool("run_tests", "Run the test suite.", nothing),
            tool("deploy", "Deploy to a target.", target),
        ],
        "messages": [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": task}],
    })
}

/// A model's words must not drive the terminal.
fn inert(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}
