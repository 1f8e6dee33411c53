use std::thread;
use std::time::Duration;

use drift_guard_core::*;

use crate::{deliver, send, with_clock};

fn unread(events: &mut Events) -> Vec<Event> {
    std::iter::from_fn(|| events.next(Some(Duration::ZERO)).unwrap()).collect()
}

fn fates(events: &[Event]) -> Vec<(u64, Fate)> {
    events.iter().map(|event| (event.seq.0, event.fate)).collect()
}

#[test]
fn each_change_of_fate_is_an_event() {
    let (mailbox, clock) = with_clock(Policy::default());
    send(&mailbox, "a", "before the subscription");
    let mut events = mailbox.events(None).unwrap();
    drop(mailbox.take().unwrap());
    deliver(&mailbox);
    let brief = Message::new("ana", "brief").with_kind(Kind::User).with_ttl(Duration::from_secs(1));
    mailbox.send(brief).unwrap();
    clock.advance(Duration::from_secs(2));

    let seen = unread(&mut events);
    use Fate::{Delivered, Expired, InFlight, Pending};
    assert_eq!(
        fates(&seen),
        [(1, InFlight), (1, Pending), (1, InFlight), (1, Delivered), (2, Pending), (2, Expired)]
    );
    let last = &seen[5];
    assert_eq!((&*last.agent, &*last.sender, last.kind), ("agent", "ana", Kind::User));
    assert_eq!((last.at, last.after_gap, last.position), (clock.now(), false, events.position()));
    assert_eq!(serde_json::from_value::<Event>(serde_json::json!(last)).unwrap(), *last);
}

#[test]
fn a_subscription_goes_on_from_any_events_position() {
    let boxes = Registry::default();
    let (a, b) = (boxes.get("a").unwrap(), boxes.get("b").unwrap());
    let of_all = |from| boxes.events(from).unwrap();
    let of_one = |from| a.events(from).unwrap();
    let start = of_all(None).position();
    for text in ["one", "two", "three"] {
        send(&a, "pm", text);
        send(&b, "pm", text);
    }
    deliver(&a);

    let subscriptions: [(&dyn Fn(_) -> Events, _, _); 2] =
        [(&of_all, start, 12), (&of_one, Position::START, 9)];
    for (subscribe, start, count) in subscriptions {
        let all = unread(&mut subscribe(Some(start)));
        assert_eq!(all.len(), count);
        for (index, event) in all.iter().enumerate() {
            let saved = event.position.to_string().parse().unwrap();
            assert_eq!(unread(&mut subscribe(Some(saved))), all[index + 1..]);
        }
    }
}

#[test]
fn a_reader_that_falls_behind_is_told_once() {
    let mailbox = Mailbox::new(Policy::default().with_history(2)).unwrap();
    let mut events = mailbox.events(None).unwrap();
    (0..5).for_each(|n| _ = send(&mailbox, "a", &n.to_string()));
    let seen: Vec<_> = unread(&mut events).iter().map(|it| (it.seq.0, it.after_gap)).collect();
    assert_eq!(seen, [(4, true), (5, false)]);

    let namesake = Mailbox::default();
    let mut events = namesake.events(Some(events.position())).unwrap();
    let untold = events.position();
    send(&namesake, "a", "new");
    assert!(unread(&mut events)[0].after_gap);
    assert!(unread(&mut namesake.events(Some(untold)).unwrap())[0].after_gap);
}

#[test]
fn a_position_of_the_wrong_kind_is_refused() {
    let boxes = Registry::default();
    let mailbox = boxes.get("a").unwrap();
    let (of_one, of_all) = (mailbox.events(None).unwrap(), boxes.events(None).unwrap());
    assert!(matches!(boxes.events(Some(of_one.position())), Err(Error::Invalid { .. })));
    assert!(matches!(mailbox.events(Some(of_all.position())), Err(Error::Invalid { .. })));
    for text in ["", "7", "m.1", "s.1.2.3.4.0", "m.x.y", "start.1"] {
        assert!(text.parse::<Position>().is_err(), "{text}");
    }
    assert_eq!("\u{feff}START\r\n".parse::<Position>().unwrap(), Position::START);
}

#[test]
fn a_send_wakes_the_subscribers() {
    let boxes = Registry::default();
    let mailbox = boxes.get("a").unwrap();
    let subscriptions = [mailbox.events(None).unwrap(), boxes.events(None).unwrap()];
    let readers = subscriptions.map(|mut it| thread::spawn(move || it.next(None).unwrap()));
    send(&mailbox, "pm", "hi");
    for reader in readers {
        assert_eq!(reader.join().unwrap().unwrap().fate, Fate::Pending);
    }
}

#[test]
fn text_is_kept_within_log_bytes() {
    let text =
        |mailbox: &Mailbox, seq| mailbox.message(Seq(seq)).unwrap().map(|it| it.text().len());
    for (log_bytes, kept) in [(0, [false; 3]), (2500, [false, true, true]), (1 << 20, [true; 3])] {
        let mailbox = Mailbox::new(Policy::default().with_log_bytes(log_bytes)).unwrap();
        (0..3).for_each(|_| _ = send(&mailbox, "a", &"x".repeat(1000)));
        assert_eq!(text(&mailbox, 1), Some(1000));
        let batch = mailbox.take().unwrap().unwrap();
        assert_eq!(text(&mailbox, 1), Some(1000));
        batch.commit().unwrap();
        assert_eq!([1, 2, 3].map(|seq| text(&mailbox, seq).is_some()), kept);
        assert_eq!(text(&mailbox, 4), None);
    }
}
