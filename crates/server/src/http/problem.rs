//! Errors, as a status and JSON.

use std::fmt::Display;

use axum::Json;
use axum::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use drift_guard_core::{Error as CoreError, Refusal, StoreErrorKind};
use drift_guard_host::Error as HostError;
use serde::Serialize;
use serde_json::{Value, json};

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

macro_rules! codes {
    ($($name:ident = $status:literal,)+) => {
        /// What went wrong, for a program. These words are part of the API.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
        #[serde(rename_all = "snake_case")]
        pub(crate) enum Code { $($name,)+ }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$name,)+];

            pub fn status(self) -> u16 {
                match self { $(Self::$name => $status,)+ }
            }
        }
    };
}

codes! {
    Invalid = 400,
    Unauthorized = 401,
    Forbidden = 403,
    NotFound = 404,
    MethodNotAllowed = 405,
    TooSlow = 408,
    MailboxFull = 409,
    TooLate = 409,
    MailboxClosed = 410,
    Unread = 410,
    BodyTooLarge = 413,
    MessageTooLarge = 413,
    NoWebsocket = 426,
    RateLimited = 429,
    TooManyRequests = 429,
    TooManyConnections = 429,
    MailboxDamaged = 500,
    Internal = 500,
    UpstreamFailed = 502,
    StoreDown = 503,
    StoreBusy = 503,
    MaybeSaved = 503,
    StoreFailed = 503,
}

#[derive(Clone, Debug)]
pub(crate) struct Problem {
    code: Code,
    message: String,
    /// What only the server's own user may read, such as where the store is.
    pub cause: Option<String>,
}

impl Problem {
    pub fn new(code: Code, message: impl Display) -> Self {
        Self { code, message: message.to_string(), cause: None }
    }

    /// The shape of the model APIs' own errors, so that their clients show the message.
    pub fn body(&self) -> Value {
        json!({"error": {"code": self.code, "message": self.message}})
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.code.status()).unwrap_or_default();
        let mut response = (status, Json(self.body())).into_response();
        let header = match status.as_u16() {
            401 => Some((WWW_AUTHENTICATE, "Bearer")),
            429 | 503 => Some((RETRY_AFTER, "1")),
            _ => None,
        };
        response
            .headers_mut()
            .extend(header.map(|(name, it)| (name, HeaderValue::from_static(it))));
        response.extensions_mut().insert(self);
        response
    }
}

impl From<CoreError> for Problem {
    fn from(error: CoreError) -> Self {
        let code = match &error {
            CoreError::Invalid { .. } => Code::Invalid,
            CoreError::Refused(refusal) if let Some(cause) = refusal.text_too_long() => {
                let advice = format!("send a long text as an attachment: {cause}");
                return Self::new(Code::MessageTooLarge, advice);
            }
            CoreError::Refused(Refusal::TooLarge { .. }) => Code::MessageTooLarge,
            CoreError::Refused(Refusal::Closed) => Code::MailboxClosed,
            CoreError::Refused(_) => Code::MailboxFull,
            CoreError::Store(cause) => {
                return Self { cause: Some(error.to_string()), ..of_store(cause.kind()) };
            }
            _ => Code::Internal,
        };
        Self::new(code, error)
    }
}

fn of_store(kind: StoreErrorKind) -> Problem {
    let (code, message) = match kind {
        StoreErrorKind::Down => {
            (Code::StoreDown, "the store is down; nothing was changed (try again)")
        }
        StoreErrorKind::Busy => {
            (Code::StoreBusy, "the store is busy; nothing was changed (try again)")
        }
        StoreErrorKind::MaybeSaved => (
            Code::MaybeSaved,
            "the change may or may not have been saved (a message with an id is safe to send again)",
        ),
        StoreErrorKind::Damaged => (
            Code::MailboxDamaged,
            "the mailbox is damaged (the server's owner can run `drift-guard status NAME --remove`)",
        ),
        _ => (Code::StoreFailed, "the store failed (the server's log has the cause)"),
    };
    Problem::new(code, message)
}

impl From<HostError> for Problem {
    fn from(error: HostError) -> Self {
        match error {
            HostError::Mailbox(error) => error.into(),
            HostError::Invalid(problem) => Self::new(Code::Invalid, problem),
            HostError::Io(cause) => Self { cause: Some(cause), ..of_store(StoreErrorKind::Other) },
        }
    }
}

/// Runs calls to the store, or a long computation, off the threads that serve connections.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|_| Err(Problem::new(Code::Internal, "the server failed at this request")))
}
