//! What a relay adds to the time until an answer's first byte.

use std::time::{Duration, Instant};
use std::{io, thread};

use drift_guard_benches::{Report, Spread, Table, message};
use drift_guard_core::MailboxBuilder;
use ureq::Agent;

use crate::client::{ask_model, client};
use crate::servers::{Server, mailboxes, sqlite};
use crate::transcript::{SIZES, Transcript};
use crate::upstream::{Answer, Upstream};

const ROUNDS: usize = 5;
const REQUESTS_A_ROUND: usize = 25;
const BLOCKS: usize = 3;
/// So that what one contestant does after its answer does not slow the next.
const PAUSE: Duration = Duration::from_millis(3);

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Direct,
    Nginx,
    /// It is asked for a whole answer, since on Node.js 20 it fails a streamed one with status 500.
    Gateway,
    Proxy {
        has_mail: bool,
        has_blocks: bool,
    },
}

const CASES: [(&str, Way); 4] = [
    ("nothing", Way::Proxy { has_mail: false, has_blocks: false }),
    ("new mail", Way::Proxy { has_mail: true, has_blocks: false }),
    ("blocks", Way::Proxy { has_mail: false, has_blocks: true }),
    ("both", Way::Proxy { has_mail: true, has_blocks: true }),
];
const PEERS: [Way; 3] = [Way::Direct, Way::Nginx, Way::Gateway];

struct Bench {
    client: Agent,
    upstream: Upstream,
    nginx: Server,
    gateway: Server,
    proxy: Server,
    mailboxes: MailboxBuilder,
}

/// The requests of one conversation.
struct Requests {
    earlier: [String; BLOCKS],
    streamed: String,
    whole: String,
}

/// Each way's median milliseconds.
struct Round(Vec<(Way, f64)>);

pub fn run(report: &Report) {
    let mut peers =
        Table::new(["upstream waits", "request", "direct, ms", "nginx adds", "the gateway adds"]);
    let mut ours =
        Table::new(["upstream waits", "request", "to place", "adds, ms", "÷ nginx", "÷ gateway"]);
    for delay in [0, 20] {
        for (size, bytes) in SIZES {
            let rounds = measure(&Transcript::of(bytes), Duration::from_millis(delay));
            eprintln!("measured {size} with a wait of {delay} ms");
            let spread = |of: &dyn Fn(&Round) -> f64| Spread::of(rounds.iter().map(of).collect());
            let added = |way| format!("{:.2}", spread(&|it| it.added(way)).median);
            let labels = [format!("{delay} ms"), size.to_owned()];
            let direct = format!("{:.2}", spread(&|it| it.millis(Way::Direct)).median);
            let others = PEERS[1..].iter().copied().map(added);
            peers.row(labels.iter().cloned().chain([direct]).chain(others));
            for (case, way) in CASES {
                ours.row(labels.iter().cloned().chain([
                    case.to_owned(),
                    added(way),
                    format!("{:.1}", spread(&|it| it.added(way) / it.added(Way::Nginx))),
                    spread(&|it| it.added(way) / it.added(Way::Gateway)).to_string(),
                ]));
            }
        }
    }
    report.table("first byte, peers", &peers);
    report.table("first byte", &ours);
}

fn measure(transcript: &Transcript, delay: Duration) -> Vec<Round> {
    let steps = transcript.steps();
    assert!(steps > BLOCKS);
    let requests = Requests {
        earlier: std::array::from_fn(|n| transcript.request((n + 1) * steps / (BLOCKS + 1), true)),
        streamed: transcript.request(steps, true),
        whole: transcript.request(steps, false),
    };
    let (upstream, (_directory, store)) = (Upstream::start(), sqlite());
    let bench = Bench {
        client: client(),
        nginx: Server::nginx(&upstream),
        gateway: Server::gateway(),
        proxy: Server::drift_guard(&store, &["proxy", "--upstream", &upstream.url()]),
        mailboxes: mailboxes(&store),
        upstream,
    };
    // The first round opens the connections, and lets Node.js compile the gateway.
    bench.round(0, &requests, Duration::ZERO);
    (1..=ROUNDS).map(|round| bench.round(round, &requests, delay)).collect()
}

impl Bench {
    fn round(&self, round: usize, requests: &Requests, delay: Duration) -> Round {
        let ways = PEERS.into_iter().chain(CASES.map(|(_, way)| way));
        let mut times: Vec<(Way, Vec<f64>)> = ways.map(|way| (way, Vec::new())).collect();
        for number in 0..REQUESTS_A_ROUND {
            // A new one each time, or the new mail of one request would be a block in the next.
            let conversation = format!("{round}-{number}");
            for (way, _) in &times {
                self.prepare(*way, &conversation, requests);
            }
            fastrand::shuffle(&mut times);
            for (way, times) in &mut times {
                times.push(self.time(*way, &conversation, requests, delay).as_secs_f64() * 1e3);
            }
        }
        Round(times.into_iter().map(|(way, times)| (way, Spread::of(times).median)).collect())
    }

    /// Leaves the blocks and the mail that the timed request is to get.
    fn prepare(&self, way: Way, conversation: &str, requests: &Requests) {
        let Way::Proxy { has_mail, has_blocks } = way else { return };
        let mailbox = self.mailboxes.open(&agent(has_mail, has_blocks)).expect("the name is valid");
        let send = |sender| mailbox.send(message(sender)).expect("the mailbox has room");
        for request in requests.earlier.iter().filter(|_| has_blocks) {
            let seq = send("earlier-sender").seq();
            self.upstream.answer_with(Answer::Stream(Duration::ZERO));
            self.ask(way, conversation, request);
            self.upstream.next_request();
            let fate = mailbox.wait_for_fate(seq, Some(Duration::from_secs(10)));
            assert_eq!(fate.expect("the store is up"), Some(drift_guard_core::Fate::Delivered));
        }
        if has_mail {
            send("new-sender");
        }
    }

    /// Without the upstream's wait.
    fn time(&self, way: Way, conversation: &str, requests: &Requests, delay: Duration) -> Duration {
        let (answer, request) = match way {
            Way::Gateway => (Answer::Whole(delay), &requests.whole),
            _ => (Answer::Stream(delay), &requests.streamed),
        };
        self.upstream.answer_with(answer);
        thread::sleep(PAUSE);
        let took = self.ask(way, conversation, request);
        let received = self.upstream.next_request();
        let expected = match way {
            Way::Proxy { has_mail, has_blocks } => {
                [has_mail.into(), BLOCKS * usize::from(has_blocks)]
            }
            _ => [0, 0],
        };
        assert_eq!(["new-sender", "earlier-sender"].map(|it| received.count(it)), expected);
        assert!(received.body.len() >= request.len(), "some of the request was lost");
        took - received.thought_for
    }

    /// Reads the whole answer, and says when its first byte came.
    fn ask(&self, way: Way, conversation: &str, request: &str) -> Duration {
        let upstream = self.upstream.url();
        let mut headers = vec![("x-session-id", conversation)];
        let url = match way {
            Way::Direct => upstream.clone(),
            Way::Nginx => self.nginx.url.clone(),
            Way::Gateway => {
                headers.push(("x-portkey-provider", "openai"));
                headers.push(("x-portkey-custom-host", &upstream));
                format!("{}/v1", self.gateway.url)
            }
            Way::Proxy { has_mail, has_blocks } => {
                format!("{}/a/{}", self.proxy.url, agent(has_mail, has_blocks))
            }
        };
        let began = Instant::now();
        let mut rest = ask_model(&self.client, &url, &headers, request);
        let took = began.elapsed();
        io::copy(&mut rest, &mut io::sink()).expect("the answer is whole");
        took
    }
}

fn agent(has_mail: bool, has_blocks: bool) -> String {
    format!("mail-{has_mail}-blocks-{has_blocks}")
}

impl Round {
    fn millis(&self, way: Way) -> f64 {
        self.0.iter().find(|it| it.0 == way).expect("every way is timed").1
    }

    fn added(&self, way: Way) -> f64 {
        self.millis(way) - self.millis(Way::Direct)
    }
}
