//! What a taker knows that the policy does not.

use std::sync::Arc;

use crate::render::{Renderer, Standard};
use crate::store::Reach;
use crate::{Kind, Site};

/// How to take one batch. The default follows the policy.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TakeOptions {
    pub(crate) site: Option<Site>,
    pub(crate) budget: Option<usize>,
    pub(crate) lasting_budget: Option<usize>,
    pub(crate) holder: Option<String>,
    renderer: Option<Arc<dyn Renderer>>,
    pub(crate) reach: Option<Reach>,
    pub(crate) keeps_wake_count: bool,
    no_tool_result: bool,
    pub(crate) reported: bool,
    pub(crate) begins_run: bool,
    pub(crate) at_prompt: bool,
    pub(crate) needs_block: bool,
    pub(crate) never_wakes: bool,
    pub(crate) never_bare: bool,
    pub(crate) is_put_back: bool,
    pub(crate) returns: Returns,
}

/// How the end of a run hands mail back under `leftover = return`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Returns {
    #[default]
    AtOnce,
    OnLoan,
    Never,
}

impl TakeOptions {
    /// Options that follow the policy.
    pub fn new() -> Self {
        Self::default()
    }

    /// Overrides the policy's site.
    pub fn site(mut self, site: Site) -> Self {
        self.site = Some(site);
        self
    }

    /// For a boundary with no new tool result, such as the prompt that starts a run: mail that
    /// would go in the appendix goes to [`Site::PendingUser`].
    pub fn without_tool_result(mut self) -> Self {
        self.no_tool_result = true;
        self
    }

    /// Lowers the budget to a runtime's own cap. It never rises above `boundary_bytes`. A message
    /// that cannot fit even alone is evicted as [`TooLarge`](crate::Eviction::TooLarge), since it
    /// would hold up all the mail behind it. So do not pass the room left in one request: skip that
    /// boundary instead. A budget too small even to report an eviction takes and evicts nothing.
    /// Of several budgets, the lowest counts.
    pub fn budget(mut self, bytes: usize) -> Self {
        self.budget = Some(self.budget.map_or(bytes, |earlier| earlier.min(bytes)));
        self
    }

    /// As [`budget`](Self::budget), for a cap that the runtime has at every boundary. The mailbox
    /// remembers it, and refuses a send that could not fit.
    pub fn lasting_budget(mut self, bytes: usize) -> Self {
        self.lasting_budget = Some(self.lasting_budget.map_or(bytes, |earlier| earlier.min(bytes)));
        self.budget(bytes)
    }

    /// Says that the request brings a new prompt, so that the agent's hop count starts again. Outside
    /// the public contract.
    #[doc(hidden)]
    pub fn at_prompt(mut self, at_prompt: bool) -> Self {
        self.at_prompt = at_prompt;
        self
    }

    /// Replaces the [`Standard`] wording.
    pub fn renderer(mut self, renderer: Arc<dyn Renderer>) -> Self {
        self.renderer = Some(renderer);
        self
    }

    /// Names the transcript that this take is for, in at most 1,024 bytes. An earlier batch of the
    /// same holder that is still in flight returns first, without waiting for its lease. So a
    /// holder must [settle](crate::Mailbox::settle) the receipts in its transcript before each take.
    pub fn holder(mut self, holder: impl Into<String>) -> Self {
        self.holder = Some(holder.into());
        self
    }

    /// For a runtime that may ask more than once at one end: only
    /// [`reset_wakes`](crate::Mailbox::reset_wakes) ends a row of wakes. Outside the public contract.
    #[doc(hidden)]
    pub fn keeping_wake_count(mut self) -> Self {
        self.keeps_wake_count = true;
        self
    }

    /// For a runtime that has nobody to hand mail to at the end of a run: `leftover = return` holds it.
    pub fn without_return(mut self) -> Self {
        self.returns = Returns::Never;
        self
    }

    /// For a runtime that cannot extend a run: `leftover = wake` holds the mail.
    pub fn without_wake(mut self) -> Self {
        self.never_wakes = true;
        self
    }

    /// For a runtime that does not keep [`Site::PendingUser`] in the user's role: under
    /// `user_mail = bare`, the user's mail stays in a block.
    pub fn without_bare_words(mut self) -> Self {
        self.never_bare = true;
        self
    }

    /// For blocks that put-back's record knows, each with its place. Outside the public contract.
    #[doc(hidden)]
    pub fn for_put_back(mut self) -> Self {
        self.is_put_back = true;
        self
    }

    /// Mail to return comes as [`Leftovers::Lent`](crate::Leftovers). Outside the public contract.
    #[doc(hidden)]
    pub fn lending_returns(mut self) -> Self {
        if self.returns == Returns::AtOnce {
            self.returns = Returns::OnLoan;
        }
        self
    }

    /// For a taker that reports what became of each request, and says whether this one brings a new
    /// prompt. Outside the public contract.
    #[doc(hidden)]
    pub fn reported(mut self, begins_run: bool) -> Self {
        (self.reported, self.begins_run) = (true, begins_run);
        self.at_prompt(begins_run)
    }

    /// For a request that has no turn to answer unless it gets a block. If it has to go without mail,
    /// it gets one that only says how many messages wait. Outside the public contract.
    #[doc(hidden)]
    pub fn needing_block(mut self) -> Self {
        self.needs_block = true;
        self
    }

    /// For a taker that knows better than the store which commands its model can run. Outside the
    /// public contract.
    #[doc(hidden)]
    pub fn reach(mut self, reach: Reach) -> Self {
        self.reach = Some(reach);
        self
    }

    pub(crate) fn wording(&self) -> &dyn Renderer {
        self.renderer.as_deref().unwrap_or(&Standard)
    }

    /// The real site for mail of `kind`, where `site` is the one in force.
    pub(crate) fn place(&self, site: Site, kind: Kind) -> Site {
        match site.resolve(kind) {
            Site::ToolResultAppendix if self.no_tool_result => Site::PendingUser,
            site => site,
        }
    }
}
