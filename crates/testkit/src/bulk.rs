//! Large requests and events, in the shapes that take the most memory to parse.

/// The names of the wire formats.
pub const FORMATS: [&str; 4] = ["openai-chat", "openai-responses", "anthropic", "gemini"];

/// Where a request or an event has nearly all of its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bulk {
    /// Short messages. In an event, short calls.
    Messages,
    /// Calls in the model's last turn, and their results.
    Calls,
    /// One string with escapes, as the last result.
    Text,
    /// The last result, as small parts or as dense JSON.
    DenseResult,
    /// The last call's arguments.
    DenseArguments,
    /// A tool's schema.
    Schema,
    /// A field of the last message that no API has.
    UnknownField,
    /// The keys of the top level.
    Keys,
}

impl Bulk {
    /// Every shape.
    pub const ALL: [Self; 8] = [
        Self::Messages,
        Self::Calls,
        Self::Text,
        Self::DenseResult,
        Self::DenseArguments,
        Self::Schema,
        Self::UnknownField,
        Self::Keys,
    ];

    /// A request of about `bytes` in one of the [`FORMATS`], which ends with a tool's result.
    pub fn request(self, format: &str, bytes: usize) -> String {
        // `#` is an id, and `@` the arguments or the result.
        let [key, prompt, turn, call, results, result, part] = match format {
            "openai-chat" => [
                "messages",
                r#"{"role":"user","content":"a"}"#,
                r#"{"role":"assistant","tool_calls":[@]}"#,
                r##"{"id":"#","function":{"name":"f","arguments":"@"}}"##,
                "@",
                r##"{"role":"tool","tool_call_id":"#","content":@}"##,
                r#"{"type":"text","text":"a"}"#,
            ],
            "openai-responses" => [
                "input",
                r#"{"role":"user","content":"a"}"#,
                "@",
                r##"{"type":"function_call","call_id":"#","name":"f","arguments":"@"}"##,
                "@",
                r##"{"type":"function_call_output","call_id":"#","output":@}"##,
                r#"{"type":"input_text","text":"a"}"#,
            ],
            "anthropic" => [
                "messages",
                r#"{"role":"user","content":"a"}"#,
                r#"{"role":"assistant","content":[@]}"#,
                r##"{"type":"tool_use","id":"#","name":"f","input":@}"##,
                r#"{"role":"user","content":[@]}"#,
                r##"{"type":"tool_result","tool_use_id":"#","content":@}"##,
                r#"{"type":"text","text":"a"}"#,
            ],
            _ => [
                "contents",
                r#"{"role":"user","parts":[{"text":"a"}]}"#,
                r#"{"role":"model","parts":[@]}"#,
                r##"{"functionCall":{"id":"#","name":"f","args":@}}"##,
                r#"{"role":"user","parts":[@]}"#,
                r##"{"functionResponse":{"id":"#","name":"f","response":{"output":@}}}"##,
                "[0]",
            ],
        };
        let size = |bulk| if self == bulk { bytes } else { 0 };
        // Two ids, and the values.
        let ids = 0..=size(Self::Calls) / (call.len() + result.len() + 18);
        let each = |one: &str, value: &str| {
            let all = ids.clone().map(|id| one.replace('#', &format!("c{id}")).replace('@', value));
            all.collect::<Vec<_>>().join(",")
        };
        let turn = turn.replace('@', &each(call, &list("[0]", size(Self::DenseArguments))));
        let results = results.replace('@', &each(result, &self.result(part, bytes)));
        let results = results.strip_suffix('}').unwrap_or_default();
        let prompts = format!("{prompt},").repeat(1 + size(Self::Messages) / (prompt.len() + 1));
        let [schema, unknown] = [Self::Schema, Self::UnknownField].map(|it| list("0", size(it)));
        let keys = keys(size(Self::Keys));
        format!(
            r#"{{{keys}"tools":[{{"enum":{schema}}}],"{key}":[{prompts}{turn},{results},"x":{unknown}}}]}}"#
        )
    }

    /// An event after tools of about `bytes`, for the hook of `claude-code`, `codex` or `gemini`.
    pub fn event(self, agent: &str, bytes: usize) -> String {
        let size = |bulk| if self == bulk { bytes } else { 0 };
        let result = self.result("{}", bytes);
        let input = list("0", size(Self::DenseArguments) + size(Self::Schema));
        let call = format!(
            r#""tool_name":"f","tool_input":{input},"tool_response":{{"llmContent":{result}}}"#
        );
        let more = r#",{"tool_name":"f"}"#;
        let more = more.repeat((size(Self::Messages) + size(Self::Calls)) / more.len());
        let (name, calls) = match agent {
            "claude-code" => ("PostToolBatch", format!(r#""tool_calls":[{{{call}}}{more}]"#)),
            "codex" => ("PostToolUse", format!(r#"{call},"tool_calls":[{{}}{more}]"#)),
            _ => ("AfterTool", format!(r#"{call},"tool_calls":[{{}}{more}]"#)),
        };
        let (keys, unknown) = (keys(size(Self::Keys)), list("0", size(Self::UnknownField)));
        format!(
            r#"{{{keys}"session_id":"s","cwd":"/work/api","hook_event_name":"{name}",{calls},"x":{unknown}}}"#
        )
    }

    fn result(self, part: &str, bytes: usize) -> String {
        let line = r"a line of a long log, as a tool prints it\n";
        match self {
            // With half of a surrogate pair, as from a program that cut it short.
            Self::Text => format!(r#""{}\ud83d""#, line.repeat(bytes / line.len())),
            Self::DenseResult => list(part, bytes),
            _ => r#""a""#.into(),
        }
    }
}

fn list(element: &str, bytes: usize) -> String {
    format!("[{}{element}]", format!("{element},").repeat(bytes / (element.len() + 1)))
}

fn keys(bytes: usize) -> String {
    (0..bytes / 10).map(|n| format!(r#""{:05x}":0,"#, n % 0x10_0000)).collect()
}
