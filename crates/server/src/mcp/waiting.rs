//! The tools that wait: for one answer, or for any mail.

use std::sync::Arc;
use std::time::Duration;

use drift_guard_adapters::hooks::HookWording;
use drift_guard_adapters::{At, Delivery, Outcome};
use drift_guard_core::store::Reach;
use drift_guard_core::{Asked, Fate, Question, Seq, Site, TakeOptions, Waited};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::schemars::{self, JsonSchema};
use rmcp::{tool, tool_router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{Error, Result};
use super::sending::{Body, own_message};
use super::server::{Context, Server, quoting, unless_cancelled, wait_of};

/// Without it, an agent that reads its mail once in each session would get the same mail for ever.
const HOW_TO_CONFIRM: &str = "\n\nThis mail comes again until you confirm it: call list_agents.";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    /// How long to wait. The default is 45.
    timeout_seconds: Option<f64>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Ask {
    /// The other agent's name, as list_agents shows it.
    to: String,
    /// The question.
    text: Option<String>,
    /// Paths of text files or images in your project.
    #[serde(default)]
    attach: Vec<String>,
    /// Makes a second ask with the same id wait for the first one's answer.
    id: Option<String>,
    /// In place of text: wait again for the answer to your question with this number.
    seq: Option<u64>,
    /// How long to wait. The default is 45.
    timeout_seconds: Option<f64>,
}

#[tool_router(router = waiting_tools, vis = "pub(super)")]
impl Server {
    /// Ask another agent a question, and wait for its answer. If the time runs out, go on working:
    /// the answer comes later as mail.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn ask(&self, Parameters(ask): Parameters<Ask>, call: Context) -> Result<String> {
        let timeout = wait_of(ask.timeout_seconds)?;
        let me = self.check_in(&call).await?.name;
        let (to, is_new) = (ask.to.clone(), ask.seq.is_none());
        let (question, mut result) = self.put_question(me, ask, &call).await?;
        // Only a person can end that, so a wait would be lost time.
        let name = to.clone();
        let is_out_of_wakes =
            is_new && self.blocking(move |it| Ok(it.is_out_of_wakes(&name))).await.unwrap_or(false);
        let timeout = if is_out_of_wakes { Duration::ZERO } else { timeout };
        let outcome = match unless_cancelled(&call, question.wait_async(Some(timeout))).await? {
            Asked::Answered(answer) => {
                result["answer"] = json!(answer.entry().message.text());
                result["answer_from"] = json!(answer.entry().message.sender());
                if !answer.entry().message.attachments().is_empty() {
                    let seq = answer.entry().seq;
                    result["note"] = format!("it has attachments: call show with seq {seq}").into();
                }
                self.outbox.keep_answer(call.id, answer);
                "answered"
            }
            Asked::AskedBack(seq) => {
                result["note"] = format!(
                    "they may be waiting for you: first read question {seq} with show, and answer \
                     it with reply; your own stays open"
                )
                .into();
                "asked_back"
            }
            Asked::Unread(fate) => {
                result["fate"] = json!(fate.map(Fate::as_str));
                "unread"
            }
            _ if is_out_of_wakes => {
                result["note"] =
                    "it is idle, and has been woken as often as max_wakes allows: your \
                    question waits until the user gives it a prompt (tell your user)"
                        .into();
                "not_woken"
            }
            _ => {
                let seq = question.seq();
                let why = self.blocking(move |it| Ok(it.why_unanswered(&to, seq))).await;
                if let Ok(Some(why)) = why
                    && result["note"] != why
                {
                    result["why"] = why.into();
                }
                "timed_out"
            }
        };
        result["outcome"] = outcome.into();
        Ok(quoting(&result))
    }

    /// Wait until there is mail for you, from anyone. Use it only if you cannot go on without.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn wait_for_reply(
        &self,
        Parameters(wait): Parameters<Wait>,
        call: Context,
    ) -> Result<String> {
        let timeout = wait_of(wait.timeout_seconds)?;
        let me = self.check_in(&call).await?;
        if me.in_subagent {
            return Err(Error::Failed(
                "a subagent gets no mail here; to get an answer, use ask".into(),
            ));
        }
        let mailbox = self.mailboxes.get(&me.name)?;
        if !me.has_hooks {
            // This call is an answer, which the search for a refused message may be waiting for.
            Delivery::new(mailbox.clone()).deferring().answered();
        }
        let waiting = mailbox.wait_async(Some(timeout));
        match unless_cancelled(&call, waiting).await? {
            // The hook after this call delivers it.
            Waited::Mail if me.has_hooks => {
                return Ok("There is mail. It follows this result.".into());
            }
            Waited::Mail => {}
            Waited::Closed => return Err(Error::Failed("your mailbox is closed".into())),
            _ => return Ok(format!("No mail came in {} seconds.", timeout.as_secs_f64())),
        }
        let options =
            TakeOptions::new().site(Site::ToolResultAppendix).renderer(Arc::new(HookWording));
        // The model has the tools, and may have no shell on this machine.
        let options = options.reach(Reach::Nowhere);
        let mut delivery = Delivery::new(mailbox).options(options).deferring();
        let taken = unless_cancelled(&call, delivery.take_async(At::Tools)).await?;
        let mut result = match taken {
            Outcome::Placed { blocks, .. } => {
                blocks.into_iter().map(|it| it.text).collect::<String>()
            }
            Outcome::StoreDown(error) => return Err(drift_guard_core::Error::from(error).into()),
            _ => return Ok("No mail is ready.".into()),
        };
        // Only our own lines start with a bracket.
        if result.lines().any(|line| line.starts_with('[') && line.contains("repeat")) {
            result += HOW_TO_CONFIRM;
        }
        self.outbox.keep(call.id, delivery);
        Ok(result)
    }
}

impl Server {
    /// The question, and what its asker is told of it.
    async fn put_question(
        &self,
        me: String,
        ask: Ask,
        call: &Context,
    ) -> Result<(Question, Value)> {
        let Ask { to, text, attach, id, seq, .. } = ask;
        if to == me {
            return Err(Error::Failed("you cannot ask yourself".into()));
        }
        let mailbox = self.mailboxes.get(&to)?;
        let (seq, result) = match (text, seq) {
            (text, None) if text.is_some() || !attach.is_empty() => {
                let body = Body { text: text.unwrap_or_default(), attach, id, ..Body::default() };
                let message = self.compose(&me, body).await?.with_question(true);
                self.post(mailbox.clone(), message, call).await?
            }
            (None, Some(seq)) => {
                let (me, mailbox) = (me.clone(), mailbox.clone());
                self.blocking(move |_| own_message(&mailbox, Seq(seq), &me)).await?;
                (Seq(seq), json!({"seq": seq}))
            }
            _ => return Err(Error::Failed("give either text or seq".into())),
        };
        Ok((self.blocking(move |_| Ok(mailbox.question_from(&me, seq)?)).await?, result))
    }
}
