use std::time::Duration;

use drift_guard_core::*;
use serde_json::json;

#[test]
fn a_bad_message_is_named_and_changes_nothing() {
    let mailbox = Mailbox::default();
    let ok = || Message::new("a", "hi");
    for (message, error) in [
        (Message::new("a", " \n\t"), "invalid text: it is empty"),
        (Message::new("", "hi"), "invalid sender: it is empty"),
        (Message::new("x".repeat(300), "hi"), "invalid sender: it has 300 bytes; the limit is 256"),
        (ok().with_id(""), "invalid id: it is empty"),
        (ok().with_key(" "), "invalid key: it is empty"),
        (
            ok().with_ttl(Duration::ZERO),
            "invalid ttl: it is zero, so the message could never be read",
        ),
        (
            Message::new("a", "x".repeat(20 << 20)),
            "the message needs 20 MiB; the limit is 8 KiB (send a long text as an attachment)",
        ),
        (
            Message::new("a", "x".repeat(8100)),
            "the message needs 8215 bytes; the limit is 8 KiB (send a long text as an attachment)",
        ),
    ] {
        assert_eq!(mailbox.send(message).unwrap_err().to_string(), error);
    }
    assert_eq!(mailbox.pending().unwrap(), 0);
}

#[test]
fn a_zero_or_contradictory_limit_is_named() {
    for (settings, at_fault) in [
        (json!({"max_messages": 0}), "max_messages"),
        (json!({"max_bytes": 1}), "max_bytes"),
        (json!({"boundary_bytes": 50}), "boundary_bytes"),
        (json!({"history": 0}), "history"),
        (json!({"lease": 0}), "lease"),
        (json!({"lease": "-3s"}), "lease"),
        (json!({"lease": "NaN"}), "lease"),
        (json!({"max_messages": -1}), "max_messages"),
        (json!({"overflow": "block", "block_timeout": "0s"}), "block_timeout"),
        (json!({"leftover": "wake", "max_wakes": 0}), "max_wakes"),
    ] {
        let error = serde_json::from_value::<Policy>(settings).unwrap_err().to_string();
        assert!(error.starts_with(&format!("invalid {at_fault}: ")), "{error}");
    }
    let error = Mailbox::new(Policy::default().with_max_messages(0)).unwrap_err();
    assert!(matches!(error, Error::Invalid { field: "max_messages", .. }));
}

#[test]
fn a_misspelling_names_the_nearest_word() {
    let error = |name, value| Policy::default().set(name, value).unwrap_err().to_string();
    assert_eq!(
        error("max_mesages", "1"),
        r#"invalid setting: "max_mesages" is unknown; did you mean "max_messages"?"#
    );
    assert_eq!(
        error("overflow", "drop-old"),
        r#"invalid overflow: "drop-old" is unknown; did you mean "drop-oldest"?"#
    );
    assert_eq!(
        error("dedup", "\x1b"),
        r#"invalid dedup: "\u{1b}" is unknown; expected one of: off, id, content"#
    );
}

#[test]
fn every_setting_reads_as_people_write_it_and_survives_serde() {
    let policy: Policy = serde_json::from_value(json!({
        "Max-Messages": "1_000", "max_bytes": "1 MiB", "boundary_bytes": 4096, "overflow": "DROP_OLDEST",
        "dedup": false, "site": "pending-user", "leftover": "Wake", "tag": "on", "lease": "5M",
        "block_timeout": 1.5, "max_wakes": 9, "history": 7,
    }))
    .unwrap();
    let expected = Policy::default()
        .with_max_messages(1000)
        .with_max_bytes(1 << 20)
        .with_boundary_bytes(4096)
        .with_overflow(Overflow::DropOldest)
        .with_dedup(Dedup::Off)
        .with_site(Site::PendingUser)
        .with_leftover(Leftover::Wake)
        .with_tag(true)
        .with_lease(Duration::from_secs(300))
        .with_block_timeout(Duration::from_millis(1500))
        .with_max_wakes(9)
        .with_history(7);
    assert_eq!(policy, expected);
    assert_eq!(serde_json::from_value::<Policy>(json!(policy)).unwrap(), policy);
}

#[test]
fn the_largest_values_do_not_overflow() {
    let policy = Policy::default()
        .with_max_messages(usize::MAX)
        .with_max_bytes(usize::MAX)
        .with_boundary_bytes(usize::MAX)
        .with_history(usize::MAX)
        .with_lease(Duration::MAX);
    assert_eq!(serde_json::from_value::<Policy>(json!(policy)).unwrap(), policy);
    let mailbox = Mailbox::new(policy).unwrap();
    mailbox.send(Message::new("a", "hi").with_ttl(Duration::MAX)).unwrap();
    assert_eq!(mailbox.wait(Some(Duration::MAX)).unwrap(), Waited::Mail);
    assert_eq!(crate::deliver(&mailbox), ["hi"]);
}

#[test]
fn a_message_has_one_flat_serialised_form() {
    let message = Message::new("ci", "41%").with_kind(Kind::System).with_id("7").with_key("build");
    let message = message.with_urgent(true).with_ttl(Duration::from_secs(90));
    let written = json!({"text": "41%", "sender": "ci", "kind": "system", "id": "7", "key": "build", "urgent": true, "ttl": "1m 30s"});
    assert_eq!(json!(message), written);
    let typed = json!({"text": "41%", "sender": "ci", "kind": "System", "id": 7, "key": "build", "urgent": true, "ttl": 90});
    assert_eq!(serde_json::from_value::<Message>(typed).unwrap(), message);
    assert!(
        serde_json::from_value::<Message>(json!({"text": "a", "sender": "b", "urgnet": true}))
            .is_err()
    );
}

#[test]
fn bad_names_and_receipts_are_errors() {
    for name in ["", " ", "a\nb", "redis://:sekret@127.0.0.1:1", &"x".repeat(257)] {
        assert!(matches!(
            Mailbox::builder().open(name),
            Err(Error::Invalid { field: "mailbox name", .. })
        ));
    }
    for receipt in ["", "dg1", "dg1.1.2.3", "dg1.1.2.3.2", "dg2.1.2.3.0", "dg1.1.2.3.0.z"] {
        assert!(matches!(receipt.parse::<Receipt>(), Err(Error::Invalid { field: "receipt", .. })));
    }
    // Receipts are stored in users' transcripts, so this form has to keep reading.
    assert_eq!("dg1.ab.2.0.1.9.a".parse::<Receipt>().unwrap().to_string(), "dg1.ab.2.0.1.9.a");
}
