//! What holds on every store.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use drift_guard_core::store::{Conclusion, Intent};
use drift_guard_core::{
    Dedup, Fate, Mailbox, ManualClock, Message, Overflow, Policy, Registry, Sent, Seq, StoreError,
    Waited,
};

use crate::place::{Place, eventually, note, on_every_store, pending_texts, roomy};

on_every_store! {
    the_property_suite_passes,
    the_adapters_conform,
    a_deep_mailbox_behaves_as_in_memory,
    a_lease_ends_by_the_stores_clock,
    a_late_commit_leaves_another_takers_batch,
    two_takers_never_hold_the_same_message,
    a_waiter_sees_another_handles_mail,
    odd_names_keep_their_own_mail,
    extreme_values_survive,
    an_erased_mailbox_is_new_to_every_handle,
    a_failed_or_panicking_transaction_leaves_nothing,
    looking_creates_no_mailbox,
}

fn the_property_suite_passes(place: &Place) {
    drift_guard_core::testing::check_against_model(&place.builder(), 64);
}

fn the_adapters_conform(place: &Place) {
    let (builder, opened) = (place.builder(), std::cell::Cell::new(0));
    let open = |policy| {
        opened.update(|count| count + 1);
        builder.clone().policy(policy).open(&opened.get().to_string())
    };
    drift_guard_adapters::conformance::check_built_in(open).unwrap();
}

/// The property suite's mailboxes are too small for the ledger's batches and read-ahead, and it
/// has one handle, whose cache is never stale.
fn a_deep_mailbox_behaves_as_in_memory(place: &Place) {
    let cases = [(Overflow::Fair, 3), (Overflow::Fair, 150), (Overflow::DropOldest, 150)];
    for (seed, (overflow, senders)) in cases.into_iter().enumerate() {
        let (mut random, clock) =
            (fastrand::Rng::with_seed(seed as u64), Arc::new(ManualClock::default()));
        let policy = Policy::default().with_overflow(overflow).with_dedup(Dedup::Content);
        let policy = policy.with_max_messages(200).with_boundary_bytes(1400).with_history(150);
        let [memory, first, second] =
            [Mailbox::builder(), place.builder(), place.builder()].map(|it| {
                it.policy(policy.clone()).clock(clock.clone()).open(&seed.to_string()).unwrap()
            });
        for _ in 0..10 {
            let pair = [&memory, if random.bool() { &first } else { &second }];
            let plain = random.bool();
            for _ in 0..random.usize(..220) {
                let message = random_message(&mut random, senders, plain);
                let [a, b] =
                    pair.map(|it| it.send(message.clone()).map_err(|error| error.to_string()));
                assert_eq!(a, b);
            }
            clock.advance(Duration::from_secs(1));
            let [a, b] = pair.map(|mailbox| mailbox.take().unwrap().unwrap());
            assert_eq!(a.blocks(), b.blocks());
            if random.u8(..3) > 0 {
                assert_eq!(a.commit().unwrap(), b.commit().unwrap());
            }
        }
        let status = second.status().unwrap();
        assert_eq!(status.counters, memory.status().unwrap().counters);
        assert!(status.counters.evicted > 0 && status.counters.superseded > 0, "{status:?}");
        for seq in (1..=status.counters.queued).map(Seq) {
            assert_eq!(first.fate(seq).unwrap(), memory.fate(seq).unwrap());
        }
        assert_eq!(first.drain().unwrap(), memory.drain().unwrap());
    }
}

fn random_message(random: &mut fastrand::Rng, senders: usize, plain: bool) -> Message {
    let sender = random.usize(..senders).min(random.usize(..senders));
    let message = Message::new(format!("s{sender}"), random.u16(..3000).to_string());
    match if plain { u8::MAX } else { random.u8(..8) } {
        0 => message.with_urgent(true),
        1 => message.with_key(random.u8(..2).to_string()),
        2 => message.with_ttl(Duration::from_secs(random.u64(1..5))),
        3 | 4 => message.with_id(random.u8(..).to_string()),
        _ => message,
    }
}

fn a_lease_ends_by_the_stores_clock(place: &Place) {
    let dead = place.mailbox_with(Policy::default().with_lease(Duration::from_millis(200)));
    dead.send(note("first")).unwrap();
    let _never_settled = dead.take().unwrap().unwrap().detach();
    let heir = place.mailbox_with(Policy::default());
    let batch = eventually(|| heir.take().unwrap());
    assert_eq!(batch.entries().next().unwrap().message, note("first"));
    assert_eq!(batch.commit().unwrap().delivered, 1);
}

fn a_late_commit_leaves_another_takers_batch(place: &Place) {
    let clock = Arc::new(ManualClock::default());
    let [slow, quick] =
        [(); 2].map(|()| place.builder().clock(clock.clone()).open("coder").unwrap());
    let seq = slow.send(note("first")).unwrap().seq();
    let late = slow.take().unwrap().unwrap();
    assert!(quick.take().unwrap().is_none());
    clock.advance(Policy::default().lease);
    let batch = quick.take().unwrap().unwrap();

    let settlement = late.commit().unwrap();
    assert_eq!((settlement.delivered, settlement.retaken), (0, 1));
    assert_eq!(slow.fate(seq).unwrap(), Some(Fate::InFlight));
    drop(batch);
    assert_eq!(pending_texts(&slow), ["first"]);
}

pub fn two_takers_never_hold_the_same_message(place: &Place) {
    const EACH: usize = 150;
    let policy = roomy().with_boundary_bytes(400).with_lease(Duration::from_secs(3600));
    let (delivered, held) = (Mutex::new(BTreeSet::new()), AtomicBool::new(false));
    std::thread::scope(|scope| {
        for sender in ["a", "b", "c", "d"] {
            let mailbox = place.mailbox_with(policy.clone());
            scope.spawn(move || {
                for n in 0..EACH {
                    let sent = mailbox.send(Message::new(sender, n.to_string())).unwrap();
                    assert!(matches!(sent, Sent::Queued(_)));
                }
            });
        }
        for _ in 0..3 {
            scope.spawn(|| {
                let mailbox = place.mailbox_with(policy.clone());
                eventually(|| {
                    if let Some(batch) = mailbox.take().unwrap() {
                        assert!(!held.swap(true, Ordering::SeqCst), "two batches are in flight");
                        for message in batch.entries().map(|entry| &entry.message) {
                            let name = format!("{} {}", message.sender(), message.text());
                            assert!(
                                delivered.lock().unwrap().insert(name),
                                "{message:?} came twice"
                            );
                        }
                        held.store(false, Ordering::SeqCst);
                        batch.commit().unwrap();
                    }
                    (delivered.lock().unwrap().len() == 4 * EACH).then_some(())
                });
            });
        }
    });
    let counters = place.mailbox().status().unwrap().counters;
    assert_eq!([counters.queued, counters.delivered], [4 * EACH as u64; 2]);
}

fn a_waiter_sees_another_handles_mail(place: &Place) {
    let (waiter, sender) = (place.mailbox(), place.mailbox());
    let waiter = std::thread::spawn(move || waiter.wait(Some(Duration::from_secs(120))).unwrap());
    eventually(|| sender.status().unwrap().last_read);
    sender.send(note("wake up")).unwrap();
    assert_eq!(waiter.join().unwrap(), Waited::Mail);
}

pub const ODD_NAMES: [&str; 10] =
    ["%7B", "*", "A", "a", "a b", "a'; DROP TABLE records; --", "a}:records", "{}", "}{", "편지"];

fn odd_names_keep_their_own_mail(place: &Place) {
    let registry = Registry::with_builder(place.builder(), 100).unwrap();
    for name in ODD_NAMES {
        registry.get(name).unwrap().send(note(name)).unwrap();
    }
    assert_eq!(registry.names().unwrap(), ODD_NAMES);
    for name in ODD_NAMES {
        assert_eq!(registry.end(name).unwrap(), [note(name)]);
    }
    assert_eq!(registry.names().unwrap(), [""; 0]);
}

fn extreme_values_survive(place: &Place) {
    let policy = Policy::default().with_lease(Duration::MAX).with_block_timeout(Duration::MAX);
    let policy = policy.with_max_messages(usize::MAX).with_max_bytes(usize::MAX);
    let policy = policy.with_boundary_bytes(usize::MAX).with_history(usize::MAX);
    let messages = [
        Message::new("a\0\u{10ffff}", "\0\"\\\r\n\u{feff}").with_id("007").with_key("\0"),
        Message::new("a", "x".repeat(1 << 20)).with_id("1.50").with_ttl(Duration::MAX),
        Message::new("a\0", "true").with_id("true").with_ttl(Duration::new(86_400 * 45, 1)),
    ];
    for message in &messages {
        place.mailbox_with(policy.clone()).send(message.clone()).unwrap();
    }
    let mailbox = place.mailbox();
    assert_eq!(mailbox.status().unwrap().policy, policy);
    assert_eq!(mailbox.fate(Seq(u64::MAX)).unwrap(), None);
    let batch = mailbox.take().unwrap().unwrap();
    assert!(batch.entries().map(|entry| &entry.message).eq(&messages));
    assert_eq!(batch.commit().unwrap().delivered, 3);
}

fn an_erased_mailbox_is_new_to_every_handle(place: &Place) {
    let (holder, registry) = (place.mailbox(), Registry::with_builder(place.builder(), 1).unwrap());
    holder.send(note("old").with_id("1")).unwrap();
    registry.end("coder").unwrap();
    registry.get("coder").unwrap().send(note("other")).unwrap();
    // The handle's last view says that this is a duplicate.
    assert_eq!(holder.send(note("new").with_id("1")).unwrap(), Sent::Queued(Seq(2)));
    assert_eq!(pending_texts(&holder), ["other", "new"]);
}

fn a_failed_or_panicking_transaction_leaves_nothing(place: &Place) {
    let store = drift_guard_store::open(&place.url).unwrap();
    let mailbox = Mailbox::builder().store(store.clone()).open("coder").unwrap();
    mailbox.send(note("kept").with_id("1")).unwrap();
    let spoil = |end: fn() -> Result<Conclusion, StoreError>| {
        store.transact("coder", Intent::Write, &mut |_, ledger| {
            ledger.free_id("1", Seq(1))?;
            end()
        })
    };
    let error = spoil(|| Err(StoreError::new("second thoughts"))).unwrap_err();
    assert!(error.to_string().ends_with("second thoughts"));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| spoil(|| panic!()))).is_err());
    assert_eq!(mailbox.send(note("kept").with_id("1")).unwrap(), Sent::Duplicate(Seq(1)));
    assert_eq!(place.mailbox().take().unwrap().unwrap().len(), 1);
}

fn looking_creates_no_mailbox(place: &Place) {
    let mailbox = place.mailbox();
    assert_eq!((mailbox.pending().unwrap(), mailbox.seq_of("1").unwrap()), (0, None));
    assert_eq!(drift_guard_store::open(&place.url).unwrap().names().unwrap(), [""; 0]);
}

/// Sends while the store is stalled. `resume` runs on the runtime's only thread, so it is reached
/// only if the send has left that thread free.
pub fn assert_the_runtime_goes_on(mailbox: Mailbox, resume: impl FnOnce()) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        let send = tokio::spawn(async move { mailbox.send_async(note("patient")).await });
        tokio::time::sleep(Duration::from_millis(100)).await;
        assert!(!send.is_finished());
        resume();
        assert!(matches!(send.await.unwrap().unwrap(), Sent::Queued(_)));
    });
}
