//! 32 processes that send to one Redis mailbox over a slow network, and the agent that reads it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use drift_guard_benches::{Spread, Table, message, sized};
use drift_guard_core::{Error, Mailbox, Policy};
use drift_guard_testkit::RedisServer;

const SENDER: &str = "DRIFT_GUARD_BENCH_SENDER";
const XADD: &str = "xadd";
const ROUNDS: usize = 5;

fn main() {
    if let Ok(url) = env::var(SENDER) {
        return send_on_demand(&url);
    }
    drift_guard_benches::run(|report| {
        if !report.has_tables() {
            return;
        }
        let mut table = Table::new([
            "mailbox",
            "round trip",
            "`XADD` a second",
            "sends a second",
            "sends ÷ `XADD`",
            "quiet boundary, ms",
            "in the flood ÷ quiet",
        ]);
        let roomy = Policy::default().with_max_messages(1_000_000).with_max_bytes(1 << 30);
        for (name, policy) in [("has room", roomy), ("is full", Policy::default())] {
            for millis in [5, 20] {
                let figures = measure(&policy, Duration::from_millis(millis));
                table.row([name.into(), format!("{millis} ms")].into_iter().chain(figures));
            }
        }
        report.table("flood", &table);
    });
}

fn measure(policy: &Policy, round_trip: Duration) -> [String; 5] {
    let server = RedisServer::start(&[]);
    let url = format!("redis://127.0.0.1:{}", slow_link(server.port, round_trip));
    let mut senders: Vec<_> = (0..sized(32, 2)).map(|_| Sender::start(&url)).collect();
    let length = Duration::from_millis(sized(3000, 50) as u64);
    let (mut bare, mut ours, mut quiet, mut flooded) = (vec![], vec![], vec![], vec![]);
    for round in 0..sized(ROUNDS, 1) {
        let name = format!("coder-{round}");
        let agent = open(&url, &name, Some(policy));
        let near = open(&server.url(), &name, None);
        quiet.push(boundaries(&agent, length / 3, || assert!(near.send(message("pm")).is_ok())));
        bare.push(flood(&mut senders, XADD, length, || ()));
        ours.push(flood(&mut senders, &name, length, || {
            near.wait(None).expect("the server is up");
            flooded.push(boundaries(&agent, length * 3 / 4, || ()));
        }));
    }
    let ratios = |a: &[f64], b: &[f64]| Spread::of(a.iter().zip(b).map(|(a, b)| a / b).collect());
    let median = |values: &[f64]| format!("{:.0}", Spread::of(values.to_vec()).median);
    let [rate, slowdown] =
        [ratios(&ours, &bare), ratios(&flooded, &quiet)].map(|it| it.to_string());
    [median(&bare), median(&ours), rate, median(&quiet), slowdown]
}

/// The mean milliseconds of a take and its commit, for an agent that works 100 ms between them.
fn boundaries(agent: &Mailbox, length: Duration, before_each: impl Fn()) -> f64 {
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.is_empty() || began.elapsed() < length {
        thread::sleep(Duration::from_millis(sized(100, 1) as u64));
        before_each();
        let start = Instant::now();
        if let Some(batch) = agent.take().expect("the server is up") {
            batch.commit().expect("the server is up");
            times.push(start.elapsed().as_secs_f64() * 1e3);
        }
    }
    times.iter().sum::<f64>() / times.len() as f64
}

/// How many sends a second were answered.
fn flood(senders: &mut [Sender], target: &str, length: Duration, meanwhile: impl FnOnce()) -> f64 {
    for sender in &mut *senders {
        let orders = sender.process.stdin.as_mut().expect("it is piped");
        writeln!(orders, "{target} {}", length.as_millis()).expect("the sender runs");
    }
    meanwhile();
    let rate = |sender: &mut Sender| {
        let mut line = String::new();
        sender.answers.read_line(&mut line).expect("the sender runs");
        line.trim().parse::<f64>().expect("the sender answers")
    };
    senders.iter_mut().map(rate).sum()
}

struct Sender {
    process: Child,
    answers: BufReader<ChildStdout>,
}

impl Sender {
    fn start(url: &str) -> Self {
        let mut command = Command::new(env::current_exe().expect("the benchmark has a path"));
        command.env(SENDER, url).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().expect("the sender starts");
        Self { answers: BufReader::new(process.stdout.take().expect("it is piped")), process }
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.process.wait().expect("the sender ends with its input");
    }
}

/// For each line of input, sends to its target for its milliseconds, and prints the rate.
fn send_on_demand(url: &str) {
    let name = format!("agent-{}", std::process::id());
    let peer = redis::Client::open(url).and_then(|client| client.get_connection());
    let mut peer = peer.expect("the server is up");
    for line in io::stdin().lines().map_while(Result::ok) {
        let (target, millis) = line.split_once(' ').expect("the order has two words");
        let length = Duration::from_millis(millis.parse().expect("it is a number"));
        let (mailbox, began, mut count) = (open(url, target, None), Instant::now(), 0);
        while count == 0 || began.elapsed() < length {
            let message = message(&name);
            if target == XADD {
                let fields = ["*", "sender", message.sender(), "text", message.text()];
                redis::cmd("XADD").arg("mail").arg(&fields).exec(&mut peer).expect("it is up");
            } else if let Err(Error::Store(error)) = mailbox.send(message) {
                panic!("{error}");
            }
            count += 1;
        }
        println!("{}", f64::from(count) / began.elapsed().as_secs_f64());
    }
}

fn open(url: &str, name: &str, policy: Option<&Policy>) -> Mailbox {
    let builder = Mailbox::builder().store(drift_guard_store::open(url).expect("the URL is valid"));
    let mailbox = match policy {
        Some(policy) => builder.policy(policy.clone()).open(name),
        None => builder.open(name),
    };
    let mailbox = mailbox.expect("the name is valid");
    // A mailbox has the policy of the agent that last looked at it.
    assert!(policy.is_none() || mailbox.take().is_ok());
    mailbox
}

/// The port of a relay that holds each request back for `round_trip`.
fn slow_link(server_port: u16, round_trip: Duration) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a port is free");
    let port = listener.local_addr().expect("it is bound").port();
    let pass = |mut from: TcpStream, mut to: TcpStream, delay| -> io::Result<()> {
        let mut buffer = vec![0; 1 << 20];
        to.set_nodelay(true)?;
        while let length @ 1.. = from.read(&mut buffer)? {
            thread::sleep(delay);
            to.write_all(&buffer[..length])?;
        }
        to.shutdown(Shutdown::Both)
    };
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (client, server) =
                (listener.accept()?.0, TcpStream::connect(("127.0.0.1", server_port))?);
            let (replies, back) = (server.try_clone()?, client.try_clone()?);
            thread::spawn(move || pass(client, server, round_trip));
            thread::spawn(move || pass(replies, back, Duration::ZERO));
        }
    });
    port
}
