//! The tools that send mail, or change what was sent.
//!
//! No tool has a sender or a kind among its arguments, and an attempt to give one is an error.

use std::env;

use drift_guard_core::{
    Amended, Attachment, Error as CoreError, Kind, Logged, Mailbox, Message, Posted, Sent, Seq,
    StoreErrorKind,
};
use drift_guard_host::wording::amendment;
use drift_guard_host::wording::text;
use drift_guard_host::{Mailboxes, Settings, attach, check_before_sending, may_mean_many};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::schemars::{self, JsonSchema};
use rmcp::{tool, tool_router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::error::{Error, Result};
use super::server::{Context, Server, quoting, unless_cancelled};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Letter {
    /// The other agent's name, as list_agents shows it.
    to: String,
    /// The message. With attach, it may be left out.
    #[serde(default)]
    text: String,
    /// Paths of text files or images in your project. Use it for logs and diffs.
    #[serde(default)]
    attach: Vec<String>,
    /// Whether it goes before ordinary mail.
    #[serde(default)]
    urgent: bool,
    /// Replaces your unread message with the same key. Use it for progress reports.
    key: Option<String>,
    /// Makes a second send with the same id a duplicate.
    id: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reply {
    /// The number of the message in your own mailbox.
    seq: u64,
    /// The answer. With attach, it may be left out.
    #[serde(default)]
    text: String,
    /// Paths of text files or images in your project.
    #[serde(default)]
    attach: Vec<String>,
    /// Makes a second reply with the same id a duplicate.
    id: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Broadcast {
    /// The message. With attach, it may be left out.
    #[serde(default)]
    text: String,
    /// Names, where * is any text. The default is the running agents of your git repository.
    #[serde(default)]
    to: Vec<String>,
    /// Paths of text files or images in your project.
    #[serde(default)]
    attach: Vec<String>,
    /// Whether it goes before ordinary mail.
    #[serde(default)]
    urgent: bool,
    /// Makes it safe to repeat.
    id: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SentMessage {
    /// The agent that it was sent to.
    pub to: String,
    /// The number that send gave it.
    pub seq: u64,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Edit {
    /// The agent that it was sent to.
    to: String,
    /// The number that send gave it.
    seq: u64,
    /// The new text.
    text: String,
}

/// What the model chooses of a message.
#[derive(Debug, Default)]
pub struct Body {
    pub text: String,
    pub attach: Vec<String>,
    pub urgent: bool,
    pub key: Option<String>,
    pub id: Option<String>,
}

#[tool_router(router = sending_tools, vis = "pub(super)")]
impl Server {
    /// Send a message to another agent, in your own name. Returns at once, with its number (seq).
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn send(&self, Parameters(letter): Parameters<Letter>, call: Context) -> Result<String> {
        let me = self.check_in(&call).await?.name;
        let Letter { to, text, attach, urgent, key, id } = letter;
        let message = self.compose(&me, Body { text, attach, urgent, key, id }).await?;
        let (_, mut result) = self.post(self.mailboxes.get(&to)?, message, &call).await?;
        result["from"] = me.into();
        Ok(result.to_string())
    }

    /// Answer a question, or any other message that you have received.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn reply(&self, Parameters(reply): Parameters<Reply>, call: Context) -> Result<String> {
        let me = self.check_in(&call).await?.name;
        let Reply { seq, text, attach, id } = reply;
        let answer = self.compose(&me, Body { text, attach, id, ..Body::default() }).await?;
        self.blocking(move |mailboxes| {
            let mailbox = mailboxes.get(&me)?;
            let asker = mailbox.known(Seq(seq))?.0.sender;
            let theirs = mailboxes.open_any(&asker, &Settings::default())?;
            check_before_sending(&theirs).map_err(advise)?;
            let posted = mailbox.reply(Seq(seq), answer.clone()).map_err(advise)?;
            let mut result = describe(&theirs, &answer, &posted)?;
            result["to"] = asker.into();
            Ok(quoting(&result))
        })
        .await
    }

    /// Send one message to many agents. Answers for each.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn broadcast(
        &self,
        Parameters(it): Parameters<Broadcast>,
        call: Context,
    ) -> Result<String> {
        let me = self.check_in(&call).await?.name;
        let Broadcast { text, to, attach, urgent, id } = it;
        let message = self.compose(&me, Body { text, attach, urgent, id, key: None }).await?;
        self.blocking(move |mailboxes| {
            let names = mailboxes.recipients(&to, &env::current_dir().unwrap_or_default(), &me)?;
            let answers = mailboxes.broadcast(names, &message)?;
            let recipients = answers.into_iter().map(|(name, answer)| {
                let described = answer.map_err(advise).and_then(|posted| {
                    describe(&mailboxes.open_any(&name, &Settings::default())?, &message, &posted)
                });
                let mut row = match described {
                    Ok(row) => row,
                    Err(Error::Refused(why)) => json!({"outcome": "refused", "note": why}),
                    Err(it) => {
                        json!({"outcome": "failed", "note": text::mask_urls(&it.to_string())})
                    }
                };
                row["to"] = name.into();
                row
            });
            Ok(quoting(&json!({"from": me, "recipients": recipients.collect::<Vec<_>>()})))
        })
        .await
    }

    /// Take back a message of yours that is still unread.
    #[tool(annotations(open_world_hint = false))]
    async fn cancel(
        &self,
        Parameters(sent): Parameters<SentMessage>,
        call: Context,
    ) -> Result<String> {
        self.amend(sent, &call, "cancelled", |mailbox, seq| mailbox.cancel(seq)).await
    }

    /// Change the text of a message of yours that is still unread.
    #[tool(annotations(open_world_hint = false))]
    async fn edit(&self, Parameters(edit): Parameters<Edit>, call: Context) -> Result<String> {
        let Edit { to, seq, text } = edit;
        let change = move |mailbox: &Mailbox, seq| mailbox.edit(seq, &text);
        self.amend(SentMessage { to, seq }, &call, "edited", change).await
    }
}

impl Server {
    pub async fn compose(&self, sender: &str, body: Body) -> Result<Message> {
        let Body { text, attach, urgent, key, id } = body;
        let message = Message::new(sender, text).with_urgent(urgent);
        let message = key.into_iter().fold(message, Message::with_key);
        let message = id.into_iter().fold(message, Message::with_id);
        attach::check_count(attach.len())?;
        self.blocking(move |_| {
            let project = env::current_dir().unwrap_or_default();
            attach.iter().try_fold(message, |message, path| {
                Ok(message.with_attachment(attach::read_inside(&project, path)?))
            })
        })
        .await
    }

    /// The message's number, and what its sender is told.
    pub async fn post(
        &self,
        mailbox: Mailbox,
        message: Message,
        call: &Context,
    ) -> Result<(Seq, Value)> {
        let is_question = message.is_question();
        let theirs = mailbox.clone();
        self.blocking(move |_| check_before_sending(&theirs).map_err(advise)).await?;
        let posting = async { mailbox.post_async(message.clone()).await.map_err(advise) };
        let posted = unless_cancelled(call, posting).await?;
        let (seq, theirs) = (posted.sent.seq(), mailbox.clone());
        let mut result = self.blocking(move |_| describe(&theirs, &message, &posted)).await?;
        // It is queued, so no failure from here on may make the model send it again.
        let warning = self.blocking(move |mailboxes| {
            let status = mailbox.status()?;
            let many = "this is the name of one mailbox (to reach several, use broadcast)";
            let absent = if is_question {
                Mailboxes::absent_or_idle_reader
            } else {
                Mailboxes::absent_reader
            };
            Ok(may_mean_many(&status).then(|| many.into()).or(absent(mailboxes, &status)))
        });
        if let Ok(Some(warning)) = warning.await {
            result["note"] = warning.into();
        }
        Ok((seq, result))
    }

    async fn amend(
        &self,
        SentMessage { to, seq }: SentMessage,
        call: &Context,
        done: &'static str,
        change: impl FnOnce(&Mailbox, Seq) -> Result<Amended, CoreError> + Send + 'static,
    ) -> Result<String> {
        let (me, seq) = (self.check_in(call).await?.name, Seq(seq));
        self.blocking(move |mailboxes| {
            let mailbox = mailboxes.get(&to)?;
            own_message(&mailbox, seq, &me)?;
            let advise = |error| amendment::too_long(&error).map_or(error.into(), Error::Refused);
            match change(&mailbox, seq).map_err(advise)? {
                Amended::TooLate(fate) => Err(Error::Failed(amendment::too_late(seq, fate))),
                amended => Ok(amendment::json(done, seq, amended).to_string()),
            }
        })
        .await
    }
}

/// A model sends only as a peer, so mail of another kind in its name is not its own.
pub fn is_from(logged: &Logged, me: &str) -> bool {
    logged.sender == me && logged.kind == Kind::Peer
}

pub fn own_message(mailbox: &Mailbox, seq: Seq, me: &str) -> Result<Logged> {
    mailbox.logged(seq)?.filter(|logged| is_from(logged, me)).ok_or_else(|| {
        let to = mailbox.name();
        Error::Failed(format!("{to:?} has no message {seq} from you, or has forgotten it"))
    })
}

/// What the sender of `message` is told. "Duplicate" must mean that its own text is there.
fn describe(mailbox: &Mailbox, message: &Message, posted: &Posted) -> Result<Value> {
    if let Sent::Duplicate(seq) = posted.sent
        && mailbox.logged(seq)?.is_some_and(|holder| !is_from(&holder, message.sender()))
    {
        let problem =
            "invalid id: another sender's message has it, so nothing was sent (choose another)";
        return Err(Error::Failed(problem.into()));
    }
    let mut result = json!(posted.sent);
    if let Some(note) = posted.loop_note() {
        result["loop_note"] = note.into();
    }
    if let Some(note) = message.attachments().iter().find_map(Attachment::encoding_note) {
        result["attachment_note"] = note.into();
    }
    Ok(result)
}

fn advise(error: CoreError) -> Error {
    match &error {
        CoreError::Refused(refusal) => match refusal.text_too_long() {
            Some(cause) => {
                Error::Refused(format!("write a long text to a file, and attach that: {cause}"))
            }
            None => error.into(),
        },
        // The usual advice, to remove the mailbox, is for a person.
        CoreError::Store(cause) if cause.kind() == StoreErrorKind::Damaged => {
            Error::Failed("the mailbox is damaged, so nothing was sent (tell your user)".into())
        }
        _ => error.into(),
    }
}
