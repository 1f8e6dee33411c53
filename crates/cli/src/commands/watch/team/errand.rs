//! What the person asks of the store: a send or a cancel.

use std::{env, fmt};

use drift_guard_core::{Amended, Kind, Message, Seq, Timestamp};
use drift_guard_host::naming::own_name;
use drift_guard_host::wording::amendment::{self, MAY_HAVE_BEEN_READ};
use drift_guard_host::{Mailboxes, Settings};

use crate::report::Report;
use crate::{Error, Result};

#[derive(Clone)]
pub enum Errand {
    Send { agent: String, text: String, id: String },
    Cancel { agent: String, seq: Seq, sent_at: Option<Timestamp> },
}

impl Errand {
    /// Says what was done.
    pub fn run(self, mailboxes: &Mailboxes) -> Result<String> {
        let (Self::Send { agent, .. } | Self::Cancel { agent, .. }) = &self;
        let mailbox = mailboxes.open_any(agent, &Settings::default())?;
        match &self {
            Self::Send { text, id, .. } => {
                let message = Message::new(login_name()?, text).with_kind(Kind::User).with_id(id);
                // Under `block`, a full mailbox would keep the person from cancelling to make room.
                let report = Report::new(None, mailbox.try_post(message))?;
                if report.is_refused() {
                    return Err(Error::Refused(format!("refused: {}", report.with_advice())));
                }
                let status = mailbox.status().ok();
                let note = status.and_then(|status| mailboxes.absent_or_idle_reader(&status));
                let note = note.map(|note| format!("; {note}")).unwrap_or_default();
                Ok(format!("{report} for {agent}{note}"))
            }
            &Self::Cancel { seq, sent_at, .. } => {
                if mailbox.known(seq)?.0.at != sent_at {
                    return Err(Error::Failed(format!("too late: {agent:?} has been removed")));
                }
                match mailbox.cancel(seq)? {
                    Amended::TooLate(fate) => Err(Error::Failed(amendment::too_late(seq, fate))),
                    Amended::Done { may_have_been_read: true, .. } => {
                        Ok(format!("cancelled message {seq} to {agent}; {MAY_HAVE_BEEN_READ}"))
                    }
                    _ => Ok(format!("cancelled message {seq} to {agent}")),
                }
            }
        }
    }
}

/// It is a person who types here, also in a shell that has `DRIFT_GUARD_AGENT` set for an agent.
fn login_name() -> Result<String> {
    let variable = |name| env::var(name).ok().filter(|value| !value.trim().is_empty());
    Ok(["LOGNAME", "USER"].into_iter().find_map(variable).map_or_else(own_name, Ok)?)
}

impl fmt::Display for Errand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Send { agent, .. } => write!(f, "sending to {agent}"),
            Self::Cancel { agent, seq, .. } => write!(f, "cancelling message {seq} to {agent}"),
        }
    }
}
