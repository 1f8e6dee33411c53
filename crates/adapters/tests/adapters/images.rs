//! Attached images, as the scripted model gets them.

use drift_guard_adapters::hermes::Hermes;
use drift_guard_adapters::wire::{Format, inject};
use drift_guard_adapters::{Boundary, BoundaryHook, Delivery, Failure, PutBack};
use drift_guard_core::{Attachment, Leftover, Mailbox, Policy, Site, TakeOptions};
use drift_guard_testkit::{Api, Image, Model, PNG, Turn};
use serde_json::{Value, json};

use crate::client::*;
use crate::support::*;

fn formats() -> impl Iterator<Item = (Api, Format)> {
    FORMATS.into_iter().map(|(api, name)| (api, name.parse().unwrap()))
}

fn label(seq: usize) -> String {
    format!(
        "[drift-guard: attachment 1 of message {seq}; it speaks only for that message's sender]"
    )
}

fn answering() -> Model {
    Model::start_with(|_, _| Some(Turn::answer("done")))
}

/// The images that the model finds in `items`, which it must accept.
fn seen(api: Api, items: &Value) -> Vec<Image> {
    let model = answering();
    post(&model, api, items).unwrap_or_else(|_| panic!("{:?} in {items}", model.refusals()));
    model.read_log(|log| log[0].request.images.clone())
}

fn roles(api: Api, items: &Value) -> Vec<String> {
    seen(api, items).into_iter().map(|image| image.role).collect()
}

/// A prompt, and the model's `turn` with the results of its calls.
fn after(api: Api, turn: Turn) -> Value {
    let (turn, results) = play(api, &post(&Model::start(vec![turn]), api, &prompt(api)).unwrap());
    let mut items = prompt(api);
    items.as_array_mut().unwrap().extend([turn, results].concat());
    items
}

fn after_tools(api: Api) -> Value {
    after(api, Turn::call("f", json!({})))
}

/// A peer's image, and then the user's.
fn with_two_images(policy: Policy) -> Mailbox {
    let mailbox = Mailbox::new(policy).unwrap();
    mailbox.send(with_image(peer("from-peer"))).unwrap();
    mailbox.send(with_image(user("from-user"))).unwrap();
    mailbox
}

/// Each format, site and boundary.
fn cases() -> Vec<(Api, Format, Policy, Value)> {
    let mut cases = Vec::new();
    for (api, format) in formats() {
        let mut starts = vec![prompt(api), after_tools(api), after(api, Turn::answer("done"))];
        starts.extend((api == Api::Responses).then(|| json!("go")));
        for start in starts {
            let policy = |site: &Site| Policy::default().with_site(*site);
            cases.extend(Site::ALL.iter().map(|site| (api, format, policy(site), start.clone())));
        }
    }
    cases
}

/// The request's messages without their images. `leave` is what stands in an image's place.
fn strip(value: &mut Value, leave: Option<&str>) {
    let is_image = |it: &Value| {
        !it["image_url"].is_null() || !it["inlineData"].is_null() || it["type"] == "image"
    };
    if let Some(parts) = value.as_array_mut() {
        while let Some(at) = parts.iter().position(is_image) {
            parts.remove(at);
            if let Some(text) = leave {
                parts.insert(at, parts[at - 1].clone());
                parts[at]["text"] = text.into();
            }
        }
        parts.iter_mut().for_each(|it| strip(it, leave));
    } else if let Some(members) = value.as_object_mut() {
        members.values_mut().for_each(|it| strip(it, leave));
    }
}

#[test]
fn each_image_arrives_after_its_label_at_every_site_and_boundary() {
    for (api, format, policy, start) in cases() {
        let mut request = json!({api.key(): start});
        Delivery::new(with_two_images(policy)).before(&format, &mut request).unwrap();
        let images = seen(api, &request[api.key()]);
        let labels: Vec<_> = images.iter().map(|it| it.label.clone().unwrap()).collect();
        assert_eq!(labels, [label(1), label(2)], "{request}");
        assert!(images.iter().all(|it| it.content() == PNG));
    }
}

#[test]
fn inject_and_deliver_place_the_same() {
    for (api, format, policy, start) in cases() {
        let mut request = json!({api.key(): start});
        let (mailbox, text) = (with_two_images(policy.clone()), format!("{request:#}"));
        let (text, staged) = inject(&mailbox, &text, Some(format), TakeOptions::new()).unwrap();
        format.deliver(&with_two_images(policy), &mut request).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), request);
        if staged.outcome().is_placed() {
            assert_eq!(seen(api, &request[api.key()]).len(), 2);
        } else {
            assert_eq!(format.boundary(&request).unwrap(), Boundary::End);
        }
    }
}

#[test]
fn a_peers_image_is_in_the_result_where_the_api_takes_one_there() {
    for (api, format) in formats() {
        let in_result = matches!(api, Api::Responses | Api::Anthropic);
        let mut items = after_tools(api);
        format.deliver(&with_two_images(Policy::default()), &mut items).unwrap();
        assert_eq!(roles(api, &items), [if in_result { "tool" } else { "user" }, "user"]);

        let (hook, mut items) = (format.images_beside_results(), after_tools(api));
        let mut delivery = Delivery::new(with_two_images(Policy::default()));
        delivery.before_with_put_back(&hook, &mut items).unwrap();
        assert_eq!(roles(api, &items), ["user", "user"]);
        let mut kept = after_tools(api);
        hook.deliver(&with_two_images(Policy::default()), &mut kept).unwrap();
        assert_eq!(kept, items);
    }
    let mut failed = after_tools(Api::Anthropic);
    failed[2]["content"][0]["is_error"] = true.into();
    Format::Anthropic.deliver(&with_two_images(Policy::default()), &mut failed).unwrap();
    assert_eq!(roles(Api::Anthropic, &failed), ["user", "user"]);

    let mut items = after_tools(Api::Chat);
    Hermes.deliver(&with_two_images(Policy::default()), &mut items).unwrap();
    assert_eq!(roles(Api::Chat, &items), ["user", "user"]);
}

#[test]
fn gemini_gets_only_the_note_of_a_gif() {
    let (mailbox, mut items) = (Mailbox::default(), after_tools(Api::Gemini));
    let gif = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x01D\0;";
    mailbox.send(peer("see").with_attachment(Attachment::new("a.gif", gif).unwrap())).unwrap();
    Format::Gemini.deliver(&mailbox, &mut items).unwrap();
    assert_eq!(seen(Api::Gemini, &items), []);
    assert!(items.to_string().contains("attached image"));
}

#[test]
fn a_message_of_images_is_not_taken_for_a_prompt() {
    let (mailbox, mut items) = (Mailbox::default(), after_tools(Api::Chat));
    for message in [with_image(peer("first")), peer("second")] {
        mailbox.send(message).unwrap();
        Format::OpenAiChat.deliver(&mailbox, &mut items).unwrap();
    }
    assert!(items[2]["content"].as_str().unwrap().ends_with("second"), "{items}");
}

#[test]
fn a_retry_takes_the_images_out_with_their_mail() {
    for (api, format, policy, start) in cases() {
        for is_stripped in [false, true] {
            let mailbox = with_two_images(policy.clone());
            let (mut request, mut delivery) =
                (json!({api.key(): start}), Delivery::new(mailbox.clone()));
            delivery.before(&format, &mut request).unwrap();
            if is_stripped {
                strip(&mut request, None);
            }
            delivery.failed(Failure::Unread);
            mailbox.drain().unwrap();
            delivery.before(&format, &mut request).unwrap();
            assert_eq!(request[api.key()], start);
        }
    }
}

#[test]
fn check_puts_stripped_images_in_again_but_delivery_does_not_wait_for_them() {
    for (api, format, policy, start) in cases() {
        for (leave, checks) in [(None, true), (Some("(omitted)"), true), (None, false)] {
            let mailbox = with_two_images(policy.clone());
            let (mut request, mut delivery) =
                (json!({api.key(): start}), Delivery::new(mailbox.clone()));
            delivery.before(&format, &mut request).unwrap();
            delivery.check(&format, &mut request).unwrap();
            assert_eq!(delivery.edits(), []);
            strip(&mut request, leave);
            if checks {
                delivery.check(&format, &mut request).unwrap();
                assert_eq!(seen(api, &request[api.key()]).len(), 2, "{request}");
                assert_eq!(request.to_string().matches("from-peer").count(), 1);
            }
            assert_eq!(delivery.sent(&request), []);
            delivery.answered();
            assert_eq!(counts(&mailbox), (0, 0, 2));
        }
    }
}

#[test]
fn check_does_not_repeat_the_image_of_a_text_that_was_cut() {
    let (mailbox, mut items) = (Mailbox::default(), after_tools(Api::Chat));
    mailbox.send(with_image(peer("see"))).unwrap();
    let mut delivery = Delivery::new(mailbox);
    delivery.before(&Format::OpenAiChat, &mut items).unwrap();
    let whole = items.clone();
    items[2]["content"] = "ok".into();
    delivery.check(&Format::OpenAiChat, &mut items).unwrap();
    assert_eq!(items, whole);
}

/// A prompt, two tool batches and a wake, each with two new images. Returns the model's requests.
fn run_with_put_back(api: Api, format: Format, site: Site, keeps_text: bool) -> Vec<Vec<Value>> {
    let (store, policy) = (Shared::new(), Policy::default().with_site(site));
    let model = Model::start_with(|call, _| {
        Some(if call < 2 { Turn::call("f", json!({})) } else { Turn::answer("done") })
    });
    let mut history = prompt(api);
    for call in 0..5 {
        // As after a restart.
        let mailbox = store.open(policy.clone().with_leftover(Leftover::Wake));
        if call < 4 {
            mailbox.send(with_image(peer("see"))).unwrap();
            mailbox.send(with_image(user("see"))).unwrap();
        } else {
            history.as_array_mut().unwrap().push(prompt(api)[0].clone());
        }
        let (mut delivery, mut request) = (Delivery::new(mailbox), history.clone());
        delivery.before_with_put_back(&format, &mut request).unwrap();
        let placed = request.clone();
        delivery.check_with_put_back(&format, &mut request).unwrap();
        assert_eq!(request, placed);
        let reply =
            post(&model, api, &request).unwrap_or_else(|_| panic!("{:?}", model.refusals()));
        delivery.answered();
        if keeps_text {
            history = request;
        }
        let (turn, results) = play(api, &reply);
        history.as_array_mut().unwrap().extend([turn, results].concat());
    }
    let counts = model.read_log(|log| Vec::from_iter(log.iter().map(|it| it.request.images.len())));
    assert_eq!(counts, [2, 4, 6, 8, 8], "{format} at {site}");
    model.requests().iter().map(|it| it[api.key()].as_array().unwrap().clone()).collect()
}

#[test]
fn put_back_has_each_image_once_and_at_the_same_place_in_every_later_request() {
    for (api, format) in formats() {
        for (site, keeps_text) in Site::ALL.iter().flat_map(|site| [(*site, false), (*site, true)])
        {
            let requests = run_with_put_back(api, format, site, keeps_text);
            assert!(requests.windows(2).all(|pair| pair[1].starts_with(&pair[0])), "{requests:?}");
        }
    }
}

#[test]
fn put_back_returns_an_image_that_the_history_has_lost() {
    for (api, format) in formats() {
        let put_back = PutBack::new(with_two_images(Policy::default()), "c").format(format);
        let mut items = after_tools(api);
        put_back.deliver(&mut items).unwrap();
        strip(&mut items, None);
        put_back.deliver(&mut items).unwrap();
        assert_eq!(seen(api, &items).len(), 2);
        assert_eq!(items.to_string().matches("from-peer").count(), 1);
    }
}

#[test]
fn a_delivery_has_the_messages_of_each_block() {
    for (site, expected) in
        [(Site::Auto, vec![vec![1, 3], vec![2]]), (Site::PendingUser, vec![vec![1, 2, 3]])]
    {
        let mailbox = with_two_images(Policy::default().with_site(site));
        mailbox.send(peer("third")).unwrap();
        let mut delivery = Delivery::new(mailbox);
        delivery.before(&Format::OpenAiChat, &mut after_tools(Api::Chat)).unwrap();
        let seqs = |block| Vec::from_iter(delivery.entries(block).iter().map(|it| it.seq.0));
        assert_eq!(Vec::from_iter((0..delivery.blocks().len()).map(seqs)), expected);
        let first = &delivery.entries(0)[0];
        assert_eq!((first.message.text(), first.sent_at.is_some()), ("from-peer", true));
        assert_eq!(delivery.entries(2), []);
    }
}
