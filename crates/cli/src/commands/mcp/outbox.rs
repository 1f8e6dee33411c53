//! Mail that `wait_for_reply` has taken, until the model shows that it has read it.
//!
//! All that an MCP server sees of the model is its calls. So the next call is the evidence.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use drift_guard_adapters::{Delivery, Failure};
use rmcp::model::RequestId;

use crate::output;

/// The mail of each call, by the call's id.
#[derive(Clone, Debug, Default)]
pub struct Outbox(Arc<Mutex<HashMap<RequestId, Mail>>>);

#[derive(Debug)]
struct Mail {
    delivery: Delivery,
    /// Whether the client can have the response.
    is_out: bool,
}

impl Outbox {
    pub fn keep(&self, call: RequestId, delivery: Delivery) {
        self.mail().insert(call, Mail { delivery, is_out: false });
    }

    pub fn response_leaves(&self, call: &RequestId) {
        if let Some(mail) = self.mail().get_mut(call) {
            mail.is_out = true;
        }
    }

    pub fn response_failed(&self, call: &RequestId) {
        self.mail().remove(call).into_iter().for_each(|mail| mail.give_back(Failure::Unread));
    }

    /// The client will ignore the response, even one that it has.
    pub fn cancelled(&self, call: &RequestId) {
        self.mail().remove(call).into_iter().for_each(Mail::give_up);
    }

    pub fn model_called_again(&self) {
        for (_, mut mail) in self.mail().extract_if(|_, mail| mail.is_out) {
            mail.delivery.answered();
            mail.flush();
        }
    }

    pub fn client_left(&self) {
        self.mail().drain().for_each(|(_, mail)| mail.give_up());
    }

    fn mail(&self) -> MutexGuard<'_, HashMap<RequestId, Mail>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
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
            output::note(format_args!("mail was handed over, but may come again: {error}"));
        }
    }
}
