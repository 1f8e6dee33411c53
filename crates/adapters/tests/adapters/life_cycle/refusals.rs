use drift_guard_adapters::{At, Delivery, Failure};
use drift_guard_core::{Block, Fate, Mailbox, Policy, Seq, Site};

use crate::support::*;

/// Makes requests, each as a new run in a new process, until the mailbox is empty or `most` have
/// been made. Returns each one's messages, with `!` if the provider refused it.
fn requests(
    open: impl Fn() -> Mailbox,
    most: usize,
    provider: impl Fn(&[Block]) -> Option<Failure>,
) -> Vec<String> {
    let mut log = Vec::new();
    while log.len() < most && open().pending().unwrap() > 0 {
        let mut delivery = Delivery::new(open());
        let outcome = delivery.take(At::Tools).unwrap();
        let lines = outcome.blocks().iter().flat_map(|block| block.text.lines());
        let texts: Vec<_> = lines.filter_map(|line| Some(line.split_once(": ")?.1)).collect();
        let failure = provider(outcome.blocks());
        log.push(texts.join(" ") + if failure.is_some() { "!" } else { "" });
        match failure {
            Some(failure) => delivery.failed(failure),
            None => delivery.answered(),
        }
    }
    log
}

fn filter(blocks: &[Block]) -> Option<Failure> {
    let is_bad = blocks.iter().any(|block| block.text.contains("BAD"));
    is_bad.then(|| Failure::of_status(400, "content filter"))
}

#[test]
fn the_message_at_fault_is_found_and_the_others_are_delivered() {
    let store = Shared::new();
    let open = || store.open(Policy::default());
    for text in ["a", "BAD", "b", "c"] {
        open().send(peer(text).with_id(text)).unwrap();
    }
    let expected = ["a BAD b c!", "a BAD b c!", "", "a", "BAD!", "", "BAD!", "", "b c"];
    assert_eq!(requests(open, 20, filter), expected);

    assert_eq!(open().fate(Seq(2)).unwrap(), Some(Fate::Undeliverable));
    let [given_up] = &open().undeliverable().unwrap()[..] else { panic!() };
    assert_eq!((given_up.seq, given_up.message.text()), (Seq(2), "BAD"));
    assert_eq!(given_up.reason, "400: content filter");
    assert_eq!((counts(&open()), open().status().unwrap().counters.undeliverable), ((0, 0, 3), 1));
    assert_eq!(open().seq_of("BAD").unwrap(), None, "it can be sent again");
}

#[test]
fn mail_that_a_server_refuses_in_the_users_role_arrives_in_the_result() {
    let mailbox = Mailbox::default();
    mailbox.send(user("stop")).unwrap();
    let strict = |blocks: &[Block]| {
        let follows_tool = blocks.iter().any(|block| block.site != Site::ToolResultAppendix);
        follows_tool.then(|| Failure::of_status(422, "unexpected role after tool"))
    };
    assert_eq!(requests(|| mailbox.clone(), 20, strict), ["stop!", "stop!", "", "stop"]);
}

#[test]
fn mail_that_a_guard_stops_is_not_moved_past_it() {
    let mailbox = Mailbox::default();
    mailbox.send(user("secret")).unwrap();
    let guard = |blocks: &[Block]| {
        blocks.iter().any(|it| it.site == Site::PendingUser).then(|| Failure::Guarded("no".into()))
    };
    assert_eq!(requests(|| mailbox.clone(), 20, guard), ["secret!", "secret!", "", "secret!", ""]);
    assert_eq!(mailbox.fate(Seq(1)).unwrap(), Some(Fate::Undeliverable));
}

#[test]
fn a_provider_that_fails_every_request_costs_no_message() {
    for (status, body, goes_without) in [
        (400, "no such model", true),
        (400, r#"{"code": "context_length_exceeded"}"#, false),
        (400, "API key not valid. Please pass a valid API key.", false),
        (400, "Please reduce the length of the messages or completion.", false),
        (400, "Your request exceeded model token limit", false),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 4096", false),
        (413, "Request too large on tokens per minute (TPM)", false),
        (401, "bad key", false),
        (429, "slow down", false),
        (500, "down", false),
    ] {
        let mailbox = with_hi(Policy::default());
        let log = requests(|| mailbox.clone(), 30, |_| Some(Failure::of_status(status, body)));
        assert_eq!(log.contains(&"!".to_owned()), goes_without, "{status} {body}");
        assert_eq!(requests(|| mailbox.clone(), 30, |_| None), ["hi"]);
    }
}

#[test]
fn runs_that_are_started_only_for_mail_always_have_a_turn_to_answer() {
    let mailbox = Mailbox::default();
    mailbox.send(peer("BAD")).unwrap();
    let turns = [(); 5].map(|()| {
        let mut delivery = Delivery::new(mailbox.clone());
        let outcome = delivery.take(At::Answer).unwrap();
        match filter(outcome.blocks()) {
            Some(failure) => delivery.failed(failure),
            None => delivery.answered(),
        }
        outcome.blocks()[0].text.lines().nth(1).unwrap().to_owned()
    });
    let (mail, notice) = ("- from pm: BAD", "[1 more message waiting]");
    assert_eq!(turns, [mail, mail, notice, mail, notice]);
    assert_eq!(mailbox.fate(Seq(1)).unwrap(), Some(Fate::Undeliverable));
}

#[test]
fn a_provider_that_refuses_even_that_turn_costs_no_message() {
    let mailbox = with_hi(Policy::default());
    let had_mail = [(); 4].map(|()| {
        let mut delivery = Delivery::new(mailbox.clone());
        let outcome = delivery.take(At::Answer).unwrap();
        delivery.failed(Failure::of_status(400, "no such model"));
        outcome.blocks()[0].text.contains("from pm")
    });
    assert_eq!(had_mail, [true, true, false, true]);
}

#[test]
fn a_caller_that_sends_its_own_requests_is_not_held_up_by_the_search() {
    let mailbox = Mailbox::default();
    mailbox.send(peer("BAD")).unwrap();
    assert_eq!(requests(|| mailbox.clone(), 2, filter), ["BAD!", "BAD!"]);
    mailbox.take().unwrap().unwrap().commit().unwrap();
    mailbox.send(peer("a")).unwrap();
    assert_eq!(requests(|| mailbox.clone(), 2, filter), ["a"]);
}

#[test]
fn only_the_latest_undeliverable_messages_are_kept() {
    let mailbox = Mailbox::default();
    (0..70).for_each(|_| _ = mailbox.send(peer("BAD")).unwrap());
    requests(|| mailbox.clone(), 1000, filter);
    let kept: Vec<_> = mailbox.undeliverable().unwrap().iter().map(|it| it.seq.0).collect();
    assert_eq!(kept, Vec::from_iter(7..=70));
}
