//! Mail that a tool has taken, until it counts as delivered.
//!
//! All that an MCP server sees of the model is its calls. So for `wait_for_reply` the next call is
//! the evidence. A model that has its answer from `ask` seldom calls again, and would get every answer
//! twice, so that counts once it is written.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use drift_guard_adapters::{Delivery, Failure};
use drift_guard_core::Answer;
use rmcp::model::RequestId;

use crate::notes::Notes;

/// The mail of each call, by the call's id.
#[derive(Clone, Debug)]
pub struct Outbox {
    mail: Arc<Mutex<HashMap<RequestId, Mail>>>,
    /// One that is dropped is pending again.
    answers: Arc<Mutex<HashMap<RequestId, Answer>>>,
    notes: Notes,
}

#[derive(Debug)]
struct Mail {
    delivery: Delivery,
    /// Whether the client can have the response.
    is_out: bool,
    notes: Notes,
}

impl Outbox {
    pub fn new(notes: Notes) -> Self {
        Self { mail: Arc::default(), answers: Arc::default(), notes }
    }

    pub fn keep(&self, call: RequestId, delivery: Delivery) {
        self.mail().insert(call, Mail { delivery, is_out: false, notes: self.notes.clone() });
    }

    pub fn response_leaves(&self, call: &RequestId) {
        if let Some(mail) = self.mail().get_mut(call) {
            mail.is_out = true;
        }
    }

    pub fn keep_answer(&self, call: RequestId, answer: Answer) {
        self.answers().insert(call, answer);
    }

    pub fn response_written(&self, call: &RequestId) {
        if let Some(Err(error)) = self.answers().remove(call).map(Answer::commit) {
            self.notes.say(format_args!("the answer may come again, as mail: {error}"));
        }
    }

    pub fn response_failed(&self, call: &RequestId) {
        self.answers().remove(call);
        self.mail().remove(call).into_iter().for_each(|mail| mail.give_back(Failure::Unread));
    }

    /// The client will ignore the response, even one that it has.
    pub fn cancelled(&self, call: &RequestId) {
        self.answers().remove(call);
        self.mail().remove(call).into_iter().for_each(Mail::give_up);
    }

    pub fn model_called_again(&self) {
        for (_, mut mail) in self.mail().extract_if(|_, mail| mail.is_out) {
            mail.delivery.answered();
            mail.flush();
        }
    }

    pub fn client_left(&self) {
        self.answers().clear();
        self.mail().drain().for_each(|(_, mail)| mail.give_up());
    }

    fn mail(&self) -> MutexGuard<'_, HashMap<RequestId, Mail>> {
        self.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn answers(&self) -> MutexGuard<'_, HashMap<RequestId, Answer>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Mail {
    fn give_up(self) {
        let failure = if self.is_out { Failure::InDoubt } else { Failure::Unread };
        self.give_back(failure);
    }

    fn give_back(mut self, failure: Failure) {
        self.delivery.failed(failure);
        self.flush();
    }

    /// Not left to another thread: the client's next call must find the new fate.
    fn flush(self) {
        if let Err(error) = self.delivery.mailbox().flush() {
            self.notes.say(format_args!("mail was handed over, but may come again: {error}"));
        }
    }
}
