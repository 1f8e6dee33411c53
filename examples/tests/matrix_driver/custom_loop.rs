//! A loop of one's own over OpenAI Chat, which keeps a request once the model has answered it.

use std::sync::LazyLock;

use drift_guard_adapters::wire::Format::OpenAiChat;
use drift_guard_adapters::{Delivery, Failure};
use drift_guard_core::Mailbox;
use serde_json::{Value, json};

use crate::{Case, Result};

static CLIENT: LazyLock<reqwest::Client> = LazyLock::new(reqwest::Client::new);

struct Run<'a> {
    case: &'a Case,
    delivery: Delivery,
    messages: Value,
    is_too_long: bool,
}

pub async fn run(case: &Case, mailbox: &Mailbox, prompt: &str) -> Result {
    let delivery = Delivery::new(mailbox.clone()).conversation("one");
    let mut run = Run { case, delivery, messages: case.load()?, is_too_long: false };
    if !prompt.is_empty() {
        run.push(json!({"role": "user", "content": prompt}));
    }
    let result = run.steps().await;
    run.delivery.stop();
    result
}

impl Run<'_> {
    fn push(&mut self, message: Value) {
        self.messages.as_array_mut().expect("it is a list").push(message);
    }

    async fn steps(&mut self) -> Result {
        self.delivery.before_async(&OpenAiChat, &mut self.messages).await?;
        for step in 1.. {
            let reply = self.ask_until_it_fits().await?;
            self.push(reply.clone());
            let calls = reply["tool_calls"].as_array().cloned().unwrap_or_default();
            for call in &calls {
                let forges = self.case.fault == "opt_in_settings";
                let result = if forges { &call["function"]["arguments"] } else { &json!("ok") };
                self.push(json!({"role": "tool", "tool_call_id": call["id"], "content": result}));
            }
            self.case.save(&self.messages)?;
            let is_last = calls.iter().any(|call| call["function"]["name"] == "finish")
                || (self.case.fault == "ends_on_limit" && step == 2);
            if is_last {
                break;
            } else if !calls.is_empty() {
                self.delivery.before_async(&OpenAiChat, &mut self.messages).await?;
            } else if !self.delivery.end_run(&OpenAiChat, &mut self.messages)?.is_placed() {
                break;
            }
        }
        Ok(())
    }

    async fn ask_until_it_fits(&mut self) -> Result<Value> {
        let first = self.ask().await;
        let may_retry = matches!(self.case.fault.as_str(), "retried" | "shrunken_retry");
        if first.is_ok() || !may_retry {
            return first;
        }
        if self.is_too_long {
            let messages = self.messages.as_array_mut().expect("it is a list");
            for result in messages.iter_mut().filter(|message| message["role"] == "tool") {
                result["content"] = "cleared".into();
            }
        }
        self.delivery.before_async(&OpenAiChat, &mut self.messages).await?;
        self.ask().await
    }

    async fn ask(&mut self) -> Result<Value> {
        let body =
            json!({"model": "scripted", "messages": self.messages, "stream": self.case.streamed});
        let request = CLIENT.post(format!("{}/chat/completions", self.case.url));
        let mut response = request.body(body.to_string()).send().await?;
        if !response.status().is_success() {
            let (status, text) = (response.status().as_u16(), response.text().await?);
            self.delivery.failed(Failure::of_status(status, &text));
            self.is_too_long = text.contains("context_length_exceeded");
            return Err(text.into());
        }
        if !self.case.streamed {
            let body: Value = serde_json::from_str(&response.text().await?)?;
            let reply = body.pointer("/choices/0/message").ok_or(body.to_string())?;
            self.delivery.answered();
            return Ok(reply.clone());
        }

        let (mut reply, mut unread) = (json!({"role": "assistant"}), String::new());
        while let Some(chunk) = response.chunk().await? {
            unread += str::from_utf8(&chunk)?;
            while let Some(end) = unread.find("\n\n") {
                let event: String = unread.drain(..end + 2).collect();
                match event.trim().trim_start_matches("data: ") {
                    "[DONE]" => return Ok(reply),
                    data => self.read_event(data, &mut reply)?,
                }
            }
        }
        Err("the stream ended early".into())
    }

    /// The scripted model sends a text, or its one call, in one piece.
    fn read_event(&mut self, data: &str, reply: &mut Value) -> Result {
        let event: Value = serde_json::from_str(data)?;
        let delta = event.pointer("/choices/0/delta").ok_or(data)?;
        for key in ["content", "tool_calls"] {
            if let Some(output) = delta.get(key).filter(|output| *output != "") {
                reply[key] = output.clone();
                self.delivery.answered();
                self.case.save(&self.messages)?;
            }
        }
        Ok(())
    }
}
