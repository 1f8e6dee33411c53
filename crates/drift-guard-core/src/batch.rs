//! Mail on loan to a boundary.

use std::fmt;
use std::time::Duration;

use crate::mailbox::{Access, Owed};
use crate::render::{self, Frame};
use crate::report::{Part, Report};
use crate::rules::Taken;
use crate::store::Placement;
use crate::{Block, Entry, Kind, Mailbox, Receipt, Result, Settlement, Site, TakeOptions};

/// The messages for one boundary, in flight until they are committed.
///
/// Put every one of its [`blocks`](Self::blocks) into the transcript, then
/// [`commit`](Self::commit). Dropping it instead returns its mail to the front of the mailbox.
#[must_use = "a batch that is dropped returns to its mailbox"]
pub struct Batch(Box<Loan>);

/// Boxed, so that the answer of an empty take is cheap to move and to drop.
struct Loan {
    mailbox: Mailbox,
    taken: Taken,
    options: TakeOptions,
    /// The process in which dropping it returns its mail. A forked child's copy is not the loan.
    returns_on_drop: Option<u32>,
}

impl Batch {
    pub(crate) fn new(mailbox: Mailbox, taken: Taken, options: TakeOptions) -> Self {
        let returns_on_drop = Some(mailbox.process());
        Self(Box::new(Loan { mailbox, taken, options, returns_on_drop }))
    }

    /// How many messages it holds.
    pub fn len(&self) -> usize {
        self.0.taken.entries.len()
    }

    /// Whether it holds no message, and only tells the model of evictions.
    pub fn is_empty(&self) -> bool {
        self.0.taken.entries.is_empty()
    }

    /// How many messages did not fit, and wait for the next boundary.
    pub fn waiting(&self) -> usize {
        self.0.taken.waiting
    }

    /// Its messages, in arrival order.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = &Entry> + Clone {
        self.0.taken.in_arrival_order()
    }

    /// Renders it: a block for each site that has mail, in the order in which they stand in a
    /// request. There is at least one, and together they are within the budget.
    pub fn blocks(&self) -> Vec<Block> {
        self.0.taken.blocks(&self.0.options)
    }

    /// What [`Mailbox::settle`] needs to mark this batch delivered.
    pub fn receipt(&self) -> Receipt {
        Receipt { claim: self.0.taken.claim, seqs: self.entries().map(|entry| entry.seq).collect() }
    }

    /// How long it may stay in flight.
    pub fn lease(&self) -> Duration {
        self.0.taken.lease
    }

    /// Marks its messages delivered, which here means handed over to the caller.
    ///
    /// If the store fails, keep the blocks in the transcript: this handle's next call finishes the
    /// commit first. The mail is repeated only if the lease ends and another handle takes it before.
    pub fn commit(self) -> Result<Settlement> {
        self.0.mailbox.warn_unless_searched();
        self.commit_recording(Vec::new())
    }

    /// Commits, and in the same transaction records where its blocks went. Outside the public
    /// contract.
    #[doc(hidden)]
    pub fn commit_recording(mut self, placements: Vec<Placement>) -> Result<Settlement> {
        self.0.returns_on_drop = None;
        let (mailbox, receipt) = (&self.0.mailbox, self.receipt());
        let settled =
            mailbox.transact(Access::Write, |txn| txn.settle(&receipt, Part::All, &placements));
        settled.inspect_err(|_| mailbox.report(Report::Read(receipt, Part::All, placements)))
    }

    /// As [`commit`](Self::commit).
    ///
    /// # Cancel safety
    ///
    /// Once polled, the commit goes through even if the future is dropped. Dropped before that, it
    /// drops the batch, whose mail returns.
    #[cfg(feature = "tokio")]
    pub async fn commit_async(self) -> Result<Settlement> {
        self.0.mailbox.clone().offload(move |_| self.commit()).await
    }

    /// Leaves the batch in flight, for a runtime that saves its transcript later. It stays there
    /// until the receipt is [settled](Mailbox::settle) or [released](Mailbox::release), its
    /// [holder](TakeOptions::holder) takes again, or its lease ends.
    #[must_use = "without the receipt, the mail is repeated"]
    pub fn detach(mut self) -> Receipt {
        self.0.returns_on_drop = None;
        self.receipt()
    }
}

impl Taken {
    fn in_arrival_order(&self) -> impl ExactSizeIterator<Item = &Entry> + Clone {
        let mut entries: Vec<&Entry> = self.entries.iter().collect();
        entries.sort_by_key(|entry| entry.seq);
        entries.into_iter()
    }

    pub(crate) fn blocks(&self, options: &TakeOptions) -> Vec<Block> {
        let Taken { site, ref tag, mut waiting, mut evicted, .. } = *self;
        let site_of = |kind| options.place(site, kind);
        let entries = self.in_arrival_order();
        let mut blocks = Vec::new();
        for site in Site::REAL {
            let messages = entries.clone().map(|entry| &entry.message);
            let mut messages =
                messages.filter(|message| site_of(message.kind()) == site).peekable();
            if messages.peek().is_some() || (self.entries.is_empty() && site == site_of(Kind::Peer))
            {
                let (waiting, evicted) =
                    (std::mem::take(&mut waiting), std::mem::take(&mut evicted));
                let marks = self.marks[site.index()].unwrap_or_default();
                let too_large = self.too_large.as_deref().filter(|_| evicted > 0);
                let (tag, reach) = (tag.as_deref(), &self.reach);
                let frame = Frame { site, tag, waiting, evicted, marks, too_large, reach };
                let wording = options.wording();
                let bare =
                    self.is_bare.then(|| render::bare_block(wording, &frame, messages.clone()));
                let mut block =
                    bare.flatten().unwrap_or_else(|| render::block(wording, &frame, messages));
                let is_here = |seq| {
                    entries.clone().any(|it| it.seq == seq && site_of(it.message.kind()) == site)
                };
                block.images.extend(self.images.iter().filter(|it| is_here(it.seq)).cloned());
                blocks.push(block);
            }
        }
        blocks
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if self.returns_on_drop.is_none_or(|process| process != self.mailbox.process()) {
            return;
        }
        self.mailbox.owe(Owed::Release(self.taken.claim));
        self.mailbox.flush_soon();
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("mailbox", &self.0.mailbox.name())
            .field("messages", &self.len())
            .finish()
    }
}
