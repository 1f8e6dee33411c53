//! All of a message but its text and its files.

use std::time::Duration;

use drift_guard_core::words::parse_duration;
use drift_guard_core::{Attachment, Kind, Message};
use drift_guard_host::Mailboxes;
use drift_guard_host::naming::own_name;

use crate::Result;

#[derive(Clone, Debug, clap::Args)]
pub struct Envelope {
    /// The sender [default: $DRIFT_GUARD_AGENT, else the coding agent that runs this, else your login name]
    #[arg(long = "from", value_name = "NAME")]
    pub sender: Option<String>,

    /// Whose words these are: peer, user (you, steering your own agent) or system
    #[arg(long, default_value_t)]
    pub kind: Kind,

    /// Make a resend with this id a duplicate
    #[arg(long)]
    pub id: Option<String>,

    /// Supersede this sender's pending message with this key
    #[arg(long)]
    pub key: Option<String>,

    /// Go before ordinary mail
    #[arg(long)]
    pub urgent: bool,

    /// Expire if still pending after this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub ttl: Option<Duration>,
}

impl Envelope {
    /// Mail from a coding agent's own shell is that agent's, so that a reply can reach it.
    pub fn sign(&mut self, mailboxes: &Mailboxes) -> Result {
        if self.sender.is_none() && self.kind != Kind::User {
            self.sender = mailboxes.agent_of_this_shell()?;
        }
        Ok(())
    }

    pub fn around(self, text: String, files: Vec<Attachment>) -> Result<Message> {
        let sender = self.sender.map_or_else(own_name, Ok)?;
        let mut message = Message::new(sender, text).with_kind(self.kind).with_urgent(self.urgent);
        if let Some(id) = self.id {
            message = message.with_id(id);
        }
        if let Some(key) = self.key {
            message = message.with_key(key);
        }
        if let Some(ttl) = self.ttl {
            message = message.with_ttl(ttl);
        }
        let message = files.into_iter().fold(message, Message::with_attachment);
        message.validate()?;
        Ok(message)
    }
}
