//! Which proxy the environment names for an endpoint.
//!
//! ureq's own choice ignores the URL's scheme, and goes round a proxy that it cannot use.

use hyper_util::client::proxy::matcher::Matcher;
use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

use super::Endpoint;
use crate::{Error, Result};

/// `variable` reads the environment.
pub(super) fn choose(
    endpoint: &Endpoint,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>> {
    let find = |name: &str| {
        [name.to_uppercase(), name.to_owned()].into_iter().find_map(|name| {
            let value = variable(&name).filter(|value| !value.trim().is_empty())?;
            Some((name, value))
        })
    };
    let named = find(&format!("{}_proxy", endpoint.url.scheme())).or_else(|| find("all_proxy"));
    let Some((name, value)) = named else { return Ok(None) };
    if endpoint.is_local() || find("no_proxy").is_some_and(|(_, list)| is_listed(endpoint, &list)) {
        return Ok(None);
    }
    match Proxy::new(value.trim()) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(Some(proxy))
        }
        // The value is not quoted: it may hold a password.
        _ => Err(Error::input(format!(
            "{name} is not an http:// or https:// URL, the only kinds of proxy that eval can go \
             through (change it, or list the model's host in NO_PROXY)"
        ))),
    }
}

/// Reads the list as `drift-guard proxy` does, with subdomains and ranges of addresses.
fn is_listed(endpoint: &Endpoint, no_proxy: &str) -> bool {
    let matcher = Matcher::builder().all("http://proxy").no(no_proxy).build();
    no_proxy.trim() == "*"
        || endpoint.address().parse::<Uri>().is_ok_and(|uri| matcher.intercept(&uri).is_none())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_proxy_is_chosen_by_the_url_s_scheme_and_host() {
        let (plain, secure) = ("http://gpu.example/v1", "https://gpu.example/v1");
        for (url, variables, expected) in [
            (plain, "HTTPS_PROXY=http://a", None),
            (secure, "HTTP_PROXY=http://a", None),
            (plain, "ALL_PROXY=socks5://a http_proxy=b:8080", Some("b")),
            (secure, "HTTPS_PROXY= all_proxy=https://a", Some("a")),
            (secure, "ALL_PROXY=socks5://a NO_PROXY=other,example", None),
            (secure, "HTTPS_PROXY=http://a NO_PROXY=ample", Some("a")),
            ("http://10.1.2.3/v1", "HTTP_PROXY=http://a no_proxy=10.0.0.0/8", None),
            ("http://10.1.2.3/v1", "HTTP_PROXY=http://a no_proxy=*", None),
            ("http://localhost/v1", "ALL_PROXY=socks5://a", None),
        ] {
            let endpoint = Endpoint::new(url, "test", Duration::from_secs(1), 0).unwrap();
            let variable = |name: &str| {
                let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
                pairs.find(|pair| pair.0 == name).map(|pair| pair.1.to_owned())
            };
            let proxy = choose(&endpoint, variable).unwrap();
            assert_eq!(proxy.as_ref().map(Proxy::host), expected, "{url} with {variables}");
        }
    }
}
