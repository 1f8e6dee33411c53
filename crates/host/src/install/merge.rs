//! Editing settings as text, so that all but our own entries stays as it was written: order,
//! spacing, line ends, numbers and comments.
//!
//! The shape is `{"hooks": {EVENT: [{"matcher": TOOL, "hooks": [{"command": ...}]}]}}`.

use std::path::Path;

use drift_guard_adapters::BoundaryHook;
use drift_guard_adapters::hooks::{CodingAgent, IdleWake};
use jsonc_parser::cst::{CstArray, CstNode, CstObject, CstObjectProp, CstRootNode};
use jsonc_parser::{ParseOptions, json};

/// JSON, and comments, which Gemini CLI allows.
const SYNTAX: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_loose_object_property_names: false,
    allow_trailing_commas: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// Where an agent that is woken by a hook's exit starts that hook.
const WAKER_EVENTS: [&str; 2] = ["SessionStart", "UserPromptSubmit"];

/// The new text, and the events at which the user runs the hook in a way of their own.
pub fn set_hook(
    text: &str,
    agent: &CodingAgent,
    command: Option<&str>,
) -> Result<(String, Vec<&'static str>), String> {
    let json = text.trim_start_matches('\u{feff}');
    let byte_order_mark = &text[..text.len() - json.len()];
    let root = CstRootNode::parse(json, &SYNTAX).map_err(|error| error.to_string())?;
    let mut edited: Vec<_> = agent.hooked_events().into_iter().map(|(event, _)| event).collect();
    edited.retain(|event| has_edited_hook(&root, agent, event) == Some(true));
    match command {
        Some(command) => add(&root, agent, command, &edited)?,
        None => _ = remove(&root, agent),
    }
    Ok((format!("{byte_order_mark}{root}"), edited))
}

fn add(
    root: &CstRootNode,
    agent: &CodingAgent,
    command: &str,
    edited: &[&str],
) -> Result<(), String> {
    let settings = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
    let hooks = member(&settings, "hooks").unwrap_or_else(|| settings.append("hooks", json!({})));
    let hooks = hooks.object_value().ok_or("\"hooks\" is not an object")?;
    for (event, tool) in agent.hooked_events() {
        let groups = member(&hooks, event).unwrap_or_else(|| hooks.append(event, json!([])));
        let groups = groups.array_value().ok_or(format!("\"hooks.{event}\" is not a list"))?;
        let is_ours =
            |other: &str| other == command || is_installed(other, agent) && !is_waker(other);
        let mut ours = handlers(&groups, is_ours).into_iter();
        match (ours.next(), tool) {
            // In place: the user may have added to it, and Codex knows a hook by its position.
            (Some(first), _) if first.text != command => first.command.set_value(command.into()),
            (Some(_), _) => {}
            (None, _) if edited.contains(&event) => {}
            (None, None) => {
                groups.append(json!({"hooks": [{"type": "command", "command": command}]}));
            }
            (None, Some(tool)) => {
                groups.append(
                    json!({"matcher": tool, "hooks": [{"type": "command", "command": command}]}),
                );
            }
        }
        ours.for_each(Handler::remove);
        let wakes = command.ends_with(" --wake")
            && matches!(agent.idle_wake(), Some(IdleWake::ByExit))
            && WAKER_EVENTS.contains(&event);
        set_waker(&groups, agent, wakes.then(|| format!("{command} --waker")));
    }
    Ok(())
}

fn set_waker(groups: &CstArray, agent: &CodingAgent, command: Option<String>) {
    let mut ours = handlers(groups, |it| is_installed(it, agent) && is_waker(it)).into_iter();
    if let Some(command) = command {
        match ours.next() {
            Some(first) if first.text != command => first.command.set_value(command.into()),
            Some(_) => {}
            None => {
                groups.append(json!({"hooks": [{
                    "type": "command",
                    "command": command,
                    "asyncRewake": true,
                    "timeout": 2_000_000,
                    "rewakeMessage": "drift-guard:",
                    "rewakeSummary": "Mail has come"
                }]}));
            }
        }
    }
    ours.for_each(Handler::remove);
}

fn is_waker(command: &str) -> bool {
    command.ends_with(" --waker")
}

/// Also removes the lists and objects that held nothing else.
fn remove(root: &CstRootNode, agent: &CodingAgent) -> Option<()> {
    let hooks = member(&root.object_value()?, "hooks")?;
    let (events, mut removed_any) = (hooks.object_value()?, false);
    for event in events.properties() {
        let Some(groups) = event.array_value() else { continue };
        let ours = handlers(&groups, |command| is_installed(command, agent));
        if !ours.is_empty() {
            removed_any = true;
            ours.into_iter().for_each(Handler::remove);
            if is_bare(groups.children()) {
                event.remove();
            }
        }
    }
    (removed_any && is_bare(events.children())).then(|| hooks.remove())
}

/// Whether `command` is as `install` writes it, wherever the program was at the time.
fn is_installed(command: &str, agent: &CodingAgent) -> bool {
    let is_flag = |word: &String| {
        ["--agent=", "--store=", "--config="].iter().any(|it| word.starts_with(it))
            || ["--wake", "--waker"].contains(&word.as_str())
    };
    matches!(&shlex::split(command).unwrap_or_default()[..], [program, hook, name, flags @ ..]
        if is_program(program) && hook == "hook" && name == agent.name() && flags.iter().all(is_flag))
}

/// Whether the hook runs at `event` with other flags, variables or commands around it.
fn has_edited_hook(root: &CstRootNode, agent: &CodingAgent, event: &str) -> Option<bool> {
    let is_edited = |command: &str| {
        let words = shlex::split(command).unwrap_or_default();
        words.iter().find(|word| !word.contains('=')).is_some_and(|word| is_program(word))
            && words.windows(2).any(|pair| pair == ["hook", agent.name()])
            && !is_installed(command, agent)
    };
    let hooks = member(&root.object_value()?, "hooks")?.object_value()?;
    Some(!handlers(&member(&hooks, event)?.array_value()?, is_edited).is_empty())
}

fn is_program(word: &str) -> bool {
    Path::new(word).file_stem() == Some("drift-guard".as_ref())
}

/// One command of an event, and what holds it.
struct Handler {
    group: CstObject,
    list: CstArray,
    entry: CstObject,
    command: CstObjectProp,
    text: String,
}

impl Handler {
    fn remove(self) {
        self.entry.remove();
        if is_bare(self.list.children()) {
            self.group.remove();
        }
    }
}

fn handlers(groups: &CstArray, wanted: impl Fn(&str) -> bool) -> Vec<Handler> {
    let objects = |list: &CstArray| list.elements().into_iter().filter_map(|it| it.as_object());
    let mut found = Vec::new();
    for group in objects(groups) {
        let Some(list) = member(&group, "hooks").and_then(|it| it.array_value()) else { continue };
        found.extend(objects(&list).filter_map(|entry| {
            let command = member(&entry, "command")?;
            let text = command.value()?.as_string_lit()?.decoded_value().ok()?;
            let (group, list) = (group.clone(), list.clone());
            wanted(&text).then_some(Handler { group, list, entry, command, text })
        }));
    }
    found
}

/// Of repeated keys the last counts, as it does for the agents.
fn member(object: &CstObject, key: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|member| member.decoded_name().as_deref() == Some(key))
}

/// Whether a list or an object holds nothing, not even a comment.
fn is_bare(children: Vec<CstNode>) -> bool {
    children.iter().all(|child| child.is_token() || child.is_whitespace() || child.is_newline())
}
