//! Showing a location without its secrets.

const MASK: &str = "***";
const HARMLESS_OPTIONS: &[&str] = &[
    "sync",
    "timeout",
    "ca",
    "cert",
    "key",
    "schema",
    "host",
    "port",
    "dbname",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "channel_binding",
    "connect_timeout",
    "application_name",
];

/// A path or URL that is safe to print: credentials are replaced by `***`, also in a URL that is
/// malformed.
///
/// ```
/// # use drift_guard_system::redact;
/// let shown = redact("rediss://ci:hunter2@mail.example:6380/1");
/// assert_eq!(shown, "rediss://***@mail.example:6380/1");
/// ```
pub fn redact(location: &str) -> String {
    if is_keyword_list(location) {
        return MASK.to_owned();
    }
    let Some((scheme, rest)) = split_scheme(location) else { return location.to_owned() };
    let is_file = scheme.to_ascii_lowercase().starts_with("sqlite:");
    let (credentials, rest) = match rest.rsplit_once('@').filter(|_| !is_file) {
        // The `@` may be inside an option's value, so that what follows it is a secret too.
        Some((before, _)) if may_hold_options(before) => return format!("{scheme}{MASK}"),
        Some((_, rest)) => ("***@", rest),
        None => ("", rest),
    };
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    if !is_file && !place.split(',').all(has_plain_port) {
        return format!("{scheme}{MASK}");
    }
    let mut shown = format!("{scheme}{credentials}{place}");
    for (index, pair) in query.split('&').filter(|pair| !pair.is_empty()).enumerate() {
        let harmless =
            pair.split_once('=').is_some_and(|(name, _)| HARMLESS_OPTIONS.contains(&name));
        shown.push(if index == 0 { '?' } else { '&' });
        shown.push_str(if harmless { pair } else { MASK });
    }
    shown
}

/// Hides the password of `word`, if it is a URL that may have one.
pub fn mask_url(word: &str) -> String {
    if word.contains("://") && word.contains(['@', '?']) { redact(word) } else { word.into() }
}

/// Whether `text` is libpq's other way to name a database, as in `host=db password=secret`.
pub fn is_keyword_list(text: &str) -> bool {
    let keywords = ["host", "hostaddr", "port", "dbname", "user", "password", "sslmode"];
    text.split_once('=').is_some_and(|(first, rest)| {
        keywords.contains(&&*first.trim().to_ascii_lowercase())
            && rest.contains([' ', ';'])
            && rest.contains('=')
    })
}

/// The scheme with its punctuation, and the rest. `None` for a plain path.
fn split_scheme(location: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = location.split_once(':')?;
    if rest.starts_with("//") {
        return Some(location.split_at(scheme.len() + 3));
    }
    let is_path = scheme.contains(['/', '\\']) || rest.starts_with('\\');
    (rest.contains("://") || (!is_path && rest.contains(['@', '?']))).then_some(("", location))
}

/// Whether `text` has a query with a value in it, which may be a secret.
pub fn may_hold_options(text: &str) -> bool {
    text.split_once('?').is_some_and(|(_, query)| query.contains('='))
}

/// False for `user:password` with the host forgotten.
fn has_plain_port(address: &str) -> bool {
    let after_host = address.rsplit_once(']').map_or(address, |(_, rest)| rest);
    after_host.split_once(':').is_none_or(|(_, rest)| {
        rest.split_once('/').map_or(rest, |(port, _)| port).parse::<u16>().is_ok()
    })
}
