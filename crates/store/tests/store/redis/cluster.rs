//! Three real nodes.

use std::time::Duration;

use drift_guard_core::{Fate, Position, Registry, Seq};
use drift_guard_testkit::{RedisServer, SPARE_PORT};

use crate::every_store::ODD_NAMES;
use crate::place::{Place, builder, eventually, mailbox, note, pending_texts};
use crate::relay::{Fault, Relay};
use crate::service;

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

#[test]
fn a_cluster_carries_a_service() {
    let nodes = cluster();
    // A plain URL, which learns of the cluster from its first write.
    let place = Place { url: nodes[0].url(), ..Place::sqlite() };
    for check in [
        service::a_follower_of_busy_senders_skips_no_event,
        service::each_mailbox_goes_to_one_worker,
        service::names_come_in_pages_in_byte_order,
        service::labels_come_in_pages_and_go_with_their_mailbox,
    ] {
        nodes.iter().for_each(|node| node.run::<()>("FLUSHALL"));
        check(&place);
    }
}

/// The feed is on another node than the mailbox, so a writer can fail between the two.
#[test]
fn a_change_that_its_writer_could_not_publish_is_published_once_and_in_order() {
    let nodes = cluster();
    let relays = nodes.each_ref().map(|node| Relay::to(node.port));
    for (node, relay) in nodes.iter().zip(&relays) {
        node.run::<()>(&format!("CONFIG SET cluster-announce-port {}", relay.port));
    }
    let knows_them = |node: &RedisServer| {
        let known: String = node.run("CLUSTER NODES");
        relays.iter().all(|relay| known.contains(&format!(":{}@", relay.port)))
    };
    eventually(|| nodes.iter().all(knows_them).then_some(()));
    let slot: usize = nodes[0].run("CLUSTER KEYSLOT drift-guard:{%}:feed");
    let feed = [5460, 10922, 16383].iter().position(|last| slot <= *last).unwrap();
    let url = relays[feed].url(&nodes[feed].url()).replace("redis:", "redis+cluster:");
    let send_unpublished = |text| {
        // The call, and its repeat.
        for _ in 0..2 {
            relays[feed]
                .spoil("\r\npublish\r\n", Fault { loses_reply: false, meanwhile: Box::new(|| ()) });
        }
        mailbox(&url).send(note(text)).unwrap();
    };
    send_unpublished("by the next writer");
    mailbox(&url).send(note("by itself")).unwrap();
    send_unpublished("by a reader");

    let boxes = Registry::with_builder(builder(&url), 9).unwrap();
    let mut events = boxes.events(Some(Position::START)).unwrap();
    for seq in 1..=3 {
        let event = events.next(Some(Duration::from_secs(120))).unwrap().unwrap();
        assert_eq!((event.seq, event.fate), (Seq(seq), Fate::Pending));
    }
    assert_eq!(events.next(Some(Duration::ZERO)).unwrap(), None);
}
