//! One request to the model, from the choice of its role to the end of its answer.

use std::sync::Arc;

use drift_guard_adapters::json_text::Text;
use drift_guard_adapters::proxy::{Declared, Outline, Progress, Role};
use drift_guard_adapters::wire::Format;
use drift_guard_adapters::{Delivery, Failure, Outcome, Result};
use drift_guard_core::{Proxied, Timestamp};
use tokio::sync::OwnedSemaphorePermit;

use super::route::Route;

#[derive(Debug)]
pub(super) struct Exchange {
    route: Arc<Route>,
    pub format: Format,
    role: Role,
    delivery: Delivery,
    /// Whether the mailbox was asked for mail, and so must hear what became of the request.
    is_reported: bool,
    /// After `delivery`, so that it is free only once that has reported.
    lending: Option<OwnedSemaphorePermit>,
    /// Without tools, nothing in an answer shows that the run is over.
    has_tools: bool,
    knows_of_calls: bool,
}

impl Exchange {
    /// Also returns what the mailbox should be told.
    pub fn begin(
        route: &Arc<Route>,
        format: Format,
        declared: &Declared,
        request: &Outline<'_>,
    ) -> (Self, Proxied) {
        let ((was_running, role), main_conversation) = route.with_main(|main| {
            (main.is_running(), main.meet(declared, request, route.mail_in, Timestamp::now()))
        });
        let seen = Proxied {
            passed_over: role.passed_over().map(|why| why.to_string()),
            begins_run: !was_running
                && request.ends_with_prompt()
                && !matches!(role, Role::Side(_)),
            main_conversation,
        };
        let mut delivery = route.delivery(&declared.conversation);
        delivery.continue_run();
        let (route, has_tools) = (route.clone(), request.has_tools());
        (
            Self {
                route,
                format,
                role,
                delivery,
                is_reported: false,
                lending: None,
                has_tools,
                knows_of_calls: false,
            },
            seen,
        )
    }

    /// Puts earlier blocks back, and adds new mail if this request is the one to have it. It blocks.
    pub fn place(&mut self, request: &mut Text<'_>) -> Result<()> {
        let turn =
            (self.role == Role::Main).then(|| self.route.lending.clone().try_acquire_owned());
        let Some(Ok(turn)) = turn else { return self.delivery.restore_in(&self.format, request) };
        if let Outcome::StoreDown(error) = self.delivery.before_sending_in(&self.format, request)? {
            self.route.store_failed(error);
        }
        (self.is_reported, self.lending) = (true, self.has_new_mail().then_some(turn));
        Ok(())
    }

    pub fn has_new_mail(&self) -> bool {
        !self.delivery.blocks().is_empty()
    }

    /// Whether anything depends on its answer.
    pub fn is_followed(&self) -> bool {
        !matches!(self.role, Role::Side(_))
    }

    pub fn fail(mut self, failure: Failure) {
        self.advance(&Progress { verdict: Some(Err(failure)), has_call: None });
    }

    /// It is safe to repeat, and never waits for the store.
    pub fn advance(&mut self, progress: &Progress) {
        if let Some(verdict) = &progress.verdict
            && std::mem::take(&mut self.is_reported)
        {
            match verdict {
                Ok(()) => self.delivery.answered(),
                Err(failure) => self.delivery.failed(failure.clone()),
            }
            self.lending = None;
        }
        let Some(has_call) = progress.has_call.filter(|_| !self.knows_of_calls) else { return };
        self.knows_of_calls = true;
        // A prompt that is answered without a call may have been a side question in mid-run.
        if has_call || self.role == Role::Main {
            let ((), main_conversation) = self.route.with_main(|main| main.set_running(has_call));
            self.route.note_soon(Proxied { main_conversation, ..Proxied::default() });
        }
        if !has_call && self.role == Role::Main && self.has_tools {
            self.delivery.stop();
        }
    }
}
