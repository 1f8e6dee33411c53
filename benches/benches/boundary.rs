//! What a boundary costs the agent's loop: with no mail, with mail, and in a long transcript.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use drift_guard_adapters::BoundaryHook;
use drift_guard_adapters::wire::Format;
use drift_guard_benches::{Contest, Report, Table, message, sized, time};
use drift_guard_core::Mailbox;
use serde_json::{Value, json};

fn main() {
    drift_guard_benches::run(|report| {
        empty(report);
        with_mail(report);
    });
}

fn empty(report: &mut Report) {
    let (flag, mailbox) = (AtomicBool::new(false), Mailbox::default());
    let contest = Contest::new("empty boundary")
        .with("atomic load", |count| {
            time(count, || assert!(!black_box(&flag).load(Ordering::Acquire)))
        })
        .with("take", |count| {
            time(count, || assert!(matches!(black_box(&mailbox).take(), Ok(None))))
        });
    let Some(timings) = report.time(contest) else { return };
    let mut table = Table::new(["atomic load, ns", "take, ns", "take / atomic load"]);
    table.row([
        timings.nanos("atomic load"),
        timings.nanos("take"),
        timings.ratio("take", "atomic load"),
    ]);
    report.table("empty boundary", &table);
}

/// A tool call and its result.
fn step(format: Format) -> [Value; 2] {
    match format {
        Format::OpenAiChat => [
            json!({"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": {"name": "sql", "arguments": "{}"}}]}),
            json!({"role": "tool", "tool_call_id": "c", "content": "3 rows"}),
        ],
        Format::OpenAiResponses => [
            json!({"type": "function_call", "call_id": "c", "name": "sql", "arguments": "{}"}),
            json!({"type": "function_call_output", "call_id": "c", "output": "3 rows"}),
        ],
        Format::Anthropic => [
            json!({"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "sql", "input": {}}]}),
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "3 rows"}]}),
        ],
        Format::Gemini => [
            json!({"role": "model", "parts": [{"functionCall": {"name": "sql", "args": {}}}]}),
            json!({"role": "user", "parts": [{"functionResponse": {"name": "sql", "response": {"output": "3 rows"}}}]}),
        ],
        other => panic!("no sample of {other:?}"),
    }
}

/// Times `deliver` alone: the sends, and putting the last result back as it was, are left out.
fn boundaries(format: Format, length: usize, mail: usize) -> impl FnMut(u64) -> Duration {
    let (mailbox, step) = (Mailbox::default(), step(format));
    let mut transcript: Value = step.iter().cycle().take(length).cloned().collect();
    move |count| {
        let mut one = || {
            transcript[length - 1] = step[1].clone();
            (0..mail).for_each(|_| _ = mailbox.send(message("agent-0")).unwrap());
            let began = Instant::now();
            assert_eq!(format.deliver(&mailbox, &mut transcript).unwrap().is_placed(), mail > 0);
            began.elapsed()
        };
        (0..count).map(|_| one()).sum()
    }
}

fn with_mail(report: &mut Report) {
    let mut table = Table::new([
        "format",
        "no mail, µs",
        "1 message",
        "50 messages",
        "1 message, long ÷ short",
        "50 messages, long ÷ short",
    ]);
    let name = |length, mail| format!("{mail} into {length}");
    for format in [Format::OpenAiChat, Format::OpenAiResponses, Format::Anthropic, Format::Gemini] {
        let mut contest = Contest::new(format.as_str());
        for (length, mail) in [(10, 0), (10, 1), (10, 50), (10_000, 1), (10_000, 50)] {
            contest =
                contest.with(name(length, mail), boundaries(format, sized(length, 100), mail));
        }
        let Some(timings) = report.time(contest) else { continue };
        let micros =
            [0, 1, 50].map(|mail| format!("{:.1}", timings.nanos(&name(10, mail)).median / 1e3));
        let ratios =
            [1, 50].map(|mail| timings.ratio(&name(10_000, mail), &name(10, mail)).to_string());
        table.row([format.as_str().to_owned()].into_iter().chain(micros).chain(ratios));
    }
    report.table("boundary", &table);
}
