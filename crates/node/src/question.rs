//! Waiting for the answer to one question.

use std::time::Duration;

use drift_guard_core::{Asked, Question};
use serde_json::json;

use crate::fault::Fault;
use crate::lane::Lane;
use crate::loan::{Lent, Slot};
use crate::values::Entry;
use crate::wait::Wait;

/// `agent` was asked. The answer is on loan in `slot`.
pub(crate) fn wait_for_answer(
    question: Question,
    agent: String,
    timeout: Option<Duration>,
    lane: &Lane,
    slot: Slot,
) -> Wait {
    Wait::new(lane, question.start_wait(timeout), move |asked| {
        let seq = question.seq().0;
        let again = format!("waitForAnswer({seq})");
        let (mut fields, why) = match asked {
            Asked::Answered(answer) => {
                let entry = Entry::from(answer.entry());
                slot.fill(Lent::Answer(answer.into()));
                return Ok(entry);
            }
            Asked::AskedBack(theirs) => (
                json!({"reason": "asked_back", "askedBack": theirs.0}),
                format!(
                    "its answer may depend on question {theirs} to {:?} \
                     (reply to that one, then call {again})",
                    question.asker().name()
                ),
            ),
            Asked::Unread(None) => (json!({"reason": "unread"}), "that mailbox was removed".into()),
            Asked::Unread(Some(fate)) => (
                json!({"reason": "unread", "fate": fate.as_str()}),
                format!("it was never read ({fate})"),
            ),
            Asked::TimedOut => (
                json!({"reason": "timed_out"}),
                format!("the time ran out (it stays open: call {again})"),
            ),
            _ => return Err(Fault::other("the wait ended in an unknown way")),
        };
        fields["seq"] = seq.into();
        let message = format!("question {seq} to {agent:?} has no answer: {why}");
        Err(Fault::new("Unanswered", message, fields))
    })
}
