//! A send to a shared mailbox, against the barest write that its database can do.

use std::time::{Duration, Instant};

use drift_guard_benches::traffic::{PER_BOUNDARY, policy};
use drift_guard_benches::{Contest, Report, Table, message, senders, sized, time};
use drift_guard_core::{Dedup, Mailbox, Overflow};

const BARE: &str = "bare";
const SENDS: [(&str, bool); 2] = [("send", false), ("send with an id", true)];

fn main() {
    drift_guard_benches::run(|report| {
        let mut table =
            Table::new(["bare write", "its ns", "depth", "send ÷ it", "send with an id ÷ it"]);
        for depth in [1, 10_000] {
            sqlite(report, &mut table, depth);
        }
        #[cfg(feature = "redis")]
        for depth in [1, 10_000] {
            redis(report, &mut table, depth);
        }
        #[cfg(feature = "postgres")]
        postgres::run(report, &mut table);
        report.table("stores", &table);
    });
}

/// The peer has the store's durability: a write-ahead log, synced at checkpoints.
fn sqlite(report: &mut Report, table: &mut Table, depth: usize) {
    let directory = tempfile::tempdir().expect("there is a temporary directory");
    let file = |name: &str| format!("{}/{name}.db", directory.path().display());
    let peer = rusqlite::Connection::open(file(BARE)).expect("the file can be made");
    let setup = "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
                 CREATE TABLE mail (sender TEXT, text TEXT)";
    peer.execute_batch(setup).expect("the SQL is valid");
    let mut insert = peer.prepare("INSERT INTO mail VALUES (?, ?)").expect("the SQL is valid");
    let bare = |count| {
        time(count, || {
            let message = message("agent-0");
            insert.execute((message.sender(), message.text())).expect("the disk has room");
        })
    };
    compete(report, table, ("SQLite `INSERT`", bare), depth, file);
}

#[cfg(feature = "redis")]
fn redis(report: &mut Report, table: &mut Table, depth: usize) {
    let server = drift_guard_testkit::RedisServer::start(&[]);
    let mut peer = server.connect();
    let bare = |count| {
        time(count, || {
            let message = message("agent-0");
            let fields = ["sender", message.sender(), "text", message.text()];
            let added = redis::cmd("XADD").arg("mail").arg("*").arg(&fields).exec(&mut peer);
            added.expect("the server is up");
        })
    };
    compete(report, table, ("Redis `XADD`", bare), depth, |_| server.url());
}

#[cfg(feature = "postgres")]
mod postgres {
    use std::sync::mpsc;
    use std::time::{Duration, Instant};

    use drift_guard_benches::{Contest, Report, Table, message, time};
    use drift_guard_core::Mailbox;
    use drift_guard_testkit::PostgresServer;

    use super::{BARE, compete};

    /// With `fsync`, as a server is usually run; and without, which leaves only the store's own cost.
    pub fn run(report: &mut Report, sends: &mut Table) {
        let mut wakes = Table::new(["bare wake", "its ns", "send to wake ÷ it"]);
        for fsync in ["on", "off"] {
            let server = PostgresServer::start(&[&format!("fsync = {fsync}")]);
            for depth in [1, 10_000] {
                send(report, sends, &server, fsync, depth);
            }
            wake(report, &mut wakes, &server, fsync);
        }
        report.table("postgres-wake", &wakes);
    }

    /// The peer is a prepared statement, over the same loopback TCP.
    fn send(
        report: &mut Report,
        table: &mut Table,
        server: &PostgresServer,
        fsync: &str,
        depth: usize,
    ) {
        let peer = server.connect_by_tcp();
        peer.run("CREATE TABLE IF NOT EXISTS mail (sender text, text text)");
        let insert = peer.call(async |it| it.prepare("INSERT INTO mail VALUES ($1, $2)").await);
        let bare = |count| {
            time(count, || {
                let message = message("agent-0");
                peer.call(async |it| {
                    it.execute(&insert, &[&message.sender(), &message.text()]).await
                });
            })
        };
        let name = format!("Postgres `INSERT`, `fsync = {fsync}`");
        compete(report, table, (&name, bare), depth, |_| {
            format!("{}&schema=depth_{depth}", server.url())
        });
    }

    fn wake(report: &mut Report, table: &mut Table, server: &PostgresServer, fsync: &str) {
        let (notifier, mut listener) = (server.connect_by_tcp(), server.connect_by_tcp());
        listener.run("LISTEN mail");
        let bare = waker(
            move || drop(notifier.run("NOTIFY mail")),
            move || {
                listener.wait_for_notification();
                Instant::now()
            },
        );
        // Two stores, as in two processes, so that the wake goes through the server.
        let [sender, waiter] = ["sender", "waiter"].map(|name| {
            let store =
                drift_guard_store::open(format!("{}&application_name={name}", server.url()));
            let mailbox = Mailbox::builder().store(store.expect("the URL is valid")).open("coder");
            mailbox.expect("the name is valid")
        });
        let ours = waker(
            move || assert!(sender.send(message("agent-0")).is_ok()),
            move || {
                waiter.wait(None).expect("the store is up");
                let woke = Instant::now();
                let batch = waiter.take().expect("the store is up").expect("there is mail");
                batch.commit().expect("the store is up");
                woke
            },
        );
        let name = format!("`NOTIFY`, `fsync = {fsync}`");
        let contest = Contest::new(&name).with(BARE, bare).with("send", ours);
        let Some(timings) = report.time(contest) else { return };
        table.row([
            name,
            format!("{:.0}", timings.nanos(BARE)),
            timings.ratio("send", BARE).to_string(),
        ]);
    }

    /// Times from the start of `send` until `wait`, on another thread, says that it woke.
    fn waker(
        mut send: impl FnMut(),
        mut wait: impl FnMut() -> Instant + Send + 'static,
    ) -> impl FnMut(u64) -> Duration {
        let ((ask, asked), (tell, told)) = (mpsc::channel(), mpsc::channel());
        std::thread::spawn(move || asked.iter().try_for_each(|()| tell.send(wait())));
        let mut once = move || {
            ask.send(()).expect("the thread runs");
            // Long enough for the waiter to look, and fall asleep.
            std::thread::sleep(Duration::from_millis(2));
            let began = Instant::now();
            send();
            told.recv().expect("the thread runs").duration_since(began)
        };
        // The first wake pays for the connections.
        once();
        move |count| (0..count).map(|_| once()).sum()
    }
}

fn compete(
    report: &mut Report,
    table: &mut Table,
    (peer, bare): (&str, impl FnMut(u64) -> Duration),
    depth: usize,
    location: impl Fn(&str) -> String,
) {
    let mut contest = Contest::new(format!("{peer}, depth {depth}")).with(BARE, bare);
    for (name, with_ids) in SENDS {
        let mut stream = Stream::new(&location(name), name, sized(depth, 100), with_ids);
        contest = contest.with(name, move |count| stream.time_sends(count));
    }
    let Some(timings) = report.time(contest) else { return };
    let ratios = SENDS.map(|(name, _)| timings.ratio(name, BARE).to_string());
    let figures = [peer.to_owned(), format!("{:.0}", timings.nanos(BARE)), depth.to_string()];
    table.row(figures.into_iter().chain(ratios));
}

/// Eight senders, and a taker, not timed, that holds the mailbox near one depth.
struct Stream {
    mailbox: Mailbox,
    senders: Vec<String>,
    with_ids: bool,
    sent: usize,
    pending: usize,
    depth: usize,
}

impl Stream {
    fn new(location: &str, name: &str, depth: usize, with_ids: bool) -> Self {
        let store = drift_guard_store::open(location).expect("the location is valid");
        let policy = policy(Overflow::Fair, Dedup::Id, 2 * depth + 16 * PER_BOUNDARY);
        // Enough to fill the history too, as in a mailbox that has been in use.
        let warm_up = depth + sized(policy.history, 10);
        let mailbox = Mailbox::builder().store(store).policy(policy).open(name);
        let mailbox = mailbox.expect("the policy is valid");
        let mut stream =
            Self { mailbox, senders: senders(8), with_ids, sent: 0, pending: 0, depth };
        stream.time_sends(warm_up as u64);
        stream
    }

    fn time_sends(&mut self, count: u64) -> Duration {
        (0..count).map(|_| self.time_send()).sum()
    }

    fn time_send(&mut self) -> Duration {
        // A deep mailbox swings by some hundreds, so that the work which a send leaves to every
        // 64th falls on the sends and not on the taker.
        if self.pending >= self.depth + self.depth / 20 {
            while self.pending >= self.depth {
                let batch = self.mailbox.take().expect("the store is up").expect("there is mail");
                self.pending -= batch.commit().expect("the store is up").delivered;
            }
        }
        (self.sent, self.pending) = (self.sent + 1, self.pending + 1);
        let began = Instant::now();
        let mut message = message(&self.senders[self.sent % self.senders.len()]);
        if self.with_ids {
            // Scattered, as random ids are.
            let id = (self.sent as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            message = message.with_id(format!("{id:016x}"));
        }
        self.mailbox.send(message).expect("there is room");
        began.elapsed()
    }
}
