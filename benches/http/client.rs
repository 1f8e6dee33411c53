//! The HTTP client of every part.

use std::io::Read;
use std::time::Duration;

use ureq::{Agent, BodyReader};

/// It keeps its connections, as an agent's client does.
pub fn client() -> Agent {
    let config = Agent::config_builder().proxy(None).http_status_as_error(false);
    config.timeout_global(Some(Duration::from_secs(120))).build().into()
}

/// Returns at the first byte of the answer's body, with the rest to read.
pub fn ask_model(
    client: &Agent,
    base_url: &str,
    headers: &[(&str, &str)],
    request: &str,
) -> BodyReader<'static> {
    let post = client.post(format!("{base_url}/chat/completions"));
    let post = post.content_type("application/json").header("authorization", "Bearer unused");
    let post = headers.iter().fold(post, |post, (name, value)| post.header(*name, *value));
    let (head, mut body) = post.send(request).expect("the server answers").into_parts();
    assert_eq!(head.status, 200, "{base_url}: {:?}", body.read_to_string());
    let mut body = body.into_reader();
    body.read_exact(&mut [0]).expect("the answer has a body");
    body
}
