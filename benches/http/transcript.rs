//! Requests like a coding agent's, in OpenAI's Chat format.

use serde_json::{Value, json};

pub const SIZES: [(&str, usize); 3] = [("10 KB", 10_000), ("100 KB", 100_000), ("1 MB", 1_000_000)];

const PROSE: &str = "Read a file before you change it, and run the tests when you are done. ";
/// The lines of each tool result, in turn.
const RESULT_LINES: [usize; 8] = [3, 12, 1, 25, 6, 90, 2, 40];

pub struct Transcript {
    tools: Vec<Value>,
    /// The system prompt and the user's, and then a call and its result for each step.
    messages: Vec<Value>,
}

impl Transcript {
    /// With as many steps as make a request of at least `bytes`.
    pub fn of(bytes: usize) -> Self {
        let tools = (0..(bytes / 2500).min(20)).map(tool).collect();
        let messages = vec![
            json!({"role": "system", "content": PROSE.repeat((bytes / 500).min(150))}),
            json!({"role": "user", "content": "The invoices are off by a cent. Find out why."}),
        ];
        let mut it = Self { tools, messages };
        let mut size = it.request(0, true).len();
        while size < bytes {
            let step = step(it.steps(), it.tools.len(), bytes - size);
            size += step.iter().map(|message| message.to_string().len() + 1).sum::<usize>();
            it.messages.extend(step);
        }
        it
    }

    pub fn steps(&self) -> usize {
        self.messages.len() / 2 - 1
    }

    /// The request that the agent sends after so many steps.
    pub fn request(&self, steps: usize, stream: bool) -> String {
        let messages = &self.messages[..2 + 2 * steps];
        json!({"model": "m", "stream": stream, "tools": self.tools, "messages": messages})
            .to_string()
    }
}

fn tool(number: usize) -> Value {
    let field = |kind| json!({"type": kind, "description": PROSE});
    json!({"type": "function", "function": {
        "name": format!("tool_{number}"),
        "description": PROSE.repeat(4),
        "parameters": {
            "type": "object",
            "required": ["path"],
            "properties": {"path": field("string"), "limit": field("integer")},
        },
    }})
}

/// Its result is source code, with the quotes, tabs and line ends that JSON has to escape.
fn step(number: usize, tools: usize, room: usize) -> [Value; 2] {
    let line = |n| format!("{n:>4}\tlet total_{number} = round(row[\"net\"] * rate, {n}); // €\n");
    let lines = RESULT_LINES[number % RESULT_LINES.len()].min(room / line(0).len() + 1);
    let id = format!("call_{number:024}");
    let arguments = json!({"path": format!("src/billing/part_{number}.rs")}).to_string();
    let function = json!({"name": format!("tool_{}", number % tools), "arguments": arguments});
    [
        json!({
            "role": "assistant",
            "content": "I will look at the next file.",
            "tool_calls": [{"id": id, "type": "function", "function": function}],
        }),
        json!({"role": "tool", "tool_call_id": id, "content": (0..lines).map(line).collect::<String>()}),
    ]
}
