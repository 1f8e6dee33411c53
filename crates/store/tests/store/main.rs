//! The stores, tested through the mailbox.

#[test]
fn mail_crosses_between_two_openings_of_a_file() {
    use drift_guard_core::{Mailbox, Message};
    let directory = tempfile::tempdir().unwrap();
    let open = || {
        let store = drift_guard_store::open(directory.path().join("a/mail.db")).unwrap();
        Mailbox::builder().store(store).open("coder").unwrap()
    };
    let (sender, taker) = (open(), open());
    for n in 0..200 {
        sender.send(Message::new(format!("s{}", n % 3), "hello").with_id(n.to_string())).unwrap();
    }
    drop(taker.take().unwrap());
    assert_eq!(taker.take().unwrap().unwrap().commit().unwrap().delivered, 200);
    assert_eq!(sender.status().unwrap().counters.delivered, 200);
}
