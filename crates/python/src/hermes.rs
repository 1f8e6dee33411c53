//! The adapters' Hermes wording and put-back, for the plugin in `drift_guard.hermes`.

use drift_guard_adapters::{PutBack, json_text};
use drift_guard_core::TakeOptions;
use drift_guard_host::{Mailboxes, Settings};
use pyo3::prelude::*;

use crate::errors::adapter_error;
use crate::inject::Staged;
use crate::mailbox::Mailbox;
use crate::open::host_error;

/// One Hermes session's view of a mailbox, on the command line's store and configuration.
#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct HermesSession {
    mailbox: Mailbox,
    put_back: PutBack,
    /// Names the session as the holder, so that after a crash it need not wait out the lease.
    options: TakeOptions,
}

impl HermesSession {
    fn put_back(&self, format: &str) -> PyResult<PutBack> {
        Ok(self.put_back.clone().format(format.parse().map_err(adapter_error)?))
    }
}

#[pymethods]
impl HermesSession {
    #[new]
    fn new(name: &str, session_id: &str) -> PyResult<Self> {
        let mailboxes = Mailboxes::find(None, None).map_err(host_error)?;
        let mailbox = mailboxes.open_any(name, &Settings::default()).map_err(host_error)?;
        let conversation = format!("hermes:{session_id}");
        Ok(Self {
            put_back: PutBack::new(mailbox.clone(), &conversation).hermes(),
            options: TakeOptions::new().holder(conversation),
            mailbox: mailbox.into(),
        })
    }

    /// Puts earlier blocks back into a list of messages, given as JSON, and places new mail.
    fn stage(&self, py: Python<'_>, messages: &str, format: &str) -> PyResult<Staged> {
        let put_back = self.put_back(format)?;
        Staged::new(py, &self.mailbox, |_| {
            put_back.stage(&mut json_text::parse(messages)?, self.options.clone())
        })
    }

    /// As `stage`, but it takes no mail.
    fn restore(&self, py: Python<'_>, messages: &str, format: &str) -> PyResult<Staged> {
        let put_back = self.put_back(format)?;
        let edits = py.detach(|| put_back.restore(&mut json_text::parse(messages)?));
        Ok(Staged::without_mail(&self.mailbox, edits.map_err(adapter_error)?))
    }

    /// The system note, if the policy has `tag` on: a tag is of no use to a model that is not told.
    fn note(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.mailbox.call(py, |mailbox| {
            // The note first: asking for it is what makes our policy the stored one.
            let note = mailbox.system_note()?;
            Ok(mailbox.status()?.policy.tag.then_some(note))
        })
    }
}
