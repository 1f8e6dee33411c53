//! The settings of a mailbox.

mod by_name;
mod choices;

use std::time::Duration;

pub use choices::{Dedup, Leftover, LookAlikes, Overflow, Site, UserMail, WakeIdle};

use crate::words::Bytes;
use crate::{Error, Message, Result, render};

/// How a mailbox behaves. The same settings exist in Python, in flags and in `drift-guard.toml`.
///
/// ```
/// use drift_guard_core::{Mailbox, Overflow, Policy};
///
/// let mut policy = Policy::default().with_overflow(Overflow::DropOldest);
/// policy.set("boundary_bytes", "2 KiB")?;
/// assert_eq!(Mailbox::new(policy)?.status()?.policy.boundary_bytes, 2048);
/// # Ok::<(), drift_guard_core::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Policy {
    /// The most messages held, those in flight included. Under `fair` the user's mail also gets in
    /// while a batch holds them all. Default: 256.
    pub max_messages: usize,
    /// The most bytes held, by [`Message::size`], those in flight included. Default: 256 KiB.
    pub max_bytes: usize,
    /// The most bytes added to the transcript at one boundary, framing included. Default: 8 KiB.
    pub boundary_bytes: usize,
    /// What happens when the mailbox is full.
    pub overflow: Overflow,
    /// What counts as a duplicate.
    pub dedup: Dedup,
    /// Where blocks go.
    pub site: Site,
    /// What happens to mail that is pending when a run ends.
    pub leftover: Leftover,
    /// Whether blocks carry the mailbox's random tag. Default: off.
    pub tag: bool,
    /// How long a batch may stay in flight before its mail is pending again. Default: 60 s.
    pub lease: Duration,
    /// How long a sender waits under [`Overflow::Block`]. Default: 30 s.
    pub block_timeout: Duration,
    /// The most extra turns in a row, under [`Leftover::Wake`] and `wake_idle`. Default: 3.
    pub max_wakes: usize,
    /// How many finished messages' fates and ids are remembered, and how many events. Default: 4,096.
    pub history: usize,
    /// How much of the finished messages is kept, for [`Mailbox::message`](crate::Mailbox::message).
    /// 0 keeps no text; attachments have a bound of their own. Default: 256 KiB.
    pub log_bytes: usize,
    /// How long the mailbox may be empty and unused before it is removed. Default: never.
    pub forget_after: Option<Duration>,
    /// The most bytes of attachments that are kept; those of finished messages go first. Default: 64 MiB.
    pub attachment_bytes: usize,
    /// Past this [hop count](crate::Entry::hops), sender and reader are told that the exchange looks
    /// like a loop. Default: 12.
    pub max_hops: usize,
    /// Which mail wakes an idle coding agent. Default: none.
    pub wake_idle: WakeIdle,
    /// How the user's mail is worded. Default: in a block.
    pub user_mail: UserMail,
    /// What happens to tool output that looks like mail. Default: it is kept.
    pub look_alikes: LookAlikes,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            max_messages: 256,
            max_bytes: 256 << 10,
            boundary_bytes: 8 << 10,
            overflow: Overflow::default(),
            dedup: Dedup::default(),
            site: Site::default(),
            leftover: Leftover::default(),
            tag: false,
            lease: Duration::from_secs(60),
            block_timeout: Duration::from_secs(30),
            max_wakes: 3,
            history: 4096,
            log_bytes: 256 << 10,
            forget_after: None,
            attachment_bytes: 64 << 20,
            max_hops: 12,
            wake_idle: WakeIdle::default(),
            user_mail: UserMail::default(),
            look_alikes: LookAlikes::default(),
        }
    }
}

macro_rules! setters {
    ($($method:ident($field:ident: $type:ty),)+) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $method(mut self, $field: $type) -> Self {
            self.$field = $field;
            self
        }
    )+};
}

impl Policy {
    setters! {
        with_max_messages(max_messages: usize),
        with_max_bytes(max_bytes: usize),
        with_boundary_bytes(boundary_bytes: usize),
        with_overflow(overflow: Overflow),
        with_dedup(dedup: Dedup),
        with_site(site: Site),
        with_leftover(leftover: Leftover),
        with_tag(tag: bool),
        with_lease(lease: Duration),
        with_block_timeout(block_timeout: Duration),
        with_max_wakes(max_wakes: usize),
        with_history(history: usize),
        with_log_bytes(log_bytes: usize),
        with_forget_after(forget_after: Option<Duration>),
        with_attachment_bytes(attachment_bytes: usize),
        with_max_hops(max_hops: usize),
        with_wake_idle(wake_idle: WakeIdle),
        with_user_mail(user_mail: UserMail),
        with_look_alikes(look_alikes: LookAlikes),
    }

    /// Checks for limits that are zero or contradict each other. Opening a mailbox does this.
    pub fn validate(&self) -> Result<()> {
        let zero_limits = [
            ("max_messages", self.max_messages == 0),
            ("max_bytes", self.max_bytes == 0),
            ("history", self.history == 0),
            ("max_hops", self.max_hops == 0),
            ("lease", self.lease.is_zero()),
        ];
        if let Some((setting, _)) = zero_limits.into_iter().find(|(_, zero)| *zero) {
            return Err(Error::invalid(setting, "it must be more than zero"));
        }
        if self.forget_after.is_some_and(|idle| idle.is_zero()) {
            return Err(Error::invalid("forget_after", "it must be more than zero, or off"));
        }
        if self.overflow == Overflow::Block && self.block_timeout.is_zero() {
            let problem = "it is zero, but overflow is block (raise it, or use reject)";
            return Err(Error::invalid("block_timeout", problem));
        }
        if self.leftover == Leftover::Wake && self.max_wakes == 0 {
            let problem = "it is zero, but leftover is wake (raise it, or use hold)";
            return Err(Error::invalid("max_wakes", problem));
        }
        let shortest = Message::new("a", "b");
        let least = [
            ("max_bytes", self.max_bytes, shortest.size()),
            ("boundary_bytes", self.boundary_bytes, render::worst_case_bytes(&shortest, self)),
        ];
        match least.into_iter().find(|(_, given, needed)| given < needed) {
            Some((setting, given, needed)) => Err(Error::invalid(
                setting,
                format!(
                    "{} cannot hold the shortest message (set at least {needed})",
                    Bytes(given)
                ),
            )),
            None => Ok(()),
        }
    }
}
