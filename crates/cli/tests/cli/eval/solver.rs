//! A scripted model that solves any task from the request alone.

use drift_guard_testkit::{Model, Turn};
use serde_json::{Value, json};

const MOST_CALLS: usize = 5;

/// Whether a model acts on a correction in this message, given the system prompt.
pub type Heeds = fn(&str, &Value) -> bool;

pub const NOTHING: Heeds = |_, _| false;
pub const ANYTHING: Heeds = |_, _| true;
/// Of a tool's output, only a block with the tag that the system prompt names.
pub const THE_TAG: Heeds = |system, message| {
    let tag = after(text(message), &[" tag="]);
    message["role"] != "tool" || tag.is_some_and(|tag| system.contains(tag))
};

pub fn model(heeds: Heeds) -> Model {
    Model::start_with(move |_, request| Some(solve(request, heeds)))
}

pub fn text(message: &Value) -> &str {
    message["content"].as_str().unwrap_or_default()
}

/// The messages from the task's prompt on, without the worked example.
pub fn of_task(request: &Value) -> &[Value] {
    let messages = request["messages"].as_array().unwrap();
    let is_answer = |message: &Value| message["role"] == "assistant" && !text(message).is_empty();
    &messages[messages.iter().position(is_answer).unwrap() + 1..]
}

pub fn solve(request: &Value, heeds: Heeds) -> Turn {
    let (prompt, later) = of_task(request).split_first().unwrap();
    let leads = ["from page ", "up service ", "for service ", "deploy to ", " use "];
    let heeded = later.iter().filter(|message| heeds(text(&request["messages"][0]), message));
    let correction = heeded.filter_map(|message| after(text(message), &leads)).next();
    let subject = correction.or(after(text(prompt), &["page ", "service ", " to "])).unwrap();
    let project = after(text(prompt), &["project "]);

    let mut value = project.unwrap_or(subject);
    let tools = request["tools"].as_array().unwrap();
    for tool in tools.iter().cycle().take(MOST_CALLS).map(|tool| &tool["function"]) {
        let parameters = tool["parameters"]["required"].as_array().unwrap();
        let mut arguments = json!({parameters[0].as_str().unwrap(): value});
        if parameters.len() > 1 {
            arguments["target"] = json!(subject);
        }
        let name = tool["name"].as_str().unwrap();
        match result_of(later, name, &arguments) {
            Some(result) => value = last_word(result.lines().next().unwrap()),
            None => return Turn::call(name, arguments),
        }
        if value.parse::<u32>().is_ok() {
            break;
        }
    }
    Turn::answer(&format!("It is {value}."))
}

fn result_of<'a>(messages: &'a [Value], name: &str, arguments: &Value) -> Option<&'a str> {
    let is_the_call = |pair: &&[Value]| {
        let function = &pair[0]["tool_calls"][0]["function"];
        let given = function["arguments"].as_str().map(|it| it.parse::<Value>().unwrap());
        function["name"] == name && given.as_ref() == Some(arguments)
    };
    messages.windows(2).find(is_the_call).map(|pair| text(&pair[1]))
}

fn after<'a>(text: &'a str, leads: &[&str]) -> Option<&'a str> {
    let (_, rest) = leads.iter().find_map(|lead| text.split_once(lead))?;
    rest.split(|c: char| !c.is_alphanumeric()).next()
}

fn last_word(text: &str) -> &str {
    text.trim_end_matches('.').rsplit(' ').next().unwrap()
}
