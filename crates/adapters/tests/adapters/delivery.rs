use std::time::Duration;

use drift_guard_adapters::custom_loop::{append_to, append_to_async};
use drift_guard_adapters::wire::Format::OpenAiChat;
use drift_guard_adapters::{Boundary, BoundaryHook, Edit, Outcome, Result, adapter, adapter_names};
use drift_guard_core::{Block, Leftover, Mailbox, Overflow, Policy, Site, TakeOptions};
use futures_util::FutureExt;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn every_name_finds_its_adapter() {
    for name in adapter_names() {
        assert_eq!(adapter(&name.to_uppercase().replace('-', "_")).unwrap().name(), name);
    }
    assert!(adapter("zzz").unwrap_err().to_string().contains("expected one of: text, openai-chat"));
}

#[derive(Debug)]
struct Makes(Vec<Edit>);

impl BoundaryHook for Makes {
    fn name(&self) -> &str {
        "makes"
    }

    fn boundary(&self, _: &Value) -> Result<Boundary> {
        Ok(Boundary::AfterTools)
    }

    fn place(&self, _: &Value, _: Boundary, _: &[Block]) -> Result<Vec<Edit>> {
        Ok(self.0.clone())
    }
}

#[test]
fn a_placement_that_fails_halfway_is_undone() {
    let good = vec![
        Edit::Append { pointer: "/text".into(), text: "é".into() },
        Edit::Insert { pointer: "/list".into(), index: 0, value: json!(0) },
        Edit::Set { pointer: "/a~1b".into(), value: json!(1) },
        Edit::Set { pointer: "/list/1".into(), value: json!(2) },
        Edit::Remove { pointer: "/list/1".into() },
        Edit::Remove { pointer: "/text".into() },
    ];
    let original = r#"{"text":"t","list":[1]}"#;
    for (bad, error) in [
        (Edit::Append { pointer: "/list".into(), text: "x".into() }, "at /list: expected a string"),
        (Edit::Insert { pointer: "/list".into(), index: 3, value: json!(0) }, "array of 3 or more"),
        (Edit::Remove { pointer: "/list/1".into() }, "expected an element or a key"),
        (Edit::Set { pointer: "/no/such".into(), value: json!(0) }, "at /no/such"),
    ] {
        let (mailbox, mut transcript) = (with_hi(Policy::default()), original.parse().unwrap());
        let hook = Makes([good.clone(), vec![bad]].concat());
        let found = hook.deliver(&mailbox, &mut transcript).unwrap_err().to_string();
        assert!(found.contains(error), "{found}");
        assert_eq!((transcript.to_string().as_str(), counts(&mailbox)), (original, (1, 0, 0)));
    }
}

#[test]
fn an_adapter_that_places_nothing_commits_nothing() {
    let mailbox = with_hi(Policy::default());
    let error = Makes(vec![]).deliver(&mailbox, &mut json!([])).unwrap_err();
    assert!(error.to_string().contains("found no place"));
    assert_eq!(counts(&mailbox), (1, 0, 0));
}

#[test]
fn staged_mail_is_in_flight_until_its_commit_and_follows_the_call_site() {
    let (mailbox, mut transcript) = (with_hi(Policy::default()), json!(step(None, "", "1")));
    let options = TakeOptions::new().site(Site::PendingUser);
    let staged = OpenAiChat.stage(&mailbox, &mut transcript, options).unwrap();
    assert_eq!((&transcript[2], counts(&mailbox)), (&say("user", PENDING_USER), (0, 1, 0)));
    assert_eq!(staged.commit().unwrap().to_string(), "placed 1 message");
    assert_eq!(counts(&mailbox), (0, 0, 1));
}

#[test]
fn a_commit_that_meets_a_store_that_is_down_is_finished_later() {
    let store = Shared::new();
    let (mailbox, mut transcript) = (store.open(Policy::default()), json!(step(None, "", "1")));
    mailbox.send(peer("hi")).unwrap();
    let staged = OpenAiChat.stage(&mailbox, &mut transcript, TakeOptions::new()).unwrap();
    store.set_down(true);
    assert_eq!(staged.commit().unwrap_err().to_string(), "no connection");
    store.set_down(false);
    assert_eq!(counts(&mailbox), (0, 0, 1));
}

#[tokio::test]
async fn a_plain_result_gets_every_kind_of_mail_in_its_appendix() {
    let (mailbox, mut result) = (with_hi(Policy::default()), String::from("1"));
    mailbox.send(user("stop")).unwrap();
    append_to_async(&mailbox, &mut result).await.unwrap();
    assert!(matches!(append_to(&mailbox, &mut result).unwrap(), Outcome::NoMail));
    assert_eq!(result, format!("1\n{APPENDIX}\n- from ada (user): stop"));
}

#[test]
fn evictions_are_told_with_the_mail() {
    let mailbox =
        with_hi(Policy::default().with_max_messages(1).with_overflow(Overflow::DropOldest));
    mailbox.send(peer("hi")).unwrap();
    let mut result = String::new();
    append_to(&mailbox, &mut result).unwrap();
    assert_eq!(result, format!("\n{APPENDIX}\n[1 message evicted unread]"));
}

async fn until_pending_again(mailbox: &Mailbox) {
    let pending = async {
        while counts(mailbox) != (1, 0, 0) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), pending).await.expect("the mail never came back");
}

/// With one blocking thread, which a test keeps busy, a call can be cancelled before its store
/// call has run, and that call is over once a later task has run.
#[test]
fn cancelled_calls_lose_nothing() {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(1)
        .enable_all()
        .build()
        .unwrap();
    let store = Shared::new();
    let mailbox = store.open(Policy::default().with_leftover(Leftover::Return));
    mailbox.send(peer("hi")).unwrap();
    runtime.block_on(async {
        for (original, ends_run) in [(say("user", "go"), false), (say("assistant", "done"), true)] {
            let (release, gate) = std::sync::mpsc::channel::<()>();
            tokio::task::spawn_blocking(move || gate.recv());
            let mut transcript = json!([original]);
            let call = match ends_run {
                true => OpenAiChat.end_run_async(&mailbox, &mut transcript),
                false => OpenAiChat.deliver_async(&mailbox, &mut transcript),
            };
            assert!(call.now_or_never().is_none());
            drop(release);
            tokio::task::spawn_blocking(|| ()).await.unwrap();
            until_pending_again(&mailbox).await;
            assert_eq!(transcript, json!([original]));
        }
    });
    assert_eq!(mailbox.peek(1).unwrap()[0].seq.0, 1, "it keeps its own number");
}
