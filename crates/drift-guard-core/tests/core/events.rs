use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use drift_guard_core::*;

use crate::{deliver, with_clock};

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn every_fate_is_an_event_without_the_text() {
    // With one subscriber alone, tracing caches for all threads what another test's thread found.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::default());
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_writer(move || writer.clone());
    tracing::subscriber::with_default(subscriber.finish(), || {
        let (mailbox, clock) =
            with_clock(Policy::default().with_max_messages(1).with_overflow(Overflow::DropOldest));
        let secret = || Message::new("a", "hunter2");
        for message in [
            secret().with_key("k"),
            secret().with_key("k"),
            secret().with_id("1"),
            secret().with_id("1"),
        ] {
            mailbox.send(message).unwrap();
        }
        deliver(&mailbox);
        mailbox.send(secret().with_ttl(Duration::from_secs(1))).unwrap();
        clock.advance(Duration::from_secs(1));
        mailbox.send(secret()).unwrap();
        mailbox.close().unwrap();
        mailbox.send(secret()).unwrap_err();
    });
    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let fates: Vec<_> =
        log.lines().map(|line| line.split("fate=").nth(1).unwrap().trim_matches('"')).collect();
    assert_eq!(
        fates.join(" "),
        "pending pending superseded pending evicted duplicate in_flight delivered pending expired pending returned refused"
    );
    assert!(!log.contains("hunter2"));
}
