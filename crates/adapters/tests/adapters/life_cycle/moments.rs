use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use drift_guard_adapters::wire::Format::{self, OpenAiChat};
use drift_guard_adapters::{At, Delivery, Failure, Outcome, json_text};
use drift_guard_core::{Fate, Leftover, Mailbox, ManualClock, Policy, Seq, Site, TakeOptions};
use futures_util::FutureExt;
use serde_json::{Value, json};

use crate::support::*;

fn after_tools() -> Value {
    json!([vec![say("user", "go")], step(Some("a"), "", "1")].concat())
}

#[test]
fn mail_is_in_flight_until_the_model_answers() {
    let (mailbox, mut request) = (with_hi(Policy::default()), after_tools());
    let mut delivery = Delivery::new(mailbox.clone());
    delivery.before(&OpenAiChat, &mut request).unwrap();
    assert_eq!(
        (&request[2]["content"], counts(&mailbox)),
        (&json!(format!("1\n{APPENDIX}")), (0, 1, 0))
    );
    delivery.answered();
    delivery.failed(Failure::InDoubt);
    assert_eq!(counts(&mailbox), (0, 0, 1));
}

#[test]
fn a_retry_delivers_if_its_request_is_shown_and_is_in_doubt_if_not() {
    for is_shown in [true, false] {
        let (mailbox, mut request) = (with_hi(Policy::default()), after_tools());
        let mut delivery = Delivery::new(mailbox.clone());
        delivery.before(&OpenAiChat, &mut request).unwrap();
        delivery.failed(Failure::Unread);
        if is_shown {
            assert!(delivery.sent(&request).is_empty());
        }
        delivery.answered();

        request.as_array_mut().unwrap().extend(step(Some("b"), "", "2"));
        delivery.before(&OpenAiChat, &mut request).unwrap();
        let again = format!("2\n{APPENDIX}\n[this may be a repeat]");
        assert_eq!(request[2]["content"], format!("1\n{APPENDIX}"));
        assert_eq!(request[4]["content"], if is_shown { "2" } else { &again });
    }
}

#[test]
fn a_failed_requests_mail_is_taken_out_in_every_format_and_at_every_site() {
    let response = |response| json!({"functionResponse": {"name": "f", "response": response}});
    let requests = [
        after_tools(),
        json!({"input": "go"}),
        json!({"input": [{"type": "function_call_output", "call_id": "a", "output": []}]}),
        json!([{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": null}]}]),
        json!([{"role": "user", "parts": [response(json!({"output": "3"}))]}]),
        json!([{"role": "user", "parts": [response(json!({"rows": 3}))]}]),
        json!([{"role": "user", "parts": [response(json!({}))]}]),
        json!([{"role": "user", "parts": [{"text": "go"}]}]),
        json!([say("user", "go"), say("assistant", "done")]),
    ];
    for (original, site) in
        requests.iter().flat_map(|it| Site::ALL.iter().map(move |site| (it, site)))
    {
        let mailbox = with_hi(Policy::default().with_site(*site));
        mailbox.send(user("stop")).unwrap();
        let (mut delivery, mut request) = (Delivery::new(mailbox.clone()), original.clone());
        let format = Format::detect(original).unwrap();
        assert!(delivery.before(&format, &mut request).unwrap().is_placed());
        delivery.failed(Failure::Unread);
        let text = serde_json::to_string_pretty(&request).unwrap();

        mailbox.drain().unwrap();
        delivery.before(&format, &mut request).unwrap();
        assert_eq!(&request, original, "at {site}");
        let spliced = json_text::splice(&text, delivery.edits()).unwrap();
        assert_eq!(&json_text::parse(&spliced).unwrap(), original, "at {site}");
    }
}

#[test]
fn an_earlier_block_that_reads_the_same_is_neither_taken_out_nor_taken_for_the_new_one() {
    let (mailbox, mut kept) = (with_hi(Policy::default()), after_tools());
    let mut delivery = Delivery::new(mailbox.clone());
    delivery.before(&OpenAiChat, &mut kept).unwrap();
    delivery.answered();
    kept.as_array_mut().unwrap().extend(step(Some("b"), "", "2"));
    mailbox.send(peer("hi")).unwrap();

    delivery.before(&OpenAiChat, &mut kept.clone()).unwrap();
    assert_eq!(delivery.sent(&kept).len(), 1);
    delivery.failed(Failure::Unread);
    delivery.before(&OpenAiChat, &mut kept).unwrap();
    assert_eq!(kept.to_string().matches("from pm: hi").count(), 2);

    kept.as_array_mut().unwrap().drain(1..3);
    assert!(delivery.sent(&kept).is_empty(), "only the earlier one was trimmed");
}

#[test]
fn only_the_block_that_was_whole_is_delivered() {
    for (cut, fates) in
        [(2, [Fate::Pending, Fate::Delivered]), (3, [Fate::Delivered, Fate::Pending])]
    {
        let (mailbox, mut request) = (with_hi(Policy::default()), after_tools());
        mailbox.send(user("stop")).unwrap();
        let mut delivery = Delivery::new(mailbox.clone());
        delivery.before(&OpenAiChat, &mut request).unwrap();
        let text = request[cut]["content"].as_str().unwrap();
        request[cut]["content"] = text[..text.len() - 1].into();
        assert_eq!(delivery.sent(&request).len(), 1);
        delivery.answered();
        assert_eq!([1, 2].map(|seq| mailbox.fate(Seq(seq)).unwrap().unwrap()), fates);
    }
}

#[test]
fn mail_that_was_cleared_away_goes_in_again() {
    let (mailbox, mut request) = (with_hi(Policy::default()), after_tools());
    let mut delivery = Delivery::new(mailbox.clone());
    delivery.before(&OpenAiChat, &mut request).unwrap();
    request[2]["content"] = "[cleared]".into();
    delivery.check(&OpenAiChat, &mut request).unwrap();
    assert_eq!(request[2]["content"], format!("[cleared]\n{APPENDIX}"));
    delivery.answered();
    assert_eq!(counts(&mailbox), (0, 0, 1));
}

#[test]
fn a_guards_rewriting_counts_as_the_mail_and_is_what_is_put_back() {
    let mailbox = Mailbox::default();
    mailbox.send(user("write to bob@example.com")).unwrap();
    let mut delivery = Delivery::new(mailbox.clone()).conversation("c");
    delivery.take(At::Tools).unwrap();
    let old = delivery.users_block().unwrap().text.clone();
    delivery.rewritten(&old, &old.replace("bob@example.com", "[email]"));
    let (mut first, mut later) = (after_tools(), after_tools());
    delivery.check_with_put_back(&OpenAiChat, &mut first).unwrap();
    delivery.answered();
    delivery.restore(&OpenAiChat, &mut later).unwrap();
    assert!(first[3]["content"].as_str().unwrap().ends_with("write to [email]"));
    assert_eq!((later, counts(&mailbox)), (first, (0, 0, 1)));
}

#[test]
fn a_run_started_only_for_mail_gets_a_new_turn_and_keeps_it() {
    let history = [say("user", "go"), say("assistant", "done")];
    let mut delivery = Delivery::new(with_hi(Policy::default())).conversation("c");
    let mut first = json!(history);
    delivery.before_with_put_back(&OpenAiChat, &mut first).unwrap();
    delivery.answered();
    assert_eq!(first[2], say("user", PENDING_USER));

    let mut later = json!([history.to_vec(), step(Some("a"), "", "1")].concat());
    delivery.before_with_put_back(&OpenAiChat, &mut later).unwrap();
    assert!(later.as_array().unwrap().starts_with(first.as_array().unwrap()), "{later}");
    let twice = later.clone();
    delivery.restore(&OpenAiChat, &mut later).unwrap();
    assert_eq!(later, twice);
}

#[test]
fn a_request_whose_history_is_on_the_server_gets_a_turn_and_a_bare_instruction_does_not() {
    for (input, turns) in [(json!([]), 1), (json!([say("system", "Be brief.")]), 0)] {
        let (mut delivery, mut request) =
            (Delivery::new(with_hi(Policy::default())), json!({"input": input}));
        delivery.before_with_put_back(&Format::OpenAiResponses, &mut request).unwrap();
        assert_eq!(request.to_string().matches("from pm: hi").count(), turns);
    }
}

#[test]
fn a_wake_is_one_user_turn_and_is_delivered_by_its_answer() {
    let mailbox = with_hi(Policy::default().with_leftover(Leftover::Wake));
    let (mut delivery, mut kept) =
        (Delivery::new(mailbox.clone()), json!([say("assistant", "done")]));
    assert!(delivery.end_run(&OpenAiChat, &mut kept).unwrap().is_placed());
    delivery.before(&OpenAiChat, &mut kept).unwrap();
    assert_eq!(
        (&kept, counts(&mailbox)),
        (&json!([say("assistant", "done"), say("user", PENDING_USER)]), (0, 1, 0))
    );
    delivery.answered();
    assert_eq!((counts(&mailbox), mailbox.status().unwrap().counters.wakes), ((0, 0, 1), 1));
}

#[test]
fn a_wake_that_reads_like_earlier_mail_is_placed_all_the_same() {
    for (put_back, has_prompt) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut delivery = Delivery::new(with_hi(Policy::default().with_leftover(Leftover::Wake)));
        let mut messages = vec![say("user", PENDING_USER), say("assistant", "done")];
        messages.extend(has_prompt.then(|| say("user", "go on")));
        let mut request = json!(messages);
        assert!(delivery.end().unwrap().is_placed());
        match put_back {
            true => delivery.before_with_put_back(&OpenAiChat, &mut request).unwrap(),
            false => delivery.before(&OpenAiChat, &mut request).unwrap(),
        };
        assert!(request[2]["content"].as_str().unwrap().ends_with(PENDING_USER), "{request}");
        delivery.answered();
        assert_eq!(counts(delivery.mailbox()), (0, 0, 1));
    }
}

#[test]
fn the_take_after_a_wake_gives_its_blocks() {
    let mut delivery = Delivery::new(with_hi(Policy::default().with_leftover(Leftover::Wake)));
    let wake = delivery.end().unwrap();
    assert_eq!(delivery.take(At::Answer).unwrap().blocks(), wake.blocks());
    assert_eq!(wake.blocks()[0].text, PENDING_USER);
}

#[test]
fn a_runtime_that_cannot_return_mail_holds_it_whatever_policy_was_stored() {
    let store = Shared::new();
    store.open(Policy::default().with_leftover(Leftover::Wake)).send(peer("hi")).unwrap();
    let mailbox = store.open(Policy::default().with_leftover(Leftover::Return));
    let mut delivery = Delivery::new(mailbox).options(TakeOptions::new().without_return());
    assert!(matches!(delivery.end().unwrap(), Outcome::Held(1)));
}

#[test]
fn the_lease_is_renewed_for_as_long_as_the_request_takes() {
    let (clock, lease) = (Arc::new(WatchedClock::default()), Duration::from_millis(30));
    let builder =
        Mailbox::builder().clock(clock.clone()).policy(Policy::default().with_lease(lease));
    let mailbox = builder.open("agent").unwrap();
    mailbox.send(peer("hi")).unwrap();
    let mut delivery = Delivery::new(mailbox.clone());
    delivery.take(At::Tools).unwrap();
    for _ in 0..3 {
        clock.advance_until_read(lease * 2 / 3);
        assert_eq!(counts(&mailbox), (0, 1, 0));
    }
}

#[derive(Debug, Default)]
struct WatchedClock {
    clock: ManualClock,
    read: AtomicBool,
}

impl WatchedClock {
    /// Nothing but a renewal reads it meanwhile.
    fn advance_until_read(&self, by: Duration) {
        self.clock.advance(by);
        self.read.store(false, SeqCst);
        let deadline = std::time::Instant::now() + Duration::from_secs(60);
        while !self.read.load(SeqCst) {
            assert!(std::time::Instant::now() < deadline, "the lease was not renewed");
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl drift_guard_core::Clock for WatchedClock {
    fn now(&self) -> drift_guard_core::Timestamp {
        self.read.store(true, SeqCst);
        self.clock.now()
    }
}

#[test]
fn an_answer_during_an_outage_is_told_to_the_store_later() {
    let store = Shared::new();
    let mailbox = store.open(Policy::default());
    mailbox.send(peer("hi")).unwrap();
    let mut delivery = Delivery::new(mailbox.clone());
    delivery.take(At::Tools).unwrap();
    store.set_down(true);
    delivery.answered();
    assert!(matches!(delivery.take(At::Tools).unwrap(), Outcome::StoreDown(_)));
    store.set_down(false);
    assert_eq!(counts(&mailbox), (0, 0, 1));
}

#[test]
fn a_late_answer_does_not_make_a_removed_mailbox_anew() {
    let store = Shared::new();
    let boxes =
        drift_guard_core::Registry::with_builder(Mailbox::builder().store(store), 1).unwrap();
    let mailbox = boxes.get("agent").unwrap();
    mailbox.send(peer("hi")).unwrap();
    let mut delivery = Delivery::new(mailbox).conversation("c");
    delivery.before_with_put_back(&OpenAiChat, &mut after_tools()).unwrap();
    assert_eq!(boxes.end("agent").unwrap(), [peer("hi")]);
    delivery.answered();
    delivery.stop();
    assert_eq!(boxes.names().unwrap(), [""; 0]);
}

#[test]
fn a_cancelled_call_leaves_the_mail_pending_and_unmarked() {
    let runtime =
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).build().unwrap();
    let mailbox = Shared::new().open(Policy::default().with_leftover(Leftover::Return));
    mailbox.send(peer("hi")).unwrap();
    runtime.block_on(async {
        for call in 0..3 {
            let (release, gate) = std::sync::mpsc::channel::<()>();
            tokio::task::spawn_blocking(move || gate.recv());
            let (mut delivery, mut request) = (Delivery::new(mailbox.clone()), after_tools());
            let finished = match call {
                0 => delivery.before_async(&OpenAiChat, &mut request).now_or_never(),
                1 => delivery.before_with_put_back_async(OpenAiChat, &mut request).now_or_never(),
                _ => delivery.end_async().now_or_never(),
            };
            drop(release);
            tokio::task::spawn_blocking(|| ()).await.unwrap();
            assert!(finished.is_none() && request == after_tools());
            assert_eq!(counts(&mailbox), (1, 0, 0));
        }
        let mut delivery = Delivery::new(mailbox.clone());
        assert_eq!(delivery.take_async(At::Tools).await.unwrap().blocks()[0].text, APPENDIX);
    });
}
