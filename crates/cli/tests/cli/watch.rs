//! The team's view: `watch` on a terminal.
#![cfg(target_os = "linux")]

use std::process::Command;

use drift_guard_core::{Kind, Message};
use rusqlite::Connection;
use serde_json::json;

use crate::damage::{ROOT, flip_a_bit};
use crate::pty::Terminal;
use crate::sandbox::{Running, Sandbox, eventually};
use crate::stand_in::{Agent, send};

const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const HOME: &str = "\x1b[H";
const END: &str = "\x1b[F";
const PAGE_UP: &str = "\x1b[5~";
const ESC: &str = "\x1b";

fn command(sandbox: &Sandbox, args: &[&str]) -> Command {
    let mut command = sandbox.command(&["watch", "--interval", "100ms"]);
    command.args(args);
    command
}

fn start(command: Command) -> (Terminal, Running) {
    let mut terminal = Terminal::new();
    terminal.resize(80, 24);
    let watcher = terminal.start(command);
    terminal.shows("q to leave");
    (terminal, watcher)
}

fn watch(sandbox: &Sandbox) -> (Terminal, Running) {
    start(command(sandbox, &[]))
}

fn paste(text: &str) -> String {
    format!("\x1b[200~{text}\x1b[201~")
}

#[test]
fn it_shows_each_agent_and_each_message_as_they_change() {
    let sandbox = Sandbox::new();
    let (mut terminal, _watcher) = watch(&sandbox);
    terminal.shows("No mailbox yet");

    let mut web = Agent::in_directory(&sandbox, "web", "a");
    web.event("UserPromptSubmit", json!({}));
    web.event("SubagentStart", json!({"agent_id": "a1"}));
    send(&sandbox, "web", "main moved");
    sandbox.run(&["send", "api", &"rebase, ".repeat(20), "--from", "web"]).ok();
    terminal.resize(80, 14);
    terminal.shows_just(
        "\
─ Agents ───────────────────────────────────────────────────────────────────────
  AGENT  STATE  WAKES  PENDING  IN FLIGHT  PROGRAM      DIRECTORY
> web    busy   no           1          0  claude-code  ~/web
  └ :a1  busy   -            0          0  claude-code  ~/web
  api    -      -            1          0  -            -

─ Log ──────────────────────────────────────────────────────────────────────────
  SENT [..]  FROM  TO   SEQ  FATE     TEXT
  [..]  ci    web    1  pending  main moved
> [..]  web   api    1  pending  rebase, rebase, rebase, rebase, [..]…



q to leave · ↑↓ select · Tab log · Enter details · s send a message
",
    );

    web.after_tools();
    terminal.shows("ci web 1 in flight main moved");
    web.event("SubagentStop", json!({"agent_id": "a1"}));
    web.event("Stop", json!({}));
    terminal.shows("ci web 1 delivered main moved");
    terminal.shows("> web idle no 0 0");
    terminal.press("\r");
    terminal.shows("wakes no: waking is off");
    terminal.press("\r");
    drop(web);
    terminal.shows("> web gone - 0 0");
}

#[test]
fn it_sends_the_users_own_message_once() {
    let sandbox = Sandbox::new();
    sandbox.fill(2);
    let mut command = command(&sandbox, &[]);
    command.env("DRIFT_GUARD_AGENT", "an-agent");
    let (mut terminal, _watcher) = start(command);
    terminal.press(&format!("{DOWN}squit 日本x\x7f\nnow"));
    terminal.shows(r"To box-0001: quit 日本\nnow");
    terminal.press(ESC);
    terminal.hides("To box-0001");
    terminal.press("s\r");
    terminal.shows("queued as message 2 for box-0001");
    terminal.shows(r"you (user) box-0001 2 pending quit 日本\nnow");
    terminal.press("squit 日本\nnow\r");
    terminal.shows("queued as message 3 for box-0001");

    let mail = sandbox.mailbox("box-0001").drain().unwrap();
    let mail = Vec::from_iter(mail.iter().map(|it| (it.sender(), it.kind(), it.text())));
    assert_eq!(mail[1..], [("you", Kind::User, "quit 日本\nnow"); 2]);
}

#[test]
fn a_paste_is_text_and_never_keys() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "hi");
    let (mut terminal, _watcher) = watch(&sandbox);
    terminal.press(&paste("\tcyq"));
    terminal.press(&format!("s{}", paste(&format!("{}\r\x1b[2Jq\rend", "long ".repeat(40)))));
    terminal.shows(r"long \n\u{1b}[2Jq\nend");
    assert_eq!(sandbox.pending("api"), ["hi"]);
    terminal.press("\r");
    terminal.shows("queued as message 2");
    assert_eq!(sandbox.pending("api")[1], "long ".repeat(40) + "\n\x1b[2Jq\nend");
}

#[test]
fn a_message_that_is_refused_stays_in_the_draft() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "hi");
    let (mut terminal, _watcher) = watch(&sandbox);
    // More keys than are read at once.
    terminal.press(&format!("s{}end\r", "x".repeat(9000)));
    terminal.shows("refused: send a long text with --attach");
    terminal.shows("xxxend");
    terminal.press("\x15short\r");
    terminal.shows("queued as message 2");
    assert_eq!(sandbox.pending("api"), ["hi", "short"]);
}

#[test]
fn it_cancels_the_message_that_it_asked_about() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "one");
    let (mut terminal, _watcher) = watch(&sandbox);
    terminal.shows("pending one");
    terminal.press("\tc");
    terminal.shows("Cancel message 1 to api? one");
    terminal.press("n");
    terminal.hides("Cancel message");
    assert_eq!(sandbox.pending("api"), ["one"]);

    terminal.press("c");
    terminal.shows("Cancel message 1");
    send(&sandbox, "api", "two");
    terminal.shows("pending two");
    terminal.press("y");
    terminal.shows("cancelled message 1 to api");
    terminal.shows("ci api 1 cancelled");
    terminal.hides("one");
    assert_eq!(sandbox.pending("api"), ["two"]);

    terminal.press("c");
    terminal.shows("Cancel message 2");
    sandbox.read_mail("api");
    terminal.press("y");
    terminal.shows("too late");
}

#[test]
fn it_does_not_cancel_a_later_message_with_the_same_number() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "old");
    let (mut terminal, _watcher) = watch(&sandbox);
    terminal.shows("pending old");
    terminal.press("\tc");
    terminal.shows("Cancel message 1");
    sandbox.run(&["status", "api", "--remove"]).ok();
    terminal.shows("ci api 1 returned");
    send(&sandbox, "api", "new");
    terminal.press("y");
    terminal.shows("too late");
    assert_eq!(sandbox.pending("api"), ["new"]);
}

#[test]
fn the_log_follows_the_newest_message_until_it_is_scrolled() {
    let sandbox = Sandbox::new();
    let api = sandbox.mailbox("api");
    let lines: String = (1..=50).map(|n| format!("line {n}\n")).collect();
    api.send(Message::new("ci", lines)).unwrap();
    for n in 2..=40 {
        api.send(Message::new("ci", format!("step {n}."))).unwrap();
    }
    let (mut terminal, _watcher) = watch(&sandbox);
    terminal.shows("24-40 of 40");
    terminal.press(&format!("\t{PAGE_UP}{UP}"));
    terminal.shows("22-38 of 40");
    send(&sandbox, "api", "the newest");
    terminal.shows("22-38 of 41");

    terminal.press(&format!("{HOME}\r"));
    terminal.shows("to api, as message 1");
    terminal.hides("line 50");
    terminal.press(END);
    terminal.shows("line 50");
    terminal.press(&format!("\r{END}"));
    terminal.shows("the newest");
    send(&sandbox, "api", "newer still");
    terminal.shows("newer still");
}

#[test]
fn it_fits_any_size_and_says_what_it_leaves_out() {
    let sandbox = Sandbox::new();
    let name = "日本語のとても長い名前のエージェントです";
    send(&sandbox, name, &"長い文".repeat(20));
    let (mut terminal, watcher) = watch(&sandbox);
    terminal.shows("長い文");
    terminal.resize(40, 10);
    terminal.shows_just(
        "\
─ Agents ───────────── 4 columns hidden
  AGENT                   STATE  PENDING
> 日本語のとても長い名…   -            1

─ Log ──────────────── 3 columns hidden
  FROM  TO          TEXT
> ci    日本語の…   長い文長い文長い文…


q to leave · ↑↓ select · Tab log
",
    );

    // A draft, a question, a message in full, and an agent's details.
    for keys in ["s日本", "\tc", "\r", "\t\r"] {
        terminal.press(keys);
        for (columns, rows) in [(1, 1), (3, 30), (200, 2), (10, 5), (200, 60)] {
            let before = terminal.written().matches("\x1b[2J").count();
            terminal.resize(columns, rows);
            eventually("it is drawn afresh", || {
                let written = terminal.written();
                let mut frames = written.split("\x1b[2J").skip(before + 1);
                frames.any(|frame| frame.contains("\x1b[0m"))
            });
        }
        terminal.hides("Enter read");
        terminal.hides("Enter details");
        terminal.press(ESC);
        terminal.shows("↑↓ select");
    }
    terminal.shows(&format!("> {name} -"));
    terminal.press("q");
    watcher.finish().ok();
}

/// The emulator gives the family six columns, and ratatui two.
#[test]
fn an_emoji_of_disputed_width_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "👨\u{200d}👩\u{200d}👧");
    let (mut terminal, _watcher) = watch(&sandbox);
    terminal.shows("👧");
    terminal.press("\r");
    terminal.shows("last read");
    terminal.until("no piece is left", |text| !text.contains(['👨', '👩', '👧']));
}

#[test]
fn escape_codes_in_names_and_texts_stay_text() {
    let sandbox = Sandbox::new();
    let codes = "\x1b]0;title\x07\u{9b}2J\u{202e}";
    let mut agent = Agent::start(&sandbox, "drift-guard hook claude-code --agent api", "a");
    agent.cwd = "/work/\x1b]0;title\x07";
    agent.event("SessionStart", json!({}));
    sandbox.mailbox("b\u{202e}c").send(Message::new("d\u{202e}e", codes)).unwrap();
    let (mut terminal, _watcher) = watch(&sandbox);
    let spelt = r"\u{1b}]0;title\u{7}\u{9b}2J\u{202e}";
    terminal.resize(120, 24);
    terminal.shows(&format!(r"d\u{{202e}}e b\u{{202e}}c 1 pending {spelt}"));
    terminal.press("\r");
    terminal.shows(r"directory /work/\u{1b}]0;title\u{7}");
    terminal.press(&format!("\r{DOWN}shi\r"));
    terminal.shows(r"for b\u{202e}c");
    terminal.shows("pending hi");
    terminal.press(&format!("\t{HOME}\r"));
    terminal.until("it is shown in full", |text| text.lines().any(|line| line == spelt));
    terminal.press("cy");
    terminal.shows(r"cancelled message 1 to b\u{202e}c");
    let written = terminal.written();
    assert!(!written.contains(['\x07', '\u{9b}', '\u{202e}']) && !written.contains("\x1b]"));
}

#[test]
fn many_mailboxes_come_in_pages_with_the_running_agents_first() {
    let sandbox = Sandbox::new();
    sandbox.fill(120);
    let _agent = Agent::in_directory(&sandbox, "web", "a");
    let (mut terminal, _watcher) = watch(&sandbox);
    terminal.shows("> web");
    terminal.shows("page 1, more below");
    for (keys, selected) in [
        (END, "> box-0048"),
        (DOWN, "> box-0049"),
        (END, "> box-0098"),
        (DOWN, "page 3"),
        (UP, "> box-0098"),
        (HOME, "> web"),
    ] {
        terminal.press(keys);
        terminal.shows(selected);
    }

    let (mut terminal, _watcher) = start(command(&sandbox, &["--after", "box-0099"]));
    terminal.shows("box-0100 -");
    terminal.hides("page");
}

#[test]
fn one_agent_can_be_watched_before_it_has_a_mailbox() {
    let sandbox = Sandbox::new();
    send(&sandbox, "web", "early");
    let (mut terminal, _watcher) = start(command(&sandbox, &["api"]));
    send(&sandbox, "web", "late");
    terminal.press("shello\r");
    terminal.shows("api 1 pending hello");
    terminal.hides("web");
}

#[test]
fn a_damaged_mailbox_is_one_row() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "lost");
    send(&sandbox, "web", "early");
    flip_a_bit(&sandbox, "api", ROOT);
    let (mut terminal, _watcher) = watch(&sandbox);
    terminal.shows("> api damaged");
    terminal.shows("pending early");
    send(&sandbox, "web", "late");
    terminal.shows("pending late");
    terminal.hides("out of date");
    terminal.press("\r");
    terminal.shows("--remove");
}

#[test]
fn it_says_while_the_store_fails_and_then_catches_up() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "before");
    let (mut terminal, _watcher) = watch(&sandbox);
    terminal.shows("pending before");
    let file = Connection::open(sandbox.store()).unwrap();
    let version: i32 = file.pragma_query_value(None, "user_version", |row| row.get(0)).unwrap();
    file.pragma_update(None, "user_version", 99).unwrap();
    terminal.shows("out of date:");
    terminal.shows("pending before");

    file.pragma_update(None, "user_version", version).unwrap();
    send(&sandbox, "api", "after");
    terminal.shows("pending after");
    terminal.hides("out of date");
}

#[test]
fn a_send_that_waits_for_the_store_does_not_hold_up_the_keys() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "hi");
    let (mut terminal, watcher) = watch(&sandbox);
    let file = Connection::open(sandbox.store()).unwrap();
    file.execute_batch("BEGIN IMMEDIATE").unwrap();
    terminal.press("sstop\r\x03");
    terminal.receives("left while sending to api");
    watcher.finish().ok();
}

#[cfg(feature = "redis-tests")]
#[test]
fn it_lives_through_a_restart_of_the_server() {
    let settings = ["appendonly yes", "appendfsync always"];
    let (mut redis, sandbox) = (drift_guard_testkit::RedisServer::start(&settings), Sandbox::new());
    let url = redis.url();
    sandbox.run(&["send", "api", "before", "--store", &url]).ok();
    let (mut terminal, _watcher) = start(command(&sandbox, &["--store", &url]));
    terminal.shows("pending before");
    redis.kill();
    terminal.shows("out of date:");

    redis.restart();
    sandbox.run(&["send", "api", "after", "--store", &url]).ok();
    terminal.shows("pending after");
    terminal.hides("out of date");
    terminal.press("smine\r");
    terminal.shows("api 3 pending mine");
}

#[test]
fn no_color_takes_away_the_colours_and_nothing_else() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "hi");
    for no_color in ["", "1"] {
        let mut command = command(&sandbox, &[]);
        command.env("NO_COLOR", no_color);
        let (mut terminal, _watcher) = start(command);
        terminal.shows("pending hi");
        let title = terminal.screen().cell(0, 2).unwrap();
        assert_eq!((title.contents(), title.bold()), ("A", true));
        assert_eq!(terminal.written().contains("[38;"), no_color.is_empty());
    }
}

#[test]
fn a_dumb_terminal_and_json_get_what_a_pipe_gets() {
    let sandbox = Sandbox::new();
    send(&sandbox, "api", "hi");
    for (term, args, start) in
        [("dumb", &[][..], "AGENT  PENDING"), ("xterm", &["--json"], r#"{"agents":"#)]
    {
        let (mut terminal, mut command) = (Terminal::new(), command(&sandbox, args));
        command.env("TERM", term);
        let _watcher = terminal.start(command);
        terminal.receives(start);
        assert!(!terminal.written().contains('\x1b'));
    }
}

#[test]
fn it_ends_when_its_terminal_is_closed_with_no_signal() {
    let sandbox = Sandbox::new();
    let mut shell = sandbox.program("sh");
    shell.args(["-c", "trap '' HUP; drift-guard watch; exit $?"]);
    let (terminal, shell) = start(shell);
    drop(terminal);
    // It fails if it was drawing just then.
    assert!(matches!(shell.finish().code, Some(0 | 1)));
}
