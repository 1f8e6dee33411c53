//! Each command that waits lives through a restart of its server.

use drift_guard_core::{Mailbox, Message};
use drift_guard_testkit::RedisServer;
use serde_json::json;

use crate::mcp::Server;
use crate::sandbox::{Sandbox, eventually};

#[test]
fn waits_live_through_a_restart_and_write_nothing() {
    let mut redis = RedisServer::start(&["appendonly yes", "appendfsync always"]);
    let (sandbox, url) = (Sandbox::new(), redis.url());
    let store = drift_guard_store::open(&url).unwrap();
    let open = |name| Mailbox::builder().store(store.clone()).open(name).unwrap();
    sandbox.write("lines", "{\"text\": \"one\"}\n{\"text\": \"two\"}\n");

    let waiter = sandbox.start(&["wait", "a", "--store", &url]);
    let sender = sandbox.start(&["send", "b", "--jsonl", "lines", "--wait", "--store", &url]);
    let mut server = Server::start(&sandbox, &["--agent", "c", "--store", &url]);
    server.begin("wait_for_reply", json!({"timeout_seconds": 600}));
    let is_read = |name| open(name).status().unwrap().last_read.is_some();
    let listeners = || redis.run::<String>("CLIENT LIST").matches("cmd=xread").count();
    eventually("all three wait", || is_read("a") && is_read("c") && listeners() == 3);
    sandbox.run(&["status", "a", "--remove", "--store", &url]).ok();

    redis.restart();
    eventually("all three listen again", || {
        redis.run::<String>("CLIENT LIST").matches("cmd=xread").count() == 3
    });
    assert_eq!(store.names().unwrap(), ["b", "c"]);
    for name in ["a", "c"] {
        open(name).send(Message::new("ci", "hello")).unwrap();
    }
    open("b").take().unwrap().unwrap().commit().unwrap();
    waiter.finish().ok();
    assert!(sender.finish().ok().ends_with("delivered\n"));
    assert!(server.result().ends_with("hello"));
}
