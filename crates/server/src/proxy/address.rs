//! The agent and the upstream's path in a request's target.

use axum::http::Uri;
use percent_encoding::percent_decode_str;

use crate::http::{Code, Problem, Result};

pub(super) struct Address {
    pub agent: String,
    /// The rest of the path and the query, as the client wrote them. The query may hold a key.
    pub rest: String,
    /// The rest of the path, decoded.
    pub path: String,
}

impl Address {
    /// Any host in the target is ignored.
    pub fn of(target: &Uri) -> Result<Self> {
        let named = target.path().strip_prefix("/a/").ok_or_else(|| {
            let problem = "drift-guard's proxy serves only /a/NAME/... (put /a/ and the agent's name \
                           at the start of the base URL's path)";
            Problem::new(Code::NotFound, problem)
        })?;
        let (agent, rest) = named.split_at(named.find('/').unwrap_or(named.len()));
        let agent = percent_decode_str(agent).decode_utf8();
        let agent =
            agent.map_err(|_| Problem::new(Code::Invalid, "the agent's name is not UTF-8"))?;
        let path = percent_decode_str(rest).decode_utf8_lossy().into_owned();
        // A server would resolve these, and so leave the upstream's own path. Some end a segment at `;`.
        if path.split(['/', '\\', ';']).any(|segment| segment == "..") {
            return Err(Problem::new(
                Code::Invalid,
                "drift-guard's proxy relays no path with .. in it",
            ));
        }
        let rest = target.query().map_or(rest.into(), |query| format!("{rest}?{query}"));
        Ok(Self { agent: agent.into(), rest, path })
    }
}
