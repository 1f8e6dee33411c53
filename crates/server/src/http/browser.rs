//! Keeping web pages out. Any page can make its visitor's browser send a request to loopback.

use std::net::IpAddr;

use axum::http::HeaderMap;
use axum::http::header::{HOST, ORIGIN};
use axum::http::uri::Authority;

use super::problem::{Code, Problem, Result};

/// A page cannot remove these headers, and other clients do not send them.
pub(crate) fn refuse_pages(headers: &HeaderMap) -> Result<()> {
    // With `none`, the person typed the address.
    let is_from_a_page = headers.contains_key(ORIGIN)
        || headers.get("sec-fetch-site").is_some_and(|site| site != "none");
    if is_from_a_page {
        let problem = "drift-guard takes no request from a web page, and this one has the Origin or \
                       Sec-Fetch-Site header of one";
        return Err(Problem::new(Code::Forbidden, problem));
    }
    Ok(())
}

/// For a server with no token. A page whose own name has been pointed at loopback is of the same
/// origin, and shows only by that name.
pub(crate) fn refuse_other_hosts(headers: &HeaderMap) -> Result<()> {
    let is_loopback = |host: &str| {
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
    };
    let host = headers.get(HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
    if host.is_some_and(|it| is_loopback(it.host())) {
        return Ok(());
    }
    let problem = "without tokens, drift-guard's proxy answers only to localhost or a loopback \
                   address (for another name, start it with --require-token)";
    Err(Problem::new(Code::Forbidden, problem))
}
