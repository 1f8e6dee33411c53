//! Which of an agent's requests may take new mail.
//!
//! Titles, summaries, suggestions and subagents come to the same URL as the main conversation, and
//! mail that one of them took would never reach the working model. So when in doubt, the mail waits.

use std::time::Duration;

use drift_guard_core::Timestamp;
use serde::{Deserialize, Serialize};

use super::headers::Declared;
use super::outline::{Ending, Outline};

/// A run that has made no request for this long has ended, whatever its last answer was.
const ABANDONED: Duration = Duration::from_secs(3600);

/// Which requests take mail, of those whose client does not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MailIn {
    /// Those with the main conversation's tools that end with their results.
    #[default]
    Results,
    /// Also those with its tools that end with a prompt.
    Prompts,
    /// For an agent without tool calls: those with its system prompt, after its first turn.
    Text,
    /// All.
    All,
}

/// What a request is to its agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is the main conversation's, and takes mail.
    Main,
    /// It has the main conversation's tools and ends with a prompt: the user's, or one for a summary.
    Prompt,
    /// Anything else.
    Side(PassOver),
}

/// Why a request gets no new mail.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each has its text")]
pub enum PassOver {
    #[error("its client says that it is not the main conversation's")]
    Declared,
    #[error("it is a subagent's")]
    Subagent,
    #[error(
        "it offers no tools, as one for a title does (if it is the agent's own, start the proxy with \
         --mail-in all, or with --mail-in text if the agent also asks for summaries)"
    )]
    NoTools,
    #[error(
        "it ends with a prompt, as one for a summary does; the mail goes with the next tool results \
         (to send it with prompts too, start the proxy with --mail-in prompts)"
    )]
    EndsWithPrompt,
    #[error(
        "it has other tools than the main conversation, as a subagent does (if this agent has no \
         subagents, start the proxy with --mail-in all)"
    )]
    OtherTools,
    #[error(
        "it has another system prompt than the agent's first request, as one for a summary does (if the \
         agent's own changes, start the proxy with --mail-in all)"
    )]
    OtherSystemPrompt,
    #[error("the model has had no turn in it yet; the mail goes with the next")]
    FirstTurn,
    #[error("it ends with the model's own turn, or in the middle of a tool batch")]
    NoBoundary,
    #[error("its path is not one of OpenAI Chat, OpenAI Responses, Anthropic Messages or Gemini")]
    UnknownPath,
    #[error("it cannot be read: {0}")]
    Unreadable(String),
}

impl Role {
    /// Why it gets no new mail, if it does not.
    pub fn passed_over(&self) -> Option<PassOver> {
        match self {
            Self::Main => None,
            Self::Prompt => Some(PassOver::EndsWithPrompt),
            Self::Side(why) => Some(why.clone()),
        }
    }
}

/// What is known of an agent's main conversation. Its serialised form is stored data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MainConversation {
    tools: Option<u64>,
    system_prompt: Option<u64>,
    landmark: Option<u64>,
    /// Whether its model is answering, or waits for results.
    is_running: bool,
    seen_at: Option<Timestamp>,
}

impl MainConversation {
    /// Decides what a request is, and learns from it.
    pub fn meet(
        &mut self,
        declared: &Declared,
        request: &Outline<'_>,
        mail_in: MailIn,
        now: Timestamp,
    ) -> Role {
        let is_abandoned = self.seen_at.is_none_or(|at| now.since(at) > ABANDONED);
        self.is_running &= !is_abandoned;
        let role = match declared.is_main {
            Some(false) => Role::Side(PassOver::Declared),
            _ if declared.is_subagents => Role::Side(PassOver::Subagent),
            _ if request.ending == Ending::NoBoundary => Role::Side(PassOver::NoBoundary),
            Some(true) => Role::Main,
            None => match mail_in {
                MailIn::All => Role::Main,
                MailIn::Text => self.by_system_prompt(request, is_abandoned, now),
                MailIn::Results | MailIn::Prompts => self.by_tools(request, mail_in),
            },
        };
        if role == Role::Main {
            (self.tools, self.is_running) = (request.tools, true);
        }
        if !matches!(role, Role::Side(_)) {
            (self.landmark, self.seen_at) = (request.landmark(), Some(now));
        }
        role
    }

    fn by_tools(&mut self, request: &Outline<'_>, mail_in: MailIn) -> Role {
        let Some(tools) = request.tools else { return Role::Side(PassOver::NoTools) };
        // Tools change, as when an MCP server comes up. A subagent runs only within its parent's run.
        let may_take_over = |it: &Self| {
            !it.is_running || it.landmark.is_some_and(|landmark| request.contains(landmark))
        };
        match (*self.tools.get_or_insert(tools) == tools, request.ending) {
            (true, Ending::Prompt) if mail_in == MailIn::Results => Role::Prompt,
            (true, _) => Role::Main,
            (false, Ending::Results) if may_take_over(self) => Role::Main,
            (false, _) => Role::Side(PassOver::OtherTools),
        }
    }

    fn by_system_prompt(
        &mut self,
        request: &Outline<'_>,
        is_abandoned: bool,
        now: Timestamp,
    ) -> Role {
        let (own, has_turn) = (request.system_prompt(), request.has_model_turn());
        if own.is_some() && (self.system_prompt.is_none() || (is_abandoned && has_turn)) {
            (self.system_prompt, self.seen_at) = (own, Some(now));
        }
        match (own == self.system_prompt, has_turn) {
            (false, _) => Role::Side(PassOver::OtherSystemPrompt),
            (true, false) => Role::Side(PassOver::FirstTurn),
            (true, true) => Role::Main,
        }
    }

    /// Whether a run is under way.
    pub fn is_running(&self) -> bool {
        self.is_running
    }

    /// Says that the main conversation waits for results, or that it has its answer.
    pub fn set_running(&mut self, is_running: bool) {
        self.is_running = is_running;
    }

    /// Whether a proxy that started from `saved` would choose otherwise than this one.
    pub fn differs_from(&self, saved: &Self) -> bool {
        let facts = |it: &Self| (it.tools, it.system_prompt, it.is_running, it.landmark.is_some());
        let times = self.seen_at.zip(saved.seen_at);
        facts(self) != facts(saved)
            || times.is_some_and(|(now, then)| now.since(then) > ABANDONED / 10)
    }
}
