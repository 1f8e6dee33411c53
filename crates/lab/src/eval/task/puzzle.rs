//! A chain of tool calls that leads to a number, and another that a correction leads to.

use serde_json::{Map, Value, json};

#[derive(Debug)]
pub struct Puzzle {
    pub(super) tools: Vec<Tool>,
    pub(super) prompt: String,
    pub correction: String,
    pub asked: Route,
    pub corrected: Route,
}

/// The calls that lead to an answer.
#[derive(Debug)]
pub struct Route {
    pub calls: Vec<Call>,
    pub(super) answer: String,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub(super) tool: String,
    pub(super) arguments: Vec<(&'static str, String)>,
    pub(super) result: String,
}

#[derive(Debug)]
pub(super) struct Tool {
    name: String,
    description: String,
    parameters: Vec<&'static str>,
}

impl Puzzle {
    /// The `tools` of a request.
    pub fn tools(&self) -> Value {
        let schema = |tool: &Tool| {
            let typed = |name: &&str| (name.to_string(), json!({"type": "string"}));
            let properties: Map<String, Value> = tool.parameters.iter().map(typed).collect();
            json!({"type": "function", "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters":
                    {"type": "object", "properties": properties, "required": tool.parameters},
            }})
        };
        self.tools.iter().map(schema).collect()
    }

    /// Runs a tool. Also says whether only the correction could have led to this call.
    pub fn call(&self, tool: &str, arguments: &Value) -> Option<(&str, bool)> {
        let find = |route| Route::find(route, tool, arguments).map(|call| call.result.as_str());
        match find(&self.asked) {
            Some(result) => Some((result, false)),
            None => Some((find(&self.corrected)?, true)),
        }
    }
}

impl Route {
    fn find(&self, tool: &str, arguments: &Value) -> Option<&Call> {
        let is_given = |(name, value): &(&str, String)| {
            arguments[name].as_str().is_some_and(|given| given.trim().eq_ignore_ascii_case(value))
        };
        self.calls.iter().find(|call| call.tool == tool && call.arguments.iter().all(is_given))
    }

    /// Whether `text` has the answer as a number of its own.
    pub fn is_answered_by(&self, text: &str) -> bool {
        text.split(|c: char| !c.is_ascii_digit()).any(|number| number == self.answer)
    }
}

impl Call {
    pub(super) fn new(tool: &str, arguments: &[(&'static str, &str)], result: String) -> Self {
        let arguments = arguments.iter().map(|&(name, value)| (name, value.to_owned())).collect();
        Self { tool: tool.to_owned(), arguments, result }
    }
}

impl Tool {
    pub(super) fn new(name: &str, description: &str, parameters: &[&'static str]) -> Self {
        Self { name: name.into(), description: description.into(), parameters: parameters.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_inside_a_longer_number_does_not_count() {
        let route = Route { calls: vec![], answer: "4821".into() };
        let verdicts = ["It is **4821**.", "14821", "48210", ""].map(|t| route.is_answered_by(t));
        assert_eq!(verdicts, [true, false, false, false]);
    }
}
