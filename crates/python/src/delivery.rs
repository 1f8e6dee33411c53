//! The life cycle, under `drift_guard.Delivery`. Requests come as JSON, and edits go back.

use std::sync::{Mutex, PoisonError};

use drift_guard_adapters::hermes::Hermes;
use drift_guard_adapters::json_text::{Document, Text};
use drift_guard_adapters::wire::Format;
use drift_guard_adapters::{self as adapters, Failure, Outcome, WireHook};
use drift_guard_core::{self as core, Receipt};
use drift_guard_host::bindings;
use pyo3::prelude::*;

use crate::convert::{plain, take_options};
use crate::errors::{adapter_error, to_python};
use crate::hand_back::HandBack;
use crate::log::log_outcome;
use crate::mailbox::Mailbox;
use crate::open::host_error;
use crate::values::{Block, Entry};

/// Its reports do no I/O: `Mailbox._flush` tells the store.
#[pyclass(module = "drift_guard._native", frozen)]
pub(crate) struct Delivery {
    inner: Mutex<adapters::Delivery>,
    mailbox: core::Mailbox,
    put_back: bool,
    as_hermes: bool,
    /// For a runtime that drops an image in a tool's result.
    images_beside_results: bool,
}

impl Delivery {
    /// Never waits for the lock with the GIL held, since its holder may be doing I/O.
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&mut adapters::Delivery) -> T + Send,
    ) -> T {
        py.detach(|| call(&mut self.inner.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Runs `call` on a request, and returns the edits that it made.
    fn edit<'py>(
        &self,
        py: Python<'py>,
        request: &str,
        format: Option<&str>,
        call: impl FnOnce(
            &mut adapters::Delivery,
            &dyn WireHook,
            &mut Text<'_>,
        ) -> adapters::Result<Outcome>
        + Send,
    ) -> PyResult<Bound<'py, PyAny>> {
        let edited = self.with(py, |delivery| {
            let mut request = Text::parse(request)?;
            let format = Format::named_or_detected(format, request.json())?;
            let (hermes, beside) = (Hermes::in_format(format), format.images_beside_results());
            let hook: &dyn WireHook = match (self.as_hermes, self.images_beside_results) {
                (true, _) => &hermes,
                (_, true) => &beside,
                _ => &format,
            };
            Ok((call(delivery, hook, &mut request)?, delivery.edits().to_vec()))
        });
        let (outcome, edits) = edited.map_err(adapter_error)?;
        log_outcome(py, &self.mailbox, &outcome)?;
        plain(py, &edits)
    }
}

fn blocks_of(delivery: &adapters::Delivery, blocks: &[core::Block]) -> Vec<Block> {
    let of = |block: &core::Block| Block::new(block.clone(), delivery.users_block() == Some(block));
    blocks.iter().map(of).collect()
}

fn receipt_of(text: &str) -> PyResult<Receipt> {
    text.parse().map_err(to_python)
}

#[pymethods]
impl Delivery {
    #[new]
    fn new(
        mailbox: &Mailbox,
        conversation: &str,
        put_back: bool,
        site: Option<&str>,
        budget: Option<usize>,
        as_hermes: bool,
        images_beside_results: bool,
    ) -> PyResult<Self> {
        let options = take_options(site)?.budget(budget.unwrap_or(usize::MAX));
        let mailbox = mailbox.inner.clone();
        let inner = adapters::Delivery::new(mailbox.clone()).conversation(conversation);
        Ok(Self {
            inner: Mutex::new(inner.options(options).deferring()),
            mailbox,
            put_back,
            as_hermes,
            images_beside_results,
        })
    }

    #[getter]
    fn blocks(&self, py: Python<'_>) -> Vec<Block> {
        self.with(py, |delivery| blocks_of(delivery, delivery.blocks()))
    }

    /// The messages of each block.
    #[getter]
    fn entries(&self, py: Python<'_>) -> Vec<Vec<Entry>> {
        self.with(py, |delivery| {
            let of_block = |index| delivery.entries(index).iter().map(Entry::from).collect();
            (0..delivery.blocks().len()).map(of_block).collect()
        })
    }

    #[getter]
    fn receipt(&self, py: Python<'_>) -> Option<String> {
        self.with(py, |delivery| delivery.receipt().map(Receipt::to_string))
    }

    fn before<'py>(
        &self,
        py: Python<'py>,
        request: &str,
        format: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.edit(py, request, format, |delivery, hook, request| match self.put_back {
            true => delivery.before_with_put_back_in(hook, request),
            false => delivery.before_in(hook, request),
        })
    }

    fn check<'py>(
        &self,
        py: Python<'py>,
        request: &str,
        format: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.edit(py, request, format, |delivery, hook, request| {
            let checked = match self.put_back {
                true => delivery.check_with_put_back_in(hook, request),
                false => delivery.check_in(hook, request),
            };
            checked.map(|()| Outcome::NoMail)
        })
    }

    fn restore<'py>(
        &self,
        py: Python<'py>,
        request: &str,
        format: Option<&str>,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.edit(py, request, format, |delivery, hook, request| {
            delivery.restore_in(hook, request).map(|()| Outcome::NoMail)
        })
    }

    fn take(&self, py: Python<'_>, at: &str) -> PyResult<Vec<Block>> {
        let at = bindings::at(at).map_err(host_error)?;
        let taken = self.with(py, |delivery| {
            delivery.take(at).map(|outcome| (blocks_of(delivery, outcome.blocks()), outcome))
        });
        let (blocks, outcome) = taken.map_err(adapter_error)?;
        log_outcome(py, &self.mailbox, &outcome).map(|()| blocks)
    }

    fn sent(&self, py: Python<'_>, request: &str) -> PyResult<Vec<Block>> {
        let missing = self.with(py, |delivery| {
            let missing = delivery.sent_in(Text::parse(request)?.json());
            Ok(blocks_of(delivery, &missing))
        });
        missing.map_err(adapter_error)
    }

    fn rewritten(&self, py: Python<'_>, old: &str, new: &str) {
        self.with(py, |delivery| delivery.rewritten(old, new));
    }

    fn answered(&self, py: Python<'_>) {
        self.with(py, adapters::Delivery::answered);
    }

    fn unread(&self, py: Python<'_>) {
        self.with(py, |delivery| delivery.failed(Failure::Unread));
    }

    /// Each error is an HTTP status, if it has one, and its text. Several come from a request that
    /// was tried on several models, and mail is blamed only if all of them refused it.
    fn failed(&self, py: Python<'_>, errors: Vec<(Option<u16>, String)>) {
        self.with(py, |delivery| delivery.failed(bindings::failure(&errors)));
    }

    fn refused(&self, py: Python<'_>, reason: String) {
        self.with(py, |delivery| delivery.failed(Failure::Guarded(reason)));
    }

    /// Returns how many messages are held, the blocks of a wake, and the mail to return.
    fn end(
        &self,
        py: Python<'_>,
        wake: bool,
        hand_back: bool,
    ) -> PyResult<(usize, Vec<Block>, HandBack)> {
        let limits = |options| bindings::limited(options, wake, hand_back);
        let ended = self.with(py, |delivery| {
            let (outcome, loan) = delivery.end_lending(limits)?;
            Ok((blocks_of(delivery, outcome.blocks()), outcome, loan))
        });
        let (blocks, outcome, loan) = ended.map_err(adapter_error)?;
        log_outcome(py, &self.mailbox, &outcome)?;
        let held = if let Outcome::Held(held) = outcome { held } else { 0 };
        Ok((held, blocks, HandBack::new(&self.mailbox, loan)))
    }

    fn stop(&self, py: Python<'_>) {
        self.with(py, adapters::Delivery::stop);
    }

    fn begin_run(&self, py: Python<'_>) {
        self.with(py, adapters::Delivery::begin_run);
    }

    fn reset(&self, py: Python<'_>) {
        self.with(py, adapters::Delivery::reset);
    }

    fn forget(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |delivery| delivery.forget()).map_err(adapter_error)
    }

    fn detach(&self, py: Python<'_>, guarded: bool) -> Option<String> {
        let receipt = self.with(py, |delivery| match guarded {
            true => delivery.detach_before_guards(),
            false => delivery.detach(),
        });
        receipt.as_ref().map(Receipt::to_string)
    }

    fn resume(
        &self,
        py: Python<'_>,
        receipt: &str,
        blocks: Vec<(String, String)>,
    ) -> PyResult<&'static str> {
        let block = |(site, text): (String, String)| Ok(core::Block::new(site.parse()?, text));
        let blocks =
            blocks.into_iter().map(block).collect::<core::Result<_>>().map_err(to_python)?;
        let receipt = receipt_of(receipt)?;
        let resumed = self.with(py, |delivery| delivery.resume(&receipt, blocks));
        resumed.map(bindings::resumed_word).map_err(adapter_error)
    }

    fn was_read(&self, py: Python<'_>, receipt: &str) -> PyResult<bool> {
        let receipt = receipt_of(receipt)?;
        self.with(py, |delivery| delivery.was_read(&receipt)).map_err(adapter_error)
    }
}

/// One that is collected with a request under way returns its mail, which on a store is I/O.
impl Drop for Delivery {
    fn drop(&mut self) {
        let inner = self.inner.get_mut().unwrap_or_else(PoisonError::into_inner);
        if self.mailbox.is_shared() && inner.receipt().is_some() {
            let inner = std::mem::replace(inner, adapters::Delivery::new(self.mailbox.clone()));
            Python::try_attach(|py| py.detach(|| drop(inner)));
        }
    }
}
