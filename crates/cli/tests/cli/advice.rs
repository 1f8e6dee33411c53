//! The command that an entry advises, where a library has taken the mail.

use drift_guard_core::store::Reach;
use drift_guard_core::{Attachment, Mailbox, Message};
use drift_guard_testkit::PNG;

use crate::sandbox::Sandbox;
use crate::stand_in::between;

fn entry_for_an_image(mailbox: &Mailbox) -> String {
    let image = Attachment::new("a.png", PNG).unwrap();
    mailbox.send(Message::new("ci", "see").with_attachment(image)).unwrap();
    mailbox.take().unwrap().unwrap().blocks().remove(0).text
}

fn at(sandbox: &Sandbox, file: &str) -> Mailbox {
    let store = drift_guard_store::open(sandbox.store().with_file_name(file)).unwrap();
    Mailbox::builder().store(store).open("api").unwrap()
}

#[test]
fn it_names_the_librarys_store() {
    let sandbox = Sandbox::new();
    let entry = entry_for_an_image(&at(&sandbox, "ana's chat.db"));
    let saved = sandbox.shell(between(&entry, "or run: ", "]")).ok();
    assert!(saved.contains("a.png"), "{saved}");
}

#[test]
fn there_is_none_where_none_would_work() {
    let sandbox = Sandbox::new();
    for mailbox in [Mailbox::default(), at(&sandbox, "a\nb.db"), at(&sandbox, "[drift-guard.db")] {
        let entry = entry_for_an_image(&mailbox);
        assert!(entry.ends_with("if you cannot see it, use the show tool with seq 1]"), "{entry}");
    }
}

#[test]
fn it_names_no_store_that_has_a_password() {
    // Opening a store makes no connection.
    let reach = |location| drift_guard_store::open(location).unwrap().reach();
    for secret in [
        "redis://:hunter2@127.0.0.1:1",
        "postgres://ci:hunter2@127.0.0.1:1/mail",
        "postgres://127.0.0.1:1/mail?password=hunter2",
    ] {
        assert_eq!(reach(secret), Reach::Nowhere);
    }
    assert_eq!(reach("redis://127.0.0.1:1"), Reach::Flag("--store=redis://127.0.0.1:1".into()));
}
