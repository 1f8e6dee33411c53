//! Mail through the proxy, judged by the requests that the model answered.

use std::sync::{Arc, Mutex};

use drift_guard_core::{Fate, Seq};
use drift_guard_testkit::{Api, ApiError, Fault, Model, Moment, Reply, Turn};
use serde_json::{Value, json};

use super::server::{Answer, Server};
use crate::damage::{ROOT, flip_a_bit};
use crate::sandbox::{Sandbox, eventually};
use crate::stand_in::send;

const APIS: [Api; 4] = [Api::Chat, Api::Responses, Api::Anthropic, Api::Gemini];

/// A conversation of a prompt and `steps` calls with their results, by an agent with that one tool.
pub fn conversation(api: Api, tool: &str, steps: usize) -> Value {
    let (prompt, schema) = (format!("use {tool}"), json!({"type": "object", "properties": {}}));
    let mut items = vec![match api {
        Api::Gemini => json!({"role": "user", "parts": [{"text": prompt}]}),
        _ => json!({"role": "user", "content": prompt}),
    }];
    for step in 0..steps {
        let (id, result) = (format!("call_{tool}_{step}"), format!("result {step}"));
        items.extend(match api {
            Api::Chat => [
                json!({"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": {"name": tool, "arguments": "{}"}}]}),
                json!({"role": "tool", "tool_call_id": id, "content": result}),
            ],
            Api::Responses => [
                json!({"type": "function_call", "call_id": id, "name": tool, "arguments": "{}"}),
                json!({"type": "function_call_output", "call_id": id, "output": result}),
            ],
            Api::Anthropic => [
                json!({"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": tool, "input": {}}]}),
                json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": result}]}),
            ],
            Api::Gemini => [
                json!({"role": "model", "parts": [{"functionCall": {"name": tool, "args": {"step": step}}}]}),
                json!({"role": "user", "parts": [{"functionResponse": {"name": tool, "response": {"output": result}}}]}),
            ],
        });
    }
    let tool = match api {
        Api::Chat => json!({"type": "function", "function": {"name": tool, "parameters": schema}}),
        Api::Responses => json!({"type": "function", "name": tool, "parameters": schema}),
        Api::Anthropic => json!({"name": tool, "input_schema": schema}),
        Api::Gemini => json!({"functionDeclarations": [{"name": tool}]}),
    };
    json!({"model": "m", "max_tokens": 9, api.key(): items, "tools": [tool]})
}

pub struct Scene {
    pub sandbox: Sandbox,
    model: Model,
    pub proxy: Server,
    flags: Vec<String>,
    /// What the model does next, in place of a call.
    next: Arc<Mutex<Option<Reply>>>,
}

impl Scene {
    pub fn new(flags: &[&str]) -> Self {
        let (sandbox, next) = (Sandbox::new(), Arc::new(Mutex::new(None)));
        let script = next.clone();
        let model = Model::serve(move |_| {
            script.lock().unwrap().take().unwrap_or(Turn::call("ls", json!({})).into())
        });
        let flags: Vec<String> = ["proxy", "--upstream", &model.url()]
            .iter()
            .chain(flags)
            .map(|it| (*it).into())
            .collect();
        let proxy = Server::of(sandbox.command(&[]).args(&flags));
        Self { sandbox, model, proxy, flags, next }
    }

    fn kill_and_restart(&mut self) {
        self.proxy = Server::of(self.sandbox.command(&[]).args(&self.flags));
    }

    fn then(&self, reply: impl Into<Reply>) {
        *self.next.lock().unwrap() = Some(reply.into());
    }

    fn post(
        &self,
        agent: &str,
        api: Api,
        stream: bool,
        headers: &[(&str, &str)],
        mut body: Value,
    ) -> Answer {
        let mut path = api.path().to_owned();
        match (stream, api) {
            (true, Api::Gemini) => path = path.replace(":generate", ":streamGenerate") + "?alt=sse",
            (true, _) => body["stream"] = true.into(),
            _ => {}
        }
        self.proxy.request(&format!("POST /a/{agent}{path}"), headers, body.to_string())
    }

    /// Posts it for `coder`, and returns the request that the model got.
    pub fn chat(&self, headers: &[(&str, &str)], body: Value) -> String {
        self.post("coder", Api::Chat, false, headers, body).json(200);
        self.last()
    }

    fn last(&self) -> String {
        self.model.read_log(|log| log.last().unwrap().request.body.to_string())
    }

    fn await_fate(&self, agent: &str, seq: u64, fate: Fate) {
        let mailbox = self.sandbox.mailbox(agent);
        eventually(&format!("{agent} {seq} is {fate}"), || {
            mailbox.fate(Seq(seq)).unwrap() == Some(fate)
        });
    }
}

pub fn main(steps: usize) -> Value {
    conversation(Api::Chat, "ls", steps)
}

fn followed_by(mut request: Value, more: &[(&str, &str)]) -> Value {
    let more = more.iter().map(|(role, text)| json!({"role": role, "content": text}));
    request["messages"].as_array_mut().unwrap().extend(more);
    request
}

fn each_api_and_mode() -> impl Iterator<Item = (String, Api, bool)> {
    APIS.into_iter()
        .flat_map(|api| [false, true].map(|stream| (format!("{api:?}-{stream}"), api, stream)))
}

#[test]
fn mail_arrives_once_and_stays_in_its_place_through_a_kill_of_the_proxy() {
    let mut scene = Scene::new(&[]);
    for (agent, api, stream) in each_api_and_mode() {
        scene.post(&agent, api, stream, &[], conversation(api, "ls", 0));
        send(&scene.sandbox, &agent, "first word");
        assert_eq!(scene.post(&agent, api, stream, &[], conversation(api, "ls", 1)).status, 200);
        scene.await_fate(&agent, 1, Fate::Delivered);
    }
    scene.kill_and_restart();
    for (agent, api, stream) in each_api_and_mode() {
        send(&scene.sandbox, &agent, "second word");
        scene.post(&agent, api, stream, &[], conversation(api, "ls", 2));
        let request = scene.last();
        for (step, text) in ["first word", "second word"].into_iter().enumerate() {
            let placed = format!(
                r"result {step}\n[drift-guard site=tool_result_appendix]\n- from ci: {text}"
            );
            assert!(request.contains(&placed) && request.matches(text).count() == 1, "{request}");
        }
        scene.await_fate(&agent, 2, Fate::Delivered);
    }
    assert_eq!((scene.model.requests().len(), scene.model.refusals()), (24, vec![]));
}

#[test]
fn mail_is_delivered_only_once_the_model_has_begun_to_answer() {
    let scene = Scene::new(&[]);
    let outage = || ApiError::new(529, "overloaded");
    for (agent, api, stream) in each_api_and_mode() {
        // Each with whether the mail was read, and whether it comes again as a possible repeat.
        let faults = [
            (Fault::Status(outage()), false, false),
            (Fault::Status(ApiError::full_context()), false, false),
            (Fault::Inside200(outage(), Moment::BeforeOutput), false, false),
            (Fault::Cut(Moment::BeforeOutput), false, true),
            (Fault::Cut(Moment::AfterOutput), stream, !stream),
            (Fault::Inside200(outage(), Moment::AfterOutput), stream, false),
        ];
        for (seq, (fault, was_read, is_repeat)) in (1..).zip(faults) {
            let (text, case) = (format!("word {seq}."), format!("{agent} {fault:?}"));
            let request = conversation(api, "ls", seq as usize);
            scene
                .sandbox
                .mailbox(&agent)
                .send(drift_guard_core::Message::new("ci", &text))
                .unwrap();
            scene.then(Reply { fault: Some(fault), ..Turn::answer("half").into() });
            scene.post(&agent, api, stream, &[], request.clone());
            scene.await_fate(&agent, seq, if was_read { Fate::Delivered } else { Fate::Pending });

            scene.post(&agent, api, stream, &[], request);
            let (retry, last_result) = (scene.last(), format!("result {}", seq - 1));
            let end = retry.split_once(&last_result).unwrap().1;
            assert_eq!(
                (end.matches(&text).count(), end.contains("repeat")),
                (1, is_repeat),
                "{case}: {end}"
            );
            scene.await_fate(&agent, seq, Fate::Delivered);
        }
    }
}

#[test]
fn mail_that_the_provider_refuses_does_not_stop_the_agent() {
    let scene = Scene::new(&[]);
    scene.model.refuse("forbidden");
    send(&scene.sandbox, "coder", "forbidden");
    send(&scene.sandbox, "coder", "harmless");
    let mut step = 1;
    for _ in 0..14 {
        step += usize::from(scene.post("coder", Api::Chat, true, &[], main(step)).status == 200);
    }
    scene.await_fate("coder", 1, Fate::Undeliverable);
    assert_eq!(scene.chat(&[], main(step)).matches("harmless").count(), 1);
}

#[test]
fn a_side_request_gets_old_blocks_and_no_new_mail_and_status_says_why() {
    let mut scene = Scene::new(&[]);
    send(&scene.sandbox, "coder", "old");
    scene.chat(&[], main(1));
    scene.await_fate("coder", 1, Fate::Delivered);
    send(&scene.sandbox, "coder", "new");
    scene.kill_and_restart();

    let mut without_tools = main(2);
    without_tools.as_object_mut().unwrap().remove("tools");
    let codex = r#"{"request_kind": "compaction", "thread_source": "user"}"#;
    let sides: [(&[_], _, _, _); 7] = [
        (&[], conversation(Api::Chat, "grep", 1), "other tools", 0),
        (&[], without_tools, "no tools", 1),
        (&[], followed_by(main(2), &[("user", "summarise")]), "ends with a prompt", 1),
        (&[], followed_by(main(2), &[("assistant", "Well,")]), "model's own turn", 1),
        (&[("x-claude-code-request-class", "compaction")], main(2), "its client says", 1),
        (&[("x-codex-turn-metadata", codex)], main(2), "its client says", 1),
        (&[("x-parent-session-id", "s")], main(2), "a subagent's", 1),
    ];
    for (count, (headers, body, why, old)) in (1..).zip(sides) {
        let request = scene.chat(headers, body);
        assert_eq!(["ci: old", "ci: new"].map(|it| request.matches(it).count()), [old, 0], "{why}");
        let said = scene.sandbox.run(&["status"]).stderr;
        assert!(
            said.contains(&format!("passed over {count} request")) && said.contains(why),
            "{said}"
        );
    }
    let request = scene.chat(&[], main(2));
    assert_eq!(["ci: old", "ci: new"].map(|it| request.matches(it).count()), [1, 1]);
    assert_eq!(scene.sandbox.status("coder").passed_over, None);
}

#[test]
fn other_tools_take_over_if_they_continue_the_conversation_or_no_run_is_under_way() {
    let scene = Scene::new(&[]);
    scene.chat(&[], main(0));
    send(&scene.sandbox, "coder", "one");
    let mut with_more_tools = main(1);
    with_more_tools["tools"] = conversation(Api::Chat, "mcp", 0)["tools"].take();
    assert!(!scene.chat(&[], conversation(Api::Chat, "grep", 1)).contains("ci: one"));
    scene.then(Turn::answer("done"));
    assert!(scene.chat(&[], with_more_tools).contains("ci: one"));

    send(&scene.sandbox, "coder", "two");
    assert!(scene.chat(&[], conversation(Api::Chat, "grep", 1)).contains("ci: two"));
}

#[test]
fn mail_left_from_an_earlier_run_says_so() {
    let scene = Scene::new(&[]);
    let mailbox = scene.sandbox.mailbox("coder");
    let during = move || drop(mailbox.send(drift_guard_core::Message::new("ci", "late")));
    scene.then(Reply { after_output: Some(Box::new(during)), ..Turn::answer("done").into() });
    scene.post("coder", Api::Chat, true, &[], main(1));
    scene.chat(&[], followed_by(main(1), &[("assistant", "done"), ("user", "next")]));
    let request = scene.chat(&[], main(2));
    assert!(request.contains(r"- from ci: late\n[sent before the latest prompt]"), "{request}");
}

#[test]
fn each_session_has_its_own_blocks() {
    let scene = Scene::new(&[]);
    send(&scene.sandbox, "coder", "hello");
    let counts = [("a", 1), ("b", 1), ("a", 2)].map(|(session, steps)| {
        scene.chat(&[("x-session-id", session)], main(steps)).matches("hello").count()
    });
    assert_eq!(counts, [1, 0, 1]);
}

#[test]
fn mail_in_chooses_the_requests() {
    let text = |system, rest: &[_]| {
        followed_by(
            json!({"model": "m", "messages": []}),
            &[&[("system", system), ("user", "go")], rest].concat(),
        )
    };
    let later = [("assistant", "ls"), ("user", "output")];
    let declared: &[_] = &[("x-drift-guard-request", "main")];
    for (mode, headers, requests) in [
        ("results", &[][..], vec![main(0), main(1)]),
        ("results", declared, vec![main(0)]),
        ("prompts", &[], vec![text("title", &[]), main(0)]),
        ("text", &[], vec![text("agent", &[]), text("summary", &later), text("agent", &later)]),
        ("all", &[], vec![text("any", &[])]),
    ] {
        let (scene, last) = (Scene::new(&["--mail-in", mode]), requests.len() - 1);
        send(&scene.sandbox, "coder", "hello");
        for (index, request) in requests.into_iter().enumerate() {
            assert_eq!(
                scene.chat(headers, request).contains("hello"),
                index == last,
                "{mode} {index}"
            );
        }
    }
}

#[test]
fn while_the_store_fails_requests_go_through_with_the_blocks_that_they_had() {
    let scene = Scene::new(&[]);
    send(&scene.sandbox, "coder", "old");
    scene.chat(&[], main(1));
    scene.await_fate("coder", 1, Fate::Delivered);
    send(&scene.sandbox, "coder", "new");
    flip_a_bit(&scene.sandbox, "coder", ROOT);
    let request = scene.chat(&[], main(2));
    assert!(request.contains("ci: old") && !request.contains("ci: new"), "{request}");
    assert!(scene.proxy.log().contains("its mail waits"));

    flip_a_bit(&scene.sandbox, "coder", ROOT);
    assert!(scene.chat(&[], main(3)).contains("ci: new"));
}

#[test]
fn a_store_that_hangs_does_not_hold_the_agent() {
    let scene = Scene::new(&[]);
    send(&scene.sandbox, "coder", "hello");
    let writer = rusqlite::Connection::open(scene.sandbox.store()).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert!(!scene.chat(&[], main(1)).contains("hello"));
    drop(writer);
    eventually("the mail comes", || scene.chat(&[], main(2)).contains("hello"));
    assert!(!scene.last().contains("repeat"));
}

#[test]
fn the_command_that_a_question_advises_acts_on_the_proxys_store() {
    let scene = Scene::new(&["--store", "other.db"]);
    let ask = |more| {
        scene.sandbox.shell(&format!("drift-guard ask coder {more} --store other.db --timeout 0"))
    };
    ask("'well?' --from web").says(1, "stays open");
    let request = scene.chat(&[], main(1));
    let command = request.split_once("or run: ").unwrap().1.split_once(']').unwrap().0;
    scene.sandbox.shell(command).ok();
    assert_eq!(ask("--resume 1").ok(), "YOUR ANSWER\n");
}
