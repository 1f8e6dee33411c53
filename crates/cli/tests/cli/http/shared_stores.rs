//! Several instances on a store that has a server, and that server going away.

use drift_guard_testkit::{PostgresServer, RedisServer};
use serde_json::{Value, json};

use super::proxy_mail::{Scene, main};
use super::serve::{SEND, next_event};
use super::server::{Server, token};
use crate::sandbox::{Sandbox, eventually};

fn share(url: &str) {
    let sandbox = Sandbox::new();
    let [a, b] = [(); 2].map(|()| Server::start(&sandbox, &["serve", "--store", url]));
    let ci = token(&sandbox, &format!("ci --store '{url}'"));
    sandbox.run(&["token", "add", "ci", "--store", url]).says(2, "has a token already");
    let mut stream = b.get_slowly(&ci, "/v1/events", "");
    stream.until("id: ");
    let outcomes = [&a, &b]
        .map(|it| it.call(&ci, SEND, json!({"text": "hi", "id": 1})).json(200)["outcome"].take());
    assert_eq!(outcomes, ["queued", "duplicate"]);
    assert_eq!(next_event(&mut stream).1["seq"], 1);

    let scene = Scene::new(&["--store", url]);
    assert_eq!(
        [1, 2].map(|steps| scene.chat(&[], main(steps)).matches("- from ci: hi").count()),
        [1, 1]
    );
    assert_eq!(
        [(); 2].map(|()| next_event(&mut stream).1["fate"].take()),
        ["in_flight", "delivered"]
    );
    sandbox.run(&["token", "revoke", "ci", "--store", url]).ok();
    for server in [a, b] {
        server.call(&ci, SEND, json!({"text": "hi"})).is_error(401, "unauthorized");
    }
}

#[test]
fn on_redis() {
    share(&RedisServer::start(&[]).url());
}

#[test]
fn on_postgres() {
    share(&PostgresServer::start(&[]).url());
}

#[test]
fn while_the_store_is_down_senders_are_told_and_the_agent_goes_on() {
    let (sandbox, mut redis) =
        (Sandbox::new(), RedisServer::start(&["appendonly yes", "appendfsync always"]));
    let url = redis.url();
    let ci = token(&sandbox, &format!("ci --take '*' --store '{url}'"));
    let server = Server::start(&sandbox, &["serve", "--store", &url]);
    let scene = Scene::new(&["--store", &url, "--require-token"]);
    let chat = |steps| scene.chat(&[("x-drift-guard-token", &ci)], main(steps));
    server.call(&ci, SEND, json!({"text": "old"})).json(200);
    chat(1);
    eventually("it is read", || {
        server.call(&ci, "GET /v1/agents/coder", Value::Null).json(200)["delivered"] == 1
    });
    server.call(&ci, SEND, json!({"text": "new"})).json(200);

    redis.kill();
    server.request("GET /healthz", &[], "").is_error(503, "store_down");
    assert!(
        !server
            .call(&ci, SEND, json!({"text": "hi"}))
            .is_error(503, "store_down")
            .contains("redis")
    );
    assert!(server.call(&ci, "GET /metrics", Value::Null).text.contains("drift_guard_store_up 0"));
    let request = chat(2);
    assert!(request.contains("ci: old") && !request.contains("ci: new"));

    redis.restart();
    server.request("GET /healthz", &[], "").json(200);
    assert!(chat(3).contains("ci: new"));
}
