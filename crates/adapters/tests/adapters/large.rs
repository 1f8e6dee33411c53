//! A request that comes as text is read where it lies, and reads the same as its `Value`.

use drift_guard_adapters::hermes::Hermes;
use drift_guard_adapters::json_text::{self, Document, Text};
use drift_guard_adapters::wire::{Format, inject};
use drift_guard_adapters::{Delivery, Edit, Failure, Result, WireHook};
use drift_guard_core::{Mailbox, Policy, TakeOptions};
use drift_guard_testkit::{Bulk, FORMATS};
use serde_json::{Value, json};

use crate::support::*;

const BYTES: usize = 60_000;

/// With the input itself, that is four times its size.
#[track_caller]
fn assert_takes_under_3x(input: &str, case: impl std::fmt::Debug, work: impl FnOnce()) {
    let peak = allocation_counter::measure(work).bytes_max as usize;
    assert!(input.len() > BYTES * 9 / 10, "{case:?} has {} bytes", input.len());
    assert!(peak < 3 * input.len(), "{case:?} took {peak} bytes for {}", input.len());
}

fn large_requests() -> impl Iterator<Item = (Format, Bulk, String)> {
    FORMATS.into_iter().flat_map(|name| {
        // The counter takes each growth of a buffer for a new one beside the old, so the copy that
        // half of a surrogate pair costs is left to the benchmark.
        let request = move |bulk: Bulk| bulk.request(name, BYTES).replace("\\ud83d", "");
        Bulk::ALL.map(|bulk| (name.parse().unwrap(), bulk, request(bulk)))
    })
}

#[test]
fn inject_takes_little_memory_wherever_the_bulk_is() {
    for (format, bulk, request) in large_requests() {
        let mailbox = with_hi(Policy::default());
        for has_mail in [true, false] {
            assert_takes_under_3x(&request, (format, bulk), || {
                let (text, staged) = inject(&mailbox, &request, None, TakeOptions::new()).unwrap();
                assert_eq!(text.contains("from pm: hi"), has_mail);
                staged.commit().unwrap();
            });
        }
    }
}

#[test]
fn so_does_put_back() {
    for (format, bulk, request) in large_requests() {
        let mut delivery = Delivery::new(with_hi(Policy::default()));
        for _placed_then_put_back in 0..2 {
            assert_takes_under_3x(&request, (format, bulk), || {
                let mut text = Text::parse(request.as_str()).unwrap();
                delivery.before_with_put_back_in(&Hermes::in_format(format), &mut text).unwrap();
                assert_eq!(delivery.edits().len(), 1);
                delivery.answered();
            });
        }
    }
}

#[cfg(feature = "hooks")]
#[test]
fn so_does_a_hook_with_its_event_and_its_agents_transcript() {
    use drift_guard_adapters::hooks::{CodingAgent, Event};
    let directory = tempfile::tempdir().unwrap();
    let transcript = directory.path().join("transcript");
    for (name, bulk) in
        ["claude-code", "codex", "gemini"].iter().flat_map(|it| Bulk::ALL.map(|bulk| (it, bulk)))
    {
        let (agent, mailbox) = (CodingAgent::named(name).unwrap(), with_hi(Policy::default()));
        let with_path = format!(r#"{{"transcript_path":{},"#, json!(transcript));
        let event =
            |bytes| bulk.event(name, bytes).replace("\\ud83d", "").replacen('{', &with_path, 1);
        let hook = |event: &str| {
            let answer =
                Event::parse(agent, event.as_bytes()).unwrap().answer(&mailbox, || None).unwrap();
            answer.map(|answer| answer.written().unwrap()).is_some()
        };
        let (large, small) = (event(BYTES), event(0));
        std::fs::write(&transcript, "").unwrap();
        assert_takes_under_3x(&large, (name, bulk), || assert!(hook(&large)));

        let dense = Bulk::DenseResult.request("gemini", BYTES);
        let record = format!(
            r#"{{"uuid":"u","type":"user","metadata":{{"history_sequence":1}},"x":{dense}}}"#
        );
        std::fs::write(&transcript, &record).unwrap();
        if bulk == Bulk::Keys {
            assert_takes_under_3x(&record, name, || assert!(!hook(&small)));
        }
    }
}

/// Changes a few places of `value` to other JSON, much of it from the formats.
fn mutate(value: &mut Value, random: &mut fastrand::Rng) {
    let words =
        ["user", "assistant", "tool", "model", "system", "tool_result", "c0", "", "é\n😀\""];
    match value {
        _ if random.u8(..40) == 0 => {
            let word = words[random.usize(..words.len())];
            let others = [json!(word), json!(null), json!([]), json!({}), json!(-1.5), json!(true)];
            *value = others[random.usize(..9) % others.len()].clone();
        }
        Value::String(text) if text == "a" && random.bool() => *text = "\\\"]} ".repeat(50),
        Value::Array(elements) => {
            if random.u8(..8) == 0 {
                elements.pop();
            }
            elements.iter_mut().for_each(|it| mutate(it, random));
        }
        Value::Object(members) => members.values_mut().for_each(|it| mutate(it, random)),
        _ => {}
    }
}

/// With spaces, needless escapes and repeated keys.
fn write_oddly(value: &Value, random: &mut fastrand::Rng) -> String {
    let space = [" ", "", "\r\n\t"][random.usize(..3)];
    let text = match value {
        Value::String(text) if random.u8(..4) == 0 => {
            let escapes: String =
                text.encode_utf16().map(|unit| format!("\\u{unit:04X}")).collect();
            format!("\"{escapes}\"")
        }
        Value::Array(elements) => {
            let elements: Vec<_> = elements.iter().map(|it| write_oddly(it, random)).collect();
            format!("[{}{space}]", elements.join(","))
        }
        Value::Object(members) => {
            let members = members.iter().map(|(key, it)| {
                let hidden = (random.u8(..8) == 0).then(|| format!(r#""{key}":["hidden"],"#));
                let [key, it] = [&json!(key), it].map(|it| write_oddly(it, random));
                format!("{}{key}:{it}", hidden.unwrap_or_default())
            });
            format!("{{{}{space}}}", members.collect::<Vec<_>>().join(","))
        }
        other => other.to_string(),
    };
    format!("{space}{text}{space}")
}

/// What a request, its retry, and a later request with put-back each come to.
fn edits_of<D: Document>(hook: &dyn WireHook, fresh: impl Fn() -> D) -> Result<Vec<Vec<Edit>>> {
    let mailbox = with_hi(Policy::default());
    mailbox.send(user("stop")).unwrap();
    let (mut delivery, mut request, mut edits) = (Delivery::new(mailbox), fresh(), Vec::new());
    for _ in 0..2 {
        delivery.before_in(hook, &mut request)?;
        edits.push(delivery.edits().to_vec());
        assert!(delivery.sent_in(request.json()).is_empty());
        delivery.failed(Failure::Unread);
    }
    for _ in 0..2 {
        delivery.before_with_put_back_in(hook, &mut fresh())?;
        edits.push(delivery.edits().to_vec());
        delivery.answered();
    }
    Ok(edits)
}

#[test]
fn a_text_and_its_value_get_the_same_edits_and_errors() {
    let (mut random, mut placed) = (fastrand::Rng::with_seed(1), 0);
    for round in 0..400 {
        let (name, bulk) = (FORMATS[round % 4], Bulk::ALL[round / 4 % 7]);
        let mut value = json_text::parse(&bulk.request(name, 150)).unwrap();
        mutate(&mut value, &mut random);
        let text = write_oddly(&value, &mut random);
        let format: Format = name.parse().unwrap();
        let of_text = edits_of(&format, || Text::parse(text.as_str()).unwrap());
        let of_value = edits_of(&format, || value.clone());
        assert_eq!(format!("{of_text:?}"), format!("{of_value:?}"), "{text}");

        let mailbox = || -> Mailbox { with_hi(Policy::default()) };
        let injected = inject(&mailbox(), &text, None, TakeOptions::new());
        let injected = injected.map(|(text, _)| json_text::parse(&text).unwrap());
        let delivered = Format::detect(&value).and_then(|format| {
            drift_guard_adapters::BoundaryHook::deliver(&format, &mailbox(), &mut value)
        });
        placed += usize::from(delivered.as_ref().is_ok_and(|it| it.is_placed()));
        assert_eq!(format!("{injected:?}"), format!("{:?}", delivered.map(|_| value)), "{text}");
    }
    assert!((100..380).contains(&placed), "{placed}");
}

#[test]
fn edits_made_together_equal_edits_made_one_by_one() {
    let mut random = fastrand::Rng::with_seed(2);
    let pointers = ["/a", "/a/0", "/a/1", "/a/2", "/a/2/0", "/b", "/b/c", "/b/d", "/e", "/f"];
    for _ in 0..300 {
        let start = r#"{"b": 0, "a": ["x", "y", [ ]], "b": {"c": "z"}, "e": "w"}"#;
        let (mut one_by_one, mut edits) = (start.to_owned(), Vec::new());
        for _ in 0..12 {
            let (pointer, value) = (pointers[random.usize(..10)].to_owned(), json!("new"));
            let edit = match random.u8(..4) {
                0 => Edit::Append { pointer, text: "+".into() },
                1 => Edit::Insert { pointer, index: random.usize(..3), value },
                2 => Edit::Remove { pointer },
                _ => Edit::Set { pointer, value },
            };
            if let Ok(text) = json_text::splice(&one_by_one, std::slice::from_ref(&edit)) {
                one_by_one = text;
                edits.push(edit);
            }
        }
        assert_eq!(json_text::splice(start, &edits).unwrap(), one_by_one, "{edits:?}");
    }
}
