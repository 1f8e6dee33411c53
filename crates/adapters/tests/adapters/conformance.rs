use drift_guard_adapters::conformance::{NEWEST, Samples, check};
use drift_guard_adapters::wire::Format;
use drift_guard_adapters::{Boundary, BoundaryHook, Edit, Result, Skip};
use drift_guard_core::{Block, Mailbox};
use drift_guard_testkit::Api;
use serde_json::{Value, json};

#[test]
fn every_built_in_adapter_passes_and_keeps_its_api_happy() {
    for (hook, mut samples) in Samples::built_in() {
        let api = match hook.name() {
            "openai-chat" | "hermes" => Some(Api::Chat),
            "openai-responses" => Some(Api::Responses),
            "anthropic" => Some(Api::Anthropic),
            "gemini" => Some(Api::Gemini),
            _ => None,
        };
        if let Some(api) = api {
            samples = samples.validated_by(move |request| api.validate(request));
        }
        check(hook, &samples, Mailbox::new).unwrap_or_else(|failure| panic!("{failure}"));
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Broken {
    Not,
    IgnoresOpenCalls,
    AcceptsAnything,
    DropsABlock,
    RepeatsABlock,
    ReplacesTheResult,
    EditsTheFirstResult,
    TouchesThePrompt,
    UndoesTheIndent,
    UsesAnUnknownRole,
    WakesInsideTheAnswer,
}

impl BoundaryHook for Broken {
    fn name(&self) -> &str {
        "broken"
    }

    fn boundary(&self, transcript: &Value) -> Result<Boundary> {
        match (self, Format::OpenAiChat.boundary(transcript)) {
            (Self::IgnoresOpenCalls, Ok(Boundary::Skip(_))) => Ok(Boundary::AfterTools),
            (Self::AcceptsAnything, Err(_)) => Ok(Boundary::Skip(Skip::Empty)),
            (_, boundary) => boundary,
        }
    }

    fn place(&self, transcript: &Value, boundary: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        let place = |blocks: &[Block]| Format::OpenAiChat.place(transcript, boundary, blocks);
        let text: String = blocks.iter().map(|block| format!("\n{}", block.text)).collect();
        let last = transcript["messages"].as_array().unwrap().len() - 1;
        let content = |index: usize| format!("/messages/{index}/content");
        Ok(match self {
            Self::DropsABlock => place(&blocks[..1])?,
            Self::RepeatsABlock => place(&[blocks, blocks].concat())?,
            Self::ReplacesTheResult => {
                vec![Edit::Set { pointer: content(last), value: text.into() }]
            }
            Self::EditsTheFirstResult => vec![Edit::Append { pointer: content(2), text }],
            Self::TouchesThePrompt => {
                [place(blocks)?, vec![Edit::Append { pointer: content(0), text: " ".into() }]]
                    .concat()
            }
            Self::UndoesTheIndent => {
                vec![Edit::Append { pointer: content(last), text: text.replace("\n    ", "\n") }]
            }
            Self::UsesAnUnknownRole => {
                let value = json!({"role": "mail", "content": text});
                vec![Edit::Insert { pointer: "/messages".into(), index: last + 1, value }]
            }
            Self::WakesInsideTheAnswer => vec![Edit::Append { pointer: content(last), text }],
            _ => place(blocks)?,
        })
    }
}

fn samples() -> Samples {
    let user = json!({"role": "user", "content": "go"});
    let calls = json!({"role": "assistant", "tool_calls": [{"id": "a"}, {"id": "b"}]});
    let tool = |id, text| json!({"role": "tool", "tool_call_id": id, "content": text});
    Samples::new()
        .at(
            Boundary::AfterTools,
            json!({"messages": [user, calls, tool("a", "1"), tool("b", NEWEST)]}),
        )
        .at(Boundary::Skip(Skip::MidBatch), json!({"messages": [user, calls, tool("a", "1")]}))
        .at(Boundary::End, json!({"messages": [user, {"role": "assistant", "content": NEWEST}]}))
        .malformed(json!("hi"))
        .validated_by(|request| Api::Chat.validate(request))
}

#[test]
fn each_broken_adapter_fails_for_its_own_reason() {
    check(&Broken::Not, &samples(), Mailbox::new).unwrap();
    for (broken, reason) in [
        (Broken::IgnoresOpenCalls, "not Skip(MidBatch)"),
        (Broken::AcceptsAnything, "it was accepted"),
        (Broken::DropsABlock, "is there 0 times"),
        (Broken::RepeatsABlock, "is there 2 times"),
        (Broken::ReplacesTheResult, "was changed or lost"),
        (Broken::EditsTheFirstResult, "stands before the newest text"),
        (Broken::TouchesThePrompt, "/messages/0/content changed"),
        (Broken::UndoesTheIndent, "a body passed as a frame"),
        (Broken::UsesAnUnknownRole, "unknown role"),
        (Broken::WakesInsideTheAnswer, "a wake must make a new turn"),
    ] {
        let failure = check(&broken, &samples(), Mailbox::new).unwrap_err().to_string();
        assert!(failure.contains(reason), "{broken:?}: {failure}");
    }
}

#[test]
fn no_samples_is_a_failure() {
    let failure = check(&Format::Gemini, &Samples::new(), Mailbox::new).unwrap_err();
    assert_eq!(failure.rule, "there are samples");
}
