//! Sends through `serve`, against sends through the library to the same mailboxes.

use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use drift_guard_benches::traffic::policy;
use drift_guard_benches::{Report, Spread, Table, message};
use drift_guard_core::{Dedup, Mailbox, Overflow};
use drift_guard_testkit::{PostgresServer, RedisServer};
use serde_json::json;
use ureq::Agent;

use crate::client::client;
use crate::servers::{Server, mailboxes, program, sqlite};

const MAILBOXES: usize = 1000;
const CONNECTIONS: usize = 64;
const ROUNDS: usize = 5;
const ROUND_TIME: Duration = Duration::from_millis(700);
const SENDER: &str = "ci";

pub fn run(report: &Report) {
    let mut table = Table::new([
        "store",
        "library, 1 thread",
        "library, 64 threads",
        "`serve`",
        "`serve` ÷ the library's best",
    ]);
    compare(&mut table, "SQLite", &sqlite().1);
    compare(&mut table, "Redis", &RedisServer::start(&[]).url());
    compare(&mut table, "Postgres", &PostgresServer::start(&["fsync = on"]).url());
    report.table("serve", &table);
}

fn compare(table: &mut Table, name: &str, store: &str) {
    let builder = mailboxes(store).policy(policy(Overflow::Fair, Dedup::Id, 100_000));
    let open = |number| builder.open(&format!("agent-{number}")).expect("the name is valid");
    let mailboxes: Vec<Mailbox> = (0..MAILBOXES).map(open).collect();
    let by_library = |_, number: usize| {
        mailboxes[number % MAILBOXES].send(message(SENDER)).expect("the mailbox has room");
    };
    // This makes the mailboxes, with the policy that the server then finds.
    (0..MAILBOXES).for_each(|number| by_library(0, number));

    let authorization = format!("Bearer {}", add_token(store));
    let server = Server::drift_guard(store, &["serve", "--rate", "1000000"]);
    let clients: Vec<Agent> = (0..CONNECTIONS).map(|_| client()).collect();
    let body = json!({"text": message(SENDER).text()}).to_string();
    let by_http = |thread: usize, number: usize| {
        let url = format!("{}/v1/agents/agent-{}/messages", server.url, number % MAILBOXES);
        let response =
            clients[thread].post(url).header("authorization", &authorization).send(&body);
        let answer = response.and_then(|mut it| it.body_mut().read_to_string());
        assert!(answer.as_ref().is_ok_and(|it| it.contains("\"queued\"")), "{answer:?}");
    };

    let sent = AtomicUsize::new(MAILBOXES);
    let round = || {
        [
            rate(1, &sent, by_library),
            rate(CONNECTIONS, &sent, by_library),
            rate(CONNECTIONS, &sent, by_http),
        ]
    };
    // The first round opens the connections.
    round();
    let rounds: Vec<[f64; 3]> = (0..ROUNDS).map(|_| round()).collect();
    let pending = mailboxes.iter().map(|it| it.pending().expect("the store is up"));
    assert_eq!(
        pending.sum::<usize>(),
        sent.into_inner(),
        "every send that counted is in the store"
    );

    let median =
        |n: usize| format!("{:.0}", Spread::of(rounds.iter().map(|it| it[n]).collect()).median);
    let ratio = Spread::of(rounds.iter().map(|[one, many, http]| http / one.max(*many)).collect());
    table.row([name.to_owned(), median(0), median(1), median(2), ratio.to_string()]);
}

/// Sends a second. `send` is given the number of its thread, and that of the message.
fn rate(threads: usize, sent: &AtomicUsize, send: impl Fn(usize, usize) + Sync) -> f64 {
    let (began, before, send) = (Instant::now(), sent.load(Ordering::Relaxed), &send);
    thread::scope(|scope| {
        for thread in 0..threads {
            scope.spawn(move || {
                while began.elapsed() < ROUND_TIME {
                    send(thread, sent.fetch_add(1, Ordering::Relaxed));
                }
            });
        }
    });
    (sent.load(Ordering::Relaxed) - before) as f64 / began.elapsed().as_secs_f64()
}

fn add_token(store: &str) -> String {
    let mut command = Command::new(program("DRIFT_GUARD_BINARY"));
    let output = command.args(["token", "add", SENDER, "--store", store]).env_clear().output();
    let output = output.expect("the command starts");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
