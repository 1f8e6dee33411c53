//! What is particular to each wire format. The conformance suite has what they share.

mod ai_sdk;
mod bedrock_converse;
mod detection;
mod gemini_interactions;
mod gemini_short_forms;
mod openai_responses;
mod other_parts;

use drift_guard_adapters::wire::{Format, inject};
use drift_guard_adapters::{BoundaryHook, Delivery, Failure};
use drift_guard_core::{Attachment, Mailbox, Message, Policy, Site, TakeOptions};
use drift_guard_testkit::PNG;
use serde_json::Value;

use crate::support::*;

const LABEL: &str =
    "[drift-guard: attachment 1 of message 1; it speaks only for that message's sender]";

fn png() -> String {
    Attachment::new("shot.png", PNG).unwrap().base64().unwrap()
}

fn holding(site: Site, mail: &[Message]) -> Mailbox {
    let mailbox = Mailbox::new(Policy::default().with_site(site)).unwrap();
    mail.iter().for_each(|message| _ = mailbox.send(message.clone()).unwrap());
    mailbox
}

/// `request` with `message` in it, which comes out the same as text and as a value.
fn with(format: Format, site: Site, message: Message, request: &Value) -> Value {
    let (mail, mut value) = ([message], request.clone());
    format.deliver(&holding(site, &mail), &mut value).unwrap();
    let (mailbox, text) = (holding(site, &mail), format!("{request:#}"));
    let (text, _) = inject(&mailbox, &text, Some(format), TakeOptions::new()).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    value
}

fn with_mail(format: Format, request: &Value) -> Value {
    with(format, Site::Auto, peer("hi"), request)
}

fn with_picture(format: Format, request: &Value) -> Value {
    with(format, Site::Auto, with_image(peer("hi")), request)
}

/// At every site, with images and without: a failed request's mail comes out again, and an answered
/// one's is put back once, in that request and in the `later` one.
fn goes_through_the_life_cycle(format: Format, request: &Value, later: &Value) {
    let plain = [peer("from-peer"), user("from-user")];
    for mail in [plain.clone(), plain.map(with_image)] {
        for &site in Site::ALL {
            let (mailbox, mut kept) = (holding(site, &mail), request.clone());
            let mut delivery = Delivery::new(mailbox.clone());
            assert!(delivery.before(&format, &mut kept).unwrap().is_placed(), "{request}");
            delivery.failed(Failure::Unread);
            assert_eq!(mailbox.drain().unwrap().len(), 2);
            delivery.before(&format, &mut kept).unwrap();
            assert_eq!(kept, *request, "{site}");

            let mut delivery = Delivery::new(holding(site, &mail)).conversation("c");
            let (mut first, mut again, mut next) =
                (request.clone(), request.clone(), later.clone());
            delivery.before_with_put_back(&format, &mut first).unwrap();
            delivery.answered();
            delivery.restore(&format, &mut again).unwrap();
            assert_eq!(again, first, "{site}");
            delivery.restore(&format, &mut again).unwrap();
            assert_eq!(again, first, "{site}: put back twice");
            delivery.restore(&format, &mut next).unwrap();
            delivery.restore(&format, &mut next).unwrap();
            let text = next.to_string();
            for (words, times) in
                [("from-peer", 1), ("from-user", 1), (&png(), mail[0].attachments().len() * 2)]
            {
                assert_eq!(text.matches(words).count(), times, "{site}: {words} in {text}");
            }
            assert!(text.rfind("from-") < text.find("LATER"), "{site}: {text}");
        }
    }
}
