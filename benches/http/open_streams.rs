//! A relay's memory while 1,000 answers are under way.

use drift_guard_benches::{Report, Table, message};

use crate::client::{ask_model, client};
use crate::servers::{Server, mailboxes, sqlite};
use crate::transcript::{SIZES, Transcript};
use crate::upstream::{Answer, Upstream};

const STREAMS: usize = 1000;

pub fn run(report: &Report) {
    let mut table =
        Table::new(["request", "nginx, MB", "proxy, MB", "proxy with mail for each, MB"]);
    let upstream = Upstream::start();
    upstream.answer_with(Answer::Endless);
    for (size, bytes) in SIZES {
        let transcript = Transcript::of(bytes);
        let request = transcript.request(transcript.steps(), true);
        let nginx = peak(&Server::nginx(&upstream), &upstream, &request, false);
        let [quiet, with_mail] = [false, true].map(|has_mail| {
            let (_directory, store) = sqlite();
            let mailboxes = mailboxes(&store);
            for number in (0..STREAMS).filter(|_| has_mail) {
                let mailbox = mailboxes.open(&format!("agent-{number}"));
                mailbox.and_then(|it| it.send(message("new-sender"))).expect("the store is up");
            }
            let proxy = Server::drift_guard(&store, &["proxy", "--upstream", &upstream.url()]);
            peak(&proxy, &upstream, &request, has_mail)
        });
        table.row([size.to_owned(), nginx, quiet, with_mail]);
    }
    report.table("open streams", &table);
}

/// Each stream is another agent's, and has had its first event when the next one is opened.
fn peak(relay: &Server, upstream: &Upstream, request: &str, has_mail: bool) -> String {
    let client = client();
    let open = |number| {
        let stream = ask_model(&client, &format!("{}/a/agent-{number}", relay.url), &[], request);
        assert_eq!(upstream.next_request().count("new-sender"), usize::from(has_mail));
        stream
    };
    let _streams: Vec<_> = (0..STREAMS).map(open).collect();
    format!("{:.0}", relay.peak_megabytes())
}
