//! Putting back mail that was a turn of its own, in a run that was started only for it.

use drift_guard_adapters::Delivery;
use drift_guard_adapters::wire::Format;
use drift_guard_core::{Mailbox, Policy};
use serde_json::{Value, json};

use crate::support::*;

/// The request as it is sent. The model answers it.
fn answered(delivery: &mut Delivery, parts: &[&[Value]]) -> Vec<Value> {
    let mut request = json!(parts.concat());
    delivery.before_with_put_back(&Format::OpenAiChat, &mut request).unwrap();
    delivery.answered();
    serde_json::from_value(request).unwrap()
}

fn copies(request: &[Value]) -> usize {
    json!(request).to_string().matches("from pm: hi").count()
}

/// A conversation that "hi" began, and its first request.
fn opened(mailbox: Mailbox) -> (Delivery, Vec<Value>) {
    let mut delivery = Delivery::new(mailbox).conversation("c");
    let first = answered(&mut delivery, &[]);
    assert_eq!((first.len(), copies(&first)), (1, 1));
    (delivery, first)
}

#[test]
fn mail_that_began_a_conversation_is_in_each_later_request() {
    let mailbox = Mailbox::default();
    mailbox.send(with_image(peer("hi"))).unwrap();
    let (mut delivery, first) = opened(mailbox.clone());
    let (one, two) = (step(Some("a"), "", "1"), step(Some("b"), "", "2"));
    mailbox.send(peer("later")).unwrap();
    let second = answered(&mut delivery, &[&one]);
    assert!(second.starts_with(&first), "{second:?}");

    let third = answered(&mut delivery, &[&one, &two]);
    assert_eq!(third, [&second[..], &two].concat());
    // A runtime that has kept the turn, or has a system prompt.
    assert_eq!(answered(&mut delivery, &[&first, &one, &two]), third);
    let rules = [say("system", "be brief")];
    assert_eq!(answered(&mut delivery, &[&rules, &one, &two]), [&rules[..], &third].concat());
}

#[test]
fn it_goes_into_no_other_history() {
    let (mut delivery, _) = opened(with_hi(Policy::default()));
    let (one, two) = (step(Some("a"), "", "1"), step(Some("b"), "", "2"));
    assert_eq!(copies(&answered(&mut delivery, &[&one])), 1);
    assert_eq!(copies(&answered(&mut delivery, &[&two])), 0);

    // The server has the rest of this one.
    let (mut delivery, _) = opened(with_hi(Policy::default()));
    assert_eq!(copies(&answered(&mut delivery, &[&one[1..]])), 0);
    assert_eq!(copies(&answered(&mut delivery, &[&two])), 0);
}

#[test]
fn a_turn_whose_answer_was_not_saved_joins_the_next_prompt() {
    for new_mail in [None, Some(peer("later")), Some(with_image(peer("later")))] {
        let mailbox = with_hi(Policy::default());
        let mut delivery = Delivery::new(mailbox.clone()).conversation("c");
        let history = [say("user", "go"), say("assistant", "done")];
        assert_eq!(answered(&mut delivery, &[&history]).len(), 3);
        delivery.stop();

        let later = usize::from(new_mail.map(|it| mailbox.send(it).unwrap()).is_some());
        let request = answered(&mut delivery, &[&history, &[say("user", "next")]]);
        let [.., prompt] = &request[..] else { panic!() };
        let text = prompt.to_string();
        assert_eq!((request.len(), copies(&request)), (3, 1), "{request:?}");
        assert!(text.find("pm: hi") < text.find("next"), "{text}");
        assert_eq!(text.matches("pm: later").count(), later, "{text}");
        assert_eq!(answered(&mut delivery, &[&request]), request);
    }
}
