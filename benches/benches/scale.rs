//! A message's way through a registry of 100,000 mailboxes, against one of 100, on each store.

use std::time::Duration;

use drift_guard_benches::{Contest, Report, Table, message, senders, sized, time};
use drift_guard_core::{Mailbox, MailboxBuilder, Registry};

const FEW: &str = "100 mailboxes";
const MANY: &str = "100,000 mailboxes";

fn main() {
    drift_guard_benches::run(|report| {
        let mut table = Table::new(["store", "100 mailboxes, µs", "100,000, µs", "ratio"]);
        compete(report, &mut table, "memory", |_| Mailbox::builder());

        let directory = tempfile::tempdir().expect("there is a temporary directory");
        compete(report, &mut table, "SQLite", |n| {
            on(&format!("{}/{n}.db", directory.path().display()))
        });

        #[cfg(feature = "redis")]
        {
            let servers = [(); 2].map(|()| drift_guard_testkit::RedisServer::start(&[]));
            compete(report, &mut table, "Redis", |n| on(&servers[n].url()));
        }
        report.table("scale", &table);
    });
}

fn on(location: &str) -> MailboxBuilder {
    Mailbox::builder().store(drift_guard_store::open(location).expect("the location is valid"))
}

fn compete(
    report: &mut Report,
    table: &mut Table,
    store: &str,
    builder: impl Fn(usize) -> MailboxBuilder,
) {
    let contest = Contest::new(format!("scale, {store}"))
        .with(FEW, round_trips(builder(0), sized(100, 5)))
        .with(MANY, round_trips(builder(1), sized(100_000, 20)));
    let Some(timings) = report.time(contest) else { return };
    let micros = |name| format!("{:.1}", timings.nanos(name).median / 1e3);
    table.row([store.to_owned(), micros(FEW), micros(MANY), timings.ratio(MANY, FEW).to_string()]);
}

/// Finds a mailbox by name, then sends, takes and commits one message.
fn round_trips(builder: MailboxBuilder, mailboxes: usize) -> impl FnMut(u64) -> Duration {
    let registry = Registry::with_builder(builder, mailboxes).expect("the bound is valid");
    let (names, mut next) = (senders(mailboxes), None);
    move |count| {
        let next = next.get_or_insert_with(|| {
            for name in &names {
                registry
                    .get(name)
                    .and_then(|mailbox| mailbox.send(message("pm")))
                    .expect("there is room");
            }
            0
        });
        time(count, || {
            // A prime stride visits every mailbox, in no order that a cache could use.
            *next = (*next + 7919) % names.len();
            let mailbox = registry.get(&names[*next]).expect("the name is known");
            mailbox.send(message("pm")).expect("there is room");
            mailbox
                .take()
                .expect("the store is up")
                .expect("there is mail")
                .commit()
                .expect("the store is up");
        })
    }
}
