//! Why a request got no answer.

/// What providers say, in lower case, of a 400, 413 or 422 that no message is to blame for.
const NOT_THE_MAILS_FAULT: &[&str] = &[
    // A full context.
    "context_length_exceeded",
    "context length",
    "context limit",
    "context size",
    "context window",
    "exceeds the maximum number of tokens",
    "input is too long",
    "input length",
    "max_new_tokens",
    "maximum prompt length",
    "prompt is too long",
    "reduce the length",
    "token limit",
    "too many tokens",
    // A rate limit.
    "rate limit",
    "rate_limit",
    "tokens per minute",
    // A bad key or an empty account.
    "api key not valid",
    "api_key_invalid",
    "credit balance is too low",
];

/// Why a request got no answer. Its mail is pending again in every case.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// No model read it: it was never sent, or met an outage, a rate limit, a bad key or a full
    /// context. This never counts against a message.
    Unread,
    /// A model may have read it: it was cancelled, timed out or was cut off. When the mail comes
    /// again, its block says that it may be a repeat.
    InDoubt,
    /// The provider refused what it held, with this reason. The mailbox counts that, to find a
    /// message that is at fault.
    Refused(String),
    /// One of the runtime's own guards stopped it, with this reason. That counts as a refusal, but
    /// the mail is never tried at another site, where the guard might not look.
    Guarded(String),
}

impl Failure {
    /// The meaning of an HTTP error, given its status and its body or message.
    ///
    /// ```
    /// use drift_guard_adapters::Failure;
    ///
    /// assert_eq!(Failure::of_status(429, "slow down"), Failure::Unread);
    /// assert_eq!(Failure::of_status(400, "prompt is too long"), Failure::Unread);
    /// assert_eq!(Failure::of_status(400, "filtered"), Failure::Refused("400: filtered".into()));
    /// ```
    pub fn of_status(status: u16, body: &str) -> Self {
        let is_blameless = || {
            let body = body.to_lowercase();
            NOT_THE_MAILS_FAULT.iter().any(|phrase| body.contains(phrase))
        };
        match status {
            400 | 413 | 422 if !is_blameless() => {
                Self::Refused(format!("{status}: {}", body.trim()))
            }
            400.. => Self::Unread,
            _ => Self::InDoubt,
        }
    }
}
