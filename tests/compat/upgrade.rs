//! The released command and libraries beside today's, on one store.

use std::fs;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::sync::Once;
use std::time::Duration;

use drift_guard_testkit::{RedisServer, SPARE_PORT};
use serde_json::{Value, json};

const TODAYS: &str = env!("CARGO_BIN_EXE_drift-guard");
const RELEASED: &str = env!("CARGO_BIN_EXE_released_command");
const NOTICE: &str = "upgrade every other install";
const REFUSAL: &str = "format version 2, and this release reads version 1";
const CONVERSATIONS: usize = 8;
/// A write that changes only a counter.
const RESEND: [&str; 5] = ["send", "coder", "again", "--id", "old"];

fn request() -> Value {
    let call = json!({"id": "c1", "type": "function", "function": {"name": "f", "arguments": ""}});
    json!({"model": "m", "messages": [
        {"role": "user", "content": "count the rows"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "3 rows"},
    ]})
}

/// The same calls on either release's libraries.
macro_rules! release {
    ($name:ident: $core:ident, $store:ident, $adapters:ident) => {
        mod $name {
            pub use $adapters::PutBack;
            pub use $core::{Mailbox, Message, Presence, Seq};
            use serde_json::{Value, json};

            pub fn open(place: &super::Place, name: &str) -> Mailbox {
                Mailbox::builder().store($store::open(&place.url).unwrap()).open(name).unwrap()
            }

            /// All that can be seen of the mailbox without changing it.
            pub fn observe(place: &super::Place) -> Value {
                let mailbox = open(place, "coder");
                let mut status = mailbox.status().unwrap();
                (status.oldest_age_ms, status.counters.duplicates) = (None, 0);
                let fates = (1..=status.counters.queued).map(|seq| mailbox.fate(Seq(seq)).unwrap());
                let requests = (0..super::CONVERSATIONS).map(|n| {
                    let mut request = super::request();
                    let put_back = PutBack::new(mailbox.clone(), format!("chat-{n}"));
                    put_back.restore(&mut request).unwrap();
                    request
                });
                json!({
                    "status": status,
                    "pending": mailbox.peek(100).unwrap(),
                    "fates": fates.collect::<Vec<_>>(),
                    "ids": (["old", "flying", "new"].map(|id| mailbox.seq_of(id).unwrap())),
                    "put back": requests.collect::<Vec<_>>(),
                })
            }
        }
    };
}

release!(released: released_core, released_store, released_adapters);
release!(todays: drift_guard_core, drift_guard_store, drift_guard_adapters);

/// A throwaway store, and a home to run the commands in.
struct Place {
    url: String,
    home: tempfile::TempDir,
    server: Option<RedisServer>,
}

impl Place {
    fn sqlite() -> Self {
        let home = tempfile::tempdir().unwrap();
        let url = format!("sqlite://{}/mail.db?timeout=60s", home.path().display());
        Self { url, home, server: None }
    }

    fn redis() -> Self {
        let server = RedisServer::start(&[]);
        Self { url: server.url(), server: Some(server), ..Self::sqlite() }
    }

    fn cluster() -> Self {
        let bus = format!("cluster-port {SPARE_PORT}");
        let node =
            RedisServer::start(&["cluster-enabled yes", &bus, "cluster-announce-ip 127.0.0.1"]);
        node.run::<()>("CLUSTER ADDSLOTSRANGE 0 16383");
        while !node.run::<String>("CLUSTER INFO").contains("cluster_state:ok") {
            std::thread::sleep(Duration::from_millis(20));
        }
        let url = node.url().replace("redis:", "redis+cluster:");
        Self { url, server: Some(node), ..Self::sqlite() }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.home).env_clear().env("HOME", self.home.path());
        command.env("DRIFT_GUARD_STORE", &self.url).env("USER", "pm");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run(&self, program: &str, args: &[&str], input: &str) -> Output {
        let mut child = self.command(program, args).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap()
    }

    /// Its stdout and stderr.
    #[track_caller]
    fn succeed(&self, program: &str, args: &[&str], input: &str) -> [String; 2] {
        let output = self.run(program, args, input);
        assert!(output.status.success(), "{output:?}");
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    }

    fn format(&self) -> i64 {
        match &self.server {
            Some(server) => server.run("HGET drift-guard:{coder}:records #format"),
            None => rusqlite::Connection::open(self.path("mail.db"))
                .and_then(|file| file.query_row("PRAGMA user_version", [], |row| row.get(0)))
                .unwrap(),
        }
    }

    /// Every stored byte.
    fn bytes(&self) -> Vec<Vec<u8>> {
        let Some(server) = &self.server else {
            return vec![fs::read(self.path("mail.db")).unwrap()];
        };
        let mut records: Vec<(Vec<u8>, Vec<u8>)> =
            server.run("HGETALL drift-guard:{coder}:records");
        records.sort();
        let index: Vec<Vec<u8>> = server.run("ZRANGE drift-guard:{coder}:index 0 -1");
        records.into_iter().flat_map(|(key, value)| [key, value]).chain(index).collect()
    }

    /// Gives the mailbox something of every kind, and returns it as the released code sees it.
    fn fill(&self) -> Value {
        let run = |line: &str, input| {
            self.succeed(RELEASED, &line.split(' ').collect::<Vec<_>>(), input);
        };
        run("send coder returned --lease 1h --tag on --history 100 --overflow reject", "");
        run("status coder --clear", "");
        // The command has no way to record blocks; the Hermes plugin does it through the library.
        let mailbox = released::open(self, "coder");
        for n in 0..CONVERSATIONS {
            mailbox.send(released::Message::new("pm", format!("{n:07000}"))).unwrap();
            let put_back = released::PutBack::new(mailbox.clone(), format!("chat-{n}"));
            put_back.stage(&mut request(), Default::default()).unwrap().commit().unwrap();
        }
        drop(mailbox);
        run("send coder expired --ttl 1ms", "");
        run("send coder superseded --key build", "");
        run("send coder delivered --key build --id old", "");
        run("hook claude-code --agent coder", HOOK_EVENT);

        // It dies while its output, more than a pipe holds, is unread.
        run("send coder flying --id flying", "");
        let mut large = request();
        large["padding"] = "x".repeat(1 << 20).into();
        fs::write(self.path("large.json"), large.to_string()).unwrap();
        let mut taker = self.command(RELEASED, &["inject", "coder", "large.json"]).spawn().unwrap();
        taker.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        taker.kill().unwrap();
        taker.wait().unwrap();

        run("send coder - --id new --kind user --ttl 2h", "two\n  lines ✉");
        run("send coder urgent --urgent --from ci --key main", "");

        let seen = released::observe(self);
        let status = &seen["status"];
        let counts = ["pending", "in_flight", "returned", "superseded", "expired"];
        assert_eq!(counts.map(|name| status[name].as_u64().unwrap()), [2, 1, 1, 1, 1]);
        assert_eq!(status["presence"]["session"], "s-1");
        assert!(seen["put back"].as_array().unwrap().iter().all(|it| it.to_string().len() > 7000));
        seen
    }

    /// Checks that today's code sees all that the released code saw.
    #[track_caller]
    fn assert_whole(&self, seen: &Value) {
        assert_within(seen, &todays::observe(self), "");
    }
}

const HOOK_EVENT: &str =
    r#"{"hook_event_name": "PostToolBatch", "session_id": "s-1", "cwd": "/srv/api"}"#;

/// An object may have gained fields.
#[track_caller]
fn assert_within(old: &Value, new: &Value, place: &str) {
    match (old, new) {
        (Value::Object(old), _) => old
            .iter()
            .for_each(|(key, old)| assert_within(old, &new[key], &format!("{place}/{key}"))),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_within(old, new, place))
        }
        _ => assert_eq!(old, new, "at {place}"),
    }
}

macro_rules! on_every_store {
    ($($test:ident,)+) => {
        mod sqlite {
            $(#[test] fn $test() { super::$test(&super::Place::sqlite()) })+
        }
        mod redis {
            $(#[test] fn $test() { super::$test(&super::Place::redis()) })+
        }
    };
}

on_every_store! {
    it_opens_whole_and_the_first_write_upgrades_it,
    a_hook_says_so_only_on_stderr,
    an_agent_that_moved_before_the_upgrade_keeps_its_name,
    a_typo_of_a_released_mailbox_is_pointed_out,
    a_released_receipt_settles_its_batch,
    a_released_process_that_is_under_way_changes_nothing,
    a_released_write_during_the_upgrade_is_kept,
}

#[test]
fn a_cluster_opens_whole_and_the_first_write_upgrades_it() {
    it_opens_whole_and_the_first_write_upgrades_it(&Place::cluster());
}

fn it_opens_whole_and_the_first_write_upgrades_it(place: &Place) {
    let seen = place.fill();
    let untouched = place.bytes();
    place.assert_whole(&seen);
    let [table, notes] = place.succeed(TODAYS, &["status", "--pending"], "");
    assert!(table.contains("urgent") && notes.is_empty(), "{table}{notes}");
    assert!(place.bytes() == untouched && place.format() == 1, "a look wrote");

    let notices = || place.succeed(TODAYS, &RESEND, "")[1].matches(NOTICE).count();
    assert_eq!([notices(), notices()], [1, 0]);
    assert_eq!(place.format(), 2);
    place.assert_whole(&seen);

    let upgraded = place.bytes();
    let request = request().to_string();
    for (args, input, code) in [
        (&["send", "coder", "hello"][..], "", 1),
        (&["status"], "", 1),
        (&["status", "coder", "--remove"], "", 1),
        (&["wait", "coder"], "", 1),
        (&["inject", "coder"], &request, 1),
        (&["hook", "claude-code", "--agent", "coder"], HOOK_EVENT, 0),
    ] {
        let output = place.run(RELEASED, args, input);
        let is_named = String::from_utf8_lossy(&output.stderr).contains(REFUSAL);
        assert!(is_named && output.status.code() == Some(code), "{args:?}: {output:?}");
    }
    assert!(place.bytes() == upgraded, "the released command wrote");

    let [mail, _] = place.succeed(TODAYS, &["status", "coder", "--remove"], "");
    let mail = mail.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let mut texts: Vec<_> = mail.map(|it| it["text"].as_str().unwrap().to_owned()).collect();
    texts.sort();
    assert_eq!(texts, ["flying", "two\n  lines ✉", "urgent"]);
}

fn a_hook_says_so_only_on_stderr(place: &Place) {
    place.succeed(RELEASED, &["send", "coder", "hello"], "");
    let [answer, notes] =
        place.succeed(TODAYS, &["hook", "claude-code", "--agent", "coder"], HOOK_EVENT);
    let answer = serde_json::from_str::<Value>(&answer).unwrap().to_string();
    assert!(answer.contains("hello") && !answer.contains(NOTICE), "{answer}");
    assert_eq!(notes.matches(NOTICE).count(), 1, "{notes}");
}

fn an_agent_that_moved_before_the_upgrade_keeps_its_name(place: &Place) {
    let event = |cwd| json!({"hook_event_name": "PostToolBatch", "session_id": "s", "cwd": cwd});
    place.succeed(RELEASED, &["hook", "claude-code"], &event("/work/coder").to_string());
    place.succeed(RELEASED, &["send", "coder", "hello"], "");
    let [answer, _] =
        place.succeed(TODAYS, &["hook", "claude-code"], &event("/work/web").to_string());
    assert!(answer.contains("hello"), "{answer}");
}

fn a_typo_of_a_released_mailbox_is_pointed_out(place: &Place) {
    place.succeed(RELEASED, &["send", "coder", "hello"], "");
    let [_, notes] = place.succeed(TODAYS, &["send", "codre", "hello"], "");
    assert!(notes.contains(r#"did you mean "coder"?"#), "{notes}");
}

fn a_released_receipt_settles_its_batch(place: &Place) {
    let old = released::open(place, "coder");
    old.send(released::Message::new("pm", "read")).unwrap();
    let receipt = old.take().unwrap().unwrap().detach().to_string();
    let new = todays::open(place, "coder");
    new.send(todays::Message::new("pm", "unread")).unwrap();
    assert_eq!(new.settle(&receipt.parse().unwrap()).unwrap().delivered, 1);
    let status = new.status().unwrap();
    assert_eq!((status.pending, status.in_flight, status.counters.delivered), (1, 0, 1));
}

fn a_released_process_that_is_under_way_changes_nothing(place: &Place) {
    let [taker, sender, writer] = [(); 3].map(|()| released::open(place, "coder"));
    taker.send(released::Message::new("pm", "taken")).unwrap();
    let batch = taker.take().unwrap().unwrap();
    // From here on it has an open connection, and on Redis a snapshot.
    sender.send(released::Message::new("pm", "before")).unwrap();

    let (new, upgrade) = (todays::open(place, "coder"), Once::new());
    let overtaken = writer.update_presence(|_| {
        upgrade.call_once(|| {
            place.succeed(TODAYS, &["send", "coder", "upgrade"], "");
        });
        Some(released::Presence::new("codex", 1))
    });
    let late = sender.send(released::Message::new("pm", "after"));
    for error in [overtaken.unwrap_err(), late.unwrap_err(), batch.commit().unwrap_err()] {
        assert!(error.to_string().contains(REFUSAL), "{error}");
    }
    let status = new.status().unwrap();
    assert_eq!((status.pending, status.in_flight, status.presence), (2, 1, None));
}

fn a_released_write_during_the_upgrade_is_kept(place: &Place) {
    let send = |text| drop(place.succeed(RELEASED, &["send", "coder", text], ""));
    send("before");
    let (new, meanwhile) = (todays::open(place, "coder"), Once::new());
    let agent = |_: Option<&_>| {
        meanwhile.call_once(|| send("during"));
        Some(todays::Presence::new("codex", 1))
    };
    new.update_presence(agent).unwrap();
    assert_eq!((place.format(), new.pending().unwrap()), (2, 2));
}

#[test]
fn sqlite_loses_nothing_to_a_kill_during_the_upgrade() {
    let original = Place::sqlite();
    let seen = original.fill();
    let copy = || {
        let place = Place::sqlite();
        fs::copy(original.path("mail.db"), place.path("mail.db")).unwrap();
        place
    };
    let assert_recovers = |place: &Place| {
        if place.format() == 1 {
            assert_eq!(released::observe(place), seen);
        }
        place.succeed(TODAYS, &RESEND, "");
        place.assert_whole(&seen);
    };
    // The upgrade writes more to the log than the last of these.
    for log_bytes in [36_000, 56_000] {
        let place = copy();
        let mut writer = place.command(TODAYS, &RESEND).spawn().unwrap();
        let logged = || fs::metadata(place.path("mail.db-wal")).map_or(0, |log| log.len());
        while logged() < log_bytes && writer.try_wait().unwrap().is_none() {}
        writer.kill().unwrap();
        writer.wait().unwrap();
        assert_recovers(&place);

        // That kill can come late. A limit on file size ends the process as abruptly, and exactly.
        let place = copy();
        let script = format!("ulimit -c 0; ulimit -f {}; exec \"$@\"", log_bytes / 512);
        let args = [&["-c", &script, "sh", TODAYS][..], &RESEND].concat();
        assert!(place.run("/bin/sh", &args, "").status.signal().is_some());
        assert_eq!(place.format(), 1);
        assert_recovers(&place);
    }
}

/// Runs [`RESEND`] through a relay. When `limit` bytes have come, it kills the command, and lets
/// the server have those. Returns how many that was.
fn resend_and_kill(place: &Place, limit: u64) -> u64 {
    let relay = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://{}?timeout=60s", relay.local_addr().unwrap());
    let mut writer = place.command(TODAYS, &RESEND).env("DRIFT_GUARD_STORE", url).spawn().unwrap();
    let (client, _) = relay.accept().unwrap();
    let server = TcpStream::connect(("127.0.0.1", place.server.as_ref().unwrap().port)).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut &server, &mut &client);
            // The server hangs up once it has done all that it got.
            io::copy(&mut &server, &mut io::sink())
        });
        let passed = io::copy(&mut (&client).take(limit - 1), &mut &server).unwrap();
        let mut last = Vec::new();
        (&client).take(1).read_to_end(&mut last).unwrap();
        writer.kill().unwrap();
        writer.wait().unwrap();
        (&server).write_all(&last).unwrap();
        server.shutdown(Shutdown::Write).unwrap();
        passed + last.len() as u64
    })
}

#[test]
fn redis_loses_nothing_to_a_kill_during_the_upgrade() {
    let place = Place::redis();
    let (seen, server) = (place.fill(), place.server.as_ref().unwrap());
    let copy = |from: &str, to: &str| {
        for key in ["records", "index"].map(|key| format!("{{coder}}:{key}")) {
            server.run::<()>(&format!("COPY {from}:{key} {to}:{key} REPLACE"));
        }
    };
    copy("drift-guard", "original");
    // So that the server has today's script, and each run sends the same.
    place.assert_whole(&seen);
    let all = resend_and_kill(&place, u64::MAX);

    let mut formats = Vec::new();
    for limit in [1, all / 2, all * 9 / 10, all] {
        copy("original", "drift-guard");
        resend_and_kill(&place, limit);
        formats.push(place.format());
        if place.format() == 1 {
            assert_eq!(released::observe(&place), seen);
        }
        place.assert_whole(&seen);
    }
    assert_eq!(formats, [1, 1, 1, 2]);
}
