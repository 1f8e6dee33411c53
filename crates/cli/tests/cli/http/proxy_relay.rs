//! What the proxy leaves as it is, and what it does not let through.

use std::fs;
use std::io::Write;

use drift_guard_core::{Fate, Seq};
use flate2::write::GzEncoder;
use serde_json::json;

use super::proxy_mail::{Scene, main};
use super::server::{Server, Wire, token};
use super::upstream::{STREAM, Upstream, chunk, whole};
use crate::sandbox::{Sandbox, eventually};
use crate::stand_in::send;

const CHAT: &str = "/a/coder/chat/completions";
const OUTPUT: &str = "data: {\"choices\": [{\"delta\": {\"content\": \"hi\"}}]}\n\n";

fn start(flags: &[&str]) -> (Sandbox, Upstream, Server) {
    let (sandbox, upstream) = (Sandbox::new(), Upstream::new());
    let proxy =
        Server::start(&sandbox, &[&["proxy", "--upstream", &upstream.url()], flags].concat());
    (sandbox, upstream, proxy)
}

fn post(proxy: &Server, target: &str, headers: &str, body: &str) -> Wire {
    let length = body.len();
    proxy.open(&format!(
        "POST {target} HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
    ))
}

fn await_fate(sandbox: &Sandbox, fate: Fate) {
    eventually(fate.as_str(), || sandbox.mailbox("coder").fate(Seq(1)).unwrap() == Some(fate));
}

#[test]
fn all_that_is_not_mail_is_relayed_as_it_is() {
    let (sandbox, upstream, proxy) = start(&[]);
    let spaced =
        serde_json::to_string_pretty(&main(1)).unwrap().replacen('{', "{ \"seed\": 1e3,", 1);
    let headers = "authorization: Bearer sk-1\r\nx-odd: a\r\nx-odd: b\r\naccept-encoding: br\r\n";
    for (path, has_mail) in [
        ("/chat/completions?x=%2F", false),
        ("/odd//p%61th?key=k", true),
        ("/chat/completions", true),
    ] {
        has_mail.then(|| send(&sandbox, "coder", "hello"));
        let client = post(
            &proxy,
            &format!("/a/coder{path}"),
            &format!("{headers}x-drift-guard-token: t\r\n"),
            &spaced,
        );
        let (mut wire, head, mut body) = upstream.next();
        let mut wanted =
            vec![format!("POST /base{path} HTTP/1.1"), format!("host: {}", upstream.address())];
        wanted.extend(
            headers.lines().map(String::from).chain([format!("content-length: {}", body.len())]),
        );
        if path == "/chat/completions" {
            wanted[5] = "accept-encoding: identity".into();
            body = body.replace(
                r"\n[drift-guard site=tool_result_appendix]\n- from ci: hello\n- from ci: hello",
                "",
            );
        }
        let mut got: Vec<_> = head.trim().lines().collect();
        got.sort_unstable();
        wanted.sort_unstable();
        assert_eq!((got, &body), (wanted.iter().map(String::as_str).collect(), &spaced));

        wire.write(whole(
            "418 Odd Words",
            "x-request-id: 7\r\nset-cookie: a\r\nset-cookie: b\r\n",
            "<not json",
        ));
        let answer = client.rest();
        assert!(
            answer.starts_with("HTTP/1.1 418 Odd Words\r\n")
                && answer.ends_with("\r\n\r\n<not json"),
            "{answer}"
        );
        assert!(
            ["x-request-id: 7", "set-cookie: a", "set-cookie: b"]
                .iter()
                .all(|it| answer.contains(it))
        );
    }
}

#[test]
fn each_chunk_passes_as_it_comes_and_a_stop_waits_for_the_last() {
    let (sandbox, upstream, mut proxy) = start(&[]);
    send(&sandbox, "coder", "hello");
    let mut client = post(&proxy, CHAT, "", &main(1).to_string());
    let mut model = upstream.next().0;
    model.write(format!(
        "{STREAM}{}",
        chunk("data: {\"choices\": [{\"delta\": {\"role\": \"assistant\"}}]}\n\n")
    ));
    client.until("assistant");
    assert_eq!(sandbox.status("coder").in_flight, 1);
    proxy.terminate();
    model.write(chunk(OUTPUT));
    client.until("\"hi\"");
    await_fate(&sandbox, Fate::Delivered);
    model.write(chunk("data: [DONE]\n\n") + &chunk(""));
    assert!(client.rest().ends_with("data: [DONE]\n\n\r\n0\r\n\r\n"));
    assert_eq!(proxy.process.finish().code, Some(0));
}

#[test]
fn a_client_that_leaves_ends_the_upstream_request_and_its_mail_comes_again() {
    let (sandbox, upstream, proxy) = start(&[]);
    send(&sandbox, "coder", "hello");
    for (round, opening) in ["", STREAM, ""].into_iter().enumerate() {
        let mut client = post(&proxy, CHAT, "", &main(1).to_string());
        let (mut model, _, body) = upstream.next();
        assert_eq!((body.matches("hello").count(), body.contains("repeat")), (1, round > 0));
        model.write(opening);
        client.until(if opening.is_empty() { "" } else { "200" });
        drop(client);
        assert_eq!(model.rest(), "");
        await_fate(&sandbox, Fate::Pending);
    }
}

#[test]
fn a_request_that_cannot_be_read_goes_through_and_status_says_why() {
    let (sandbox, upstream, proxy) = start(&["--max-body", "1KiB"]);
    send(&sandbox, "coder", "hello");
    let (small, large) = (main(1).to_string(), main(20).to_string());
    let signed = "authorization: AWS4-HMAC-SHA256 Signature=00\r\n";
    let converse = r#"{"messages": [{"role": "user", "content": [{"text": "go"}]}]}"#;
    for (target, headers, body, why) in [
        ("/a/coder/model/m/converse", signed, converse, "its path is not one of"),
        ("/a/coder/v1beta/interactions", "", r#"{"input": "go"}"#, "its path is not one of"),
        ("/a/coder/api/chat", "", "{}", "its path is not one of"),
        (CHAT, "", "{\"messages\": [", "cannot read the input as JSON"),
        (CHAT, "", "{\"messages\": [{\"role\": \"poet\"}]}", "/messages/0"),
        (CHAT, "content-encoding: zstd\r\n", "squeezed", "it is compressed"),
        (CHAT, signed, &small, "it is signed for AWS"),
        (CHAT, "", &large, "--max-body of 1 KiB"),
    ] {
        let client = post(&proxy, target, headers, body);
        let (mut model, _, got) = upstream.next();
        model.write(whole("200 OK", "", "fine"));
        assert!(got == body && client.rest().ends_with("fine"));
        eventually(why, || sandbox.run(&["status"]).stderr.contains(why));
    }
    assert_eq!(sandbox.pending("coder"), ["hello"]);
}

#[test]
fn an_answer_in_gzip_is_read_and_a_page_with_status_200_is_no_answer() {
    let mut gzip = GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(br#"{"error": {"message": "overloaded"}}"#).unwrap();
    let (sandbox, upstream, proxy) = start(&[]);
    send(&sandbox, "coder", "hello");
    for (answer, fate) in [
        (whole("200 OK", "content-encoding: gzip\r\n", gzip.finish().unwrap()), Fate::Pending),
        (whole("200 OK", "", "<html>Sign in to the network</html>"), Fate::Pending),
        (whole("307 Temporary Redirect", "location: /elsewhere\r\n", ""), Fate::Pending),
        (whole("200 OK", "content-encoding: br\r\n", "squeezed"), Fate::Delivered),
    ] {
        let mut client = post(&proxy, CHAT, "", &main(1).to_string());
        let (mut model, _, body) = upstream.next();
        assert!(body.contains("hello"));
        model.write(answer);
        client.until("HTTP/1.1");
        await_fate(&sandbox, fate);
    }
}

#[test]
fn no_request_can_choose_the_upstream() {
    let (_sandbox, upstream, proxy) = start(&[]);
    let other = Upstream::new().address();
    for (target, path) in [
        (format!("http://{other}/a/coder/x"), "/base/x".into()),
        (format!("/a/coder//{other}/x"), format!("/base//{other}/x")),
        (format!("/a/coder@{other}/x"), "/base/x".into()),
        (format!("/a/coder?@{other}"), format!("/base?@{other}")),
    ] {
        let _client = post(&proxy, &target, &format!("x-forwarded-host: {other}\r\n"), "");
        let head = upstream.next().1;
        assert!(
            head.starts_with(&format!("POST {path} "))
                && head.contains(&format!("\nhost: {}", upstream.address())),
            "{head}"
        );
    }
    for path in ["/../x", "/%2e%2E/x", "/x%2f..%2f..", "/..%5cx", "/..;/x"] {
        assert!(
            post(&proxy, &format!("/a/coder{path}"), "", "").rest().starts_with("HTTP/1.1 400"),
            "{path}"
        );
    }
    let connect = format!("CONNECT {other} HTTP/1.1\r\nhost: {other}\r\n\r\n");
    assert!(proxy.open(&connect).until("HTTP/1.1").contains("404"));
    assert!(
        proxy
            .request("POST /v1/messages", &[], "{}")
            .is_error(404, "not_found")
            .contains("/a/NAME")
    );
    proxy
        .request("GET /a/coder/responses", &[("upgrade", "websocket")], "")
        .is_error(426, "no_websocket");
}

#[test]
fn an_upstream_that_is_down_costs_no_mail_and_no_key_is_kept() {
    let (sandbox, upstream, proxy) = start(&[]);
    send(&sandbox, "coder", "hello");
    drop(upstream);
    let keys = [("authorization", "Bearer sk-secret"), ("x-api-key", "sk-secret")];
    for path in ["/odd", "/chat/completions"] {
        let answer = proxy.request(
            &format!("POST /a/coder{path}?key=sk-secret"),
            &keys,
            main(1).to_string(),
        );
        assert!(answer.is_error(502, "upstream_failed").contains("refused"));
    }
    await_fate(&sandbox, Fate::Pending);
    assert!(proxy.log().contains("refused") && !proxy.log().contains("sk-secret"));
    assert_eq!(sandbox.shell("grep -rl sk-secret .").code, Some(1));
    assert!(!sandbox.read_mail("coder").contains("repeat"));
    let said = sandbox.run(&["proxy", "--upstream", "https://127.0.0.1/v1?key=sk-secret"]);
    assert!(!said.stderr.contains("sk-secret"));
    said.says(2, "has a query");
}

#[test]
fn a_web_page_cannot_use_it() {
    let scene = Scene::new(&[]);
    send(&scene.sandbox, "coder", "hello");
    for header in
        [("origin", "null"), ("sec-fetch-site", "same-origin"), ("host", "rebound.example:7412")]
    {
        scene
            .proxy
            .request(&format!("POST {CHAT}"), &[header], main(1).to_string())
            .is_error(403, "forbidden");
    }
    assert!(
        scene
            .chat(&[("host", "localhost:7412"), ("sec-fetch-mode", "cors")], main(1))
            .contains("hello")
    );
}

#[test]
fn beyond_loopback_it_needs_tokens_that_may_take() {
    let (sandbox, upstream) = (Sandbox::new(), Upstream::new());
    let reader = token(&sandbox, "reader --read '*'");
    sandbox
        .run(&["proxy", "--upstream", &upstream.url(), "--listen", "0.0.0.0:0"])
        .says(2, "needs tokens");

    let own = token(&sandbox, "coder --take coder");
    let proxy =
        Server::start(&sandbox, &["proxy", "--upstream", &upstream.url(), "--require-token"]);
    let with = |agent, token| {
        proxy.request(&format!("GET /a/{agent}/models"), &[("x-drift-guard-token", token)], "")
    };
    proxy
        .request("GET /a/coder/models", &[("authorization", &format!("Bearer {own}"))], "")
        .is_error(401, "unauthorized");
    with("coder", &reader).is_error(403, "forbidden");
    with("other", &own).is_error(403, "forbidden");
    let _client = post(&proxy, CHAT, &format!("x-drift-guard-token: {own}\r\n"), "{}");
    assert!(!upstream.next().1.contains(&own));
    sandbox.run(&["token", "revoke", "coder"]).ok();
    with("coder", &own).is_error(401, "unauthorized");
}

/// `serve` is the upstream, so this has TLS on both of our sides.
#[test]
fn an_upstream_with_tls_is_checked_against_the_trusted_certificates() {
    let sandbox = Sandbox::new();
    for name in ["own", "other"] {
        let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
        fs::write(sandbox.path(&format!("{name}.pem")), made.cert.pem()).unwrap();
        fs::write(sandbox.path(&format!("{name}.key")), made.signing_key.serialize_pem()).unwrap();
    }
    sandbox
        .run(&["serve", "--tls-cert", "own.pem", "--tls-key", "other.key"])
        .says(2, "cannot use own.pem with");
    sandbox
        .run(&["serve", "--tls-cert", "own.key", "--tls-key", "own.key"])
        .says(2, "certificate from own.key");
    let upstream =
        Server::start(&sandbox, &["serve", "--tls-cert", "own.pem", "--tls-key", "own.key"]);
    let url = format!("https://{}", upstream.address.replace("127.0.0.1", "localhost"));
    let trusting = |file, tunnel: &str| {
        let mut command = sandbox.command(&["proxy", "--upstream", &url]);
        Server::of(command.env("SSL_CERT_FILE", file).env("HTTPS_PROXY", tunnel))
    };
    assert_eq!(
        trusting("own.pem", "").request("GET /a/x/healthz", &[], "").json(200),
        json!({"status": "ok"})
    );
    let distrust = trusting("other.pem", "").request("GET /a/x/healthz", &[], "");
    assert!(distrust.is_error(502, "upstream_failed").contains("certificate"));

    let tunnel = Upstream::new();
    let proxy = trusting("own.pem", &format!("http://{}", tunnel.address()));
    let _client = post(&proxy, "/a/x/healthz", "", "");
    assert!(tunnel.next().1.starts_with(&format!("CONNECT {} ", &url["https://".len()..])));
}

#[test]
fn of_requests_that_overlap_only_one_has_the_mail() {
    let (sandbox, upstream, proxy) = start(&[]);
    send(&sandbox, "coder", "hello");
    let open =
        [1, 2].map(|steps| (post(&proxy, CHAT, "", &main(steps).to_string()), upstream.next()));
    assert_eq!(open.each_ref().map(|(_, (_, _, body))| body.contains("hello")), [true, false]);
}
