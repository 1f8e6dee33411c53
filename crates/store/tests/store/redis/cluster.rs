//! Three real nodes.

use drift_guard_testkit::{RedisServer, SPARE_PORT};

use crate::every_store::ODD_NAMES;
use crate::place::{builder, eventually, note, pending_texts};

fn cluster() -> [RedisServer; 3] {
    let bus = format!("cluster-port {SPARE_PORT}");
    let settings = ["cluster-enabled yes", &bus, "cluster-require-full-coverage no"];
    let nodes = [(); 3].map(|()| RedisServer::start(&settings));
    for (node, slots) in nodes.iter().zip(["0 5460", "5461 10922", "10923 16383"]) {
        node.run::<()>(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
        node.run::<()>(&format!(
            "CLUSTER MEET 127.0.0.1 {} {}",
            nodes[0].port, nodes[0].spare_port
        ));
    }
    let is_ready = |node: &RedisServer| {
        let info: String = node.run("CLUSTER INFO");
        info.contains("cluster_state:ok") && info.contains("cluster_slots_ok:16384")
    };
    eventually(|| nodes.iter().all(is_ready).then_some(()));
    nodes
}

#[test]
fn mailboxes_spread_over_a_cluster_and_follow_their_slots() {
    let mut nodes = cluster();
    let url = format!(
        "redis+cluster://127.0.0.1:{},127.0.0.1:{}?timeout=60s",
        nodes[0].port, nodes[1].port
    );
    let mailboxes = builder(&url);
    for name in ODD_NAMES {
        mailboxes.open(name).unwrap().send(note(name)).unwrap();
    }
    assert!(nodes.iter().all(|node| node.run::<usize>("DBSIZE") > 0));
    assert_eq!(drift_guard_store::open(&url).unwrap().names().unwrap(), ODD_NAMES);
    for name in ODD_NAMES {
        assert_eq!(pending_texts(&builder(&url).open(name).unwrap()), [name]);
    }

    // Slot 15495, of the tag "a", moves from the third node to the second.
    let (mailbox, [_, to, from]) = (mailboxes.open("a").unwrap(), &nodes);
    let [to_id, from_id] = [to, from].map(|node| node.run::<String>("CLUSTER MYID"));
    to.run::<()>(&format!("CLUSTER SETSLOT 15495 IMPORTING {from_id}"));
    from.run::<()>(&format!("CLUSTER SETSLOT 15495 MIGRATING {to_id}"));
    let keys = "drift-guard:{a}:records drift-guard:{a}:index";
    from.run::<()>(&format!("MIGRATE 127.0.0.1 {}  0 60000 KEYS {keys}", to.port));
    mailbox.send(note("during")).unwrap();
    for node in [to, from] {
        node.run::<()>(&format!("CLUSTER SETSLOT 15495 NODE {to_id}"));
    }
    mailbox.send(note("after")).unwrap();

    // The first host of the URL is not needed.
    nodes[0].kill();
    assert_eq!(pending_texts(&builder(&url).open("a").unwrap()), ["a", "during", "after"]);
}
