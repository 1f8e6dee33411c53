//! The read-only values that calls return.

mod attachment;
mod entry;
mod message;
mod pickle;

use std::hash::{Hash, Hasher};

pub(crate) use attachment::{Attachment, Image, attachments};
use drift_guard_core as core;
pub(crate) use entry::Entry;
pub(crate) use message::{Fields, InReplyTo, Message, messages};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::convert::plain;
use crate::log::log_loop;
use crate::repr::{repr, repr_with};

/// The answer to a send that was not refused.
#[pyclass(module = "drift_guard", frozen, eq, hash, get_all)]
pub(crate) struct Sent {
    /// The message's number in its mailbox, for `Mailbox.fate`.
    seq: u64,
    /// Whether the mailbox already has or had this message.
    duplicate: bool,
    /// One more than the highest count among the mail that the sender has read since its user spoke.
    hops: u32,
    /// Whether that is past `max_hops`. The message is delivered all the same.
    looks_like_loop: bool,
}

impl Sent {
    /// Also warns of a loop.
    pub(crate) fn new(posted: core::Posted, sender: &str) -> Self {
        let core::Posted { sent, hops, looks_like_loop, .. } = posted;
        if let Some(note) = posted.loop_note() {
            log_loop(sent.seq(), sender, &note);
        }
        let duplicate = matches!(sent, core::Sent::Duplicate(_));
        Self { seq: sent.seq().0, duplicate, hops, looks_like_loop }
    }
}

/// Two resends of one message are equal, whatever their sender has read in between.
impl PartialEq for Sent {
    fn eq(&self, other: &Self) -> bool {
        (self.seq, self.duplicate) == (other.seq, other.duplicate)
    }
}

impl Hash for Sent {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.seq, self.duplicate).hash(hasher);
    }
}

#[pymethods]
impl Sent {
    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr_with(this, &["seq", "duplicate"], &["looks_like_loop"])
    }
}

/// The answer to a cancel or an edit. It is false if that came too late.
#[pyclass(module = "drift_guard", frozen, get_all)]
pub(crate) struct Amended {
    /// Whether the change was made.
    done: bool,
    /// The message's fate after the call.
    fate: &'static str,
    /// Whether it was done to a message that had come back from a request that a model may have read.
    may_have_been_read: bool,
}

impl Amended {
    pub(crate) fn new(amended: core::Amended, if_done: core::Fate) -> Self {
        let fate = if let core::Amended::TooLate(fate) = amended { fate } else { if_done };
        let may_have_been_read =
            matches!(amended, core::Amended::Done { may_have_been_read: true, .. });
        Self { done: amended.is_done(), fate: fate.as_str(), may_have_been_read }
    }
}

#[pymethods]
impl Amended {
    fn __bool__(&self) -> bool {
        self.done
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr(this, &["done", "fate", "may_have_been_read"])
    }
}

/// A message that the model's provider would not accept.
#[pyclass(module = "drift_guard", frozen, get_all)]
pub(crate) struct Undeliverable {
    seq: u64,
    message: Message,
    /// What the provider said.
    reason: String,
}

impl From<&core::Undeliverable> for Undeliverable {
    fn from(it: &core::Undeliverable) -> Self {
        Self { seq: it.seq.0, message: Message::from(&it.message), reason: it.reason.clone() }
    }
}

#[pymethods]
impl Undeliverable {
    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr(this, &["seq", "message", "reason"])
    }
}

/// The rendered mail for one site.
#[pyclass(module = "drift_guard", frozen)]
#[derive(Clone)]
pub(crate) struct Block {
    pub inner: core::Block,
    /// Whether it holds mail from the user, which a runtime's input guards should see.
    #[pyo3(get)]
    from_user: bool,
}

impl Block {
    pub(crate) fn new(inner: core::Block, from_user: bool) -> Self {
        Self { inner, from_user }
    }
}

#[pymethods]
impl Block {
    /// Where in the next request it belongs.
    #[getter]
    fn site(&self) -> &'static str {
        self.inner.site.as_str()
    }

    /// What the model reads.
    #[getter]
    fn text(&self) -> &str {
        &self.inner.text
    }

    /// Whether it is the user's bare words, which belong in the user's role and nowhere else.
    #[getter]
    fn bare(&self) -> bool {
        self.inner.bare
    }

    /// The attached images that the text names. Put them in the request if it can hold images.
    #[getter]
    fn images(&self) -> Vec<Image> {
        self.inner.images.iter().cloned().map(Image).collect()
    }

    /// Returns `text` with this block after it.
    #[pyo3(signature = (text, /))]
    fn append_to<'py>(&self, text: Bound<'py, PyString>) -> PyResult<Bound<'py, PyAny>> {
        // Joined by Python, whose strings may hold what UTF-8 cannot.
        let mut appendix = String::new();
        self.inner.append_to(&mut appendix);
        text.add(appendix)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr_with(this, &["site", "text"], &["images"])
    }
}

/// A mailbox at one moment. `queued` is the sum of `pending`, `in_flight`, `delivered`,
/// `superseded`, `evicted`, `expired`, `returned`, `undeliverable` and `cancelled`.
#[pyclass(module = "drift_guard", frozen)]
pub(crate) struct Status(pub core::Status);

macro_rules! status_methods {
    ($($name:ident: $type:ty = $($path:ident).+,)+) => {
        #[pymethods]
        impl Status {
            $(
                #[getter]
                fn $name(&self) -> $type {
                    self.0.$($path).+
                }
            )+

            #[getter]
            fn cancelled(&self) -> u64 {
                self.0.counters.cancelled
            }

            /// Under `look_alikes="remove"`: how many were removed from tool output.
            #[getter]
            fn look_alikes_removed(&self) -> u64 {
                self.0.counters.look_alikes_removed
            }

            /// The settings in force, as `Mailbox` takes them.
            #[getter]
            fn policy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
                plain(py, &self.0.policy)
            }

            fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
                repr_with(this, &[$(stringify!($name)),+], &["cancelled", "look_alikes_removed"])
            }
        }
    };
}

status_methods! {
    pending: usize = pending,
    in_flight: usize = in_flight,
    bytes: usize = bytes,
    queued: u64 = counters.queued,
    duplicates: u64 = counters.duplicates,
    refused: u64 = counters.refused,
    delivered: u64 = counters.delivered,
    superseded: u64 = counters.superseded,
    evicted: u64 = counters.evicted,
    expired: u64 = counters.expired,
    returned: u64 = counters.returned,
    undeliverable: u64 = counters.undeliverable,
    wakes: u64 = counters.wakes,
    closed: bool = closed,
}
