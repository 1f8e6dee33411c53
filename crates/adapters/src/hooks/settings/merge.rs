//! Editing settings as text, so that all but our own entries stays as it was written: order,
//! spacing, line ends, numbers and comments.
//!
//! The shape is `{"hooks": {EVENT: [{"matcher": TOOL, "hooks": [{"command": ...}]}]}}`.

use std::path::Path;

use jsonc_parser::cst::{CstArray, CstNode, CstObject, CstObjectProp, CstRootNode};
use jsonc_parser::{ParseOptions, json};

use crate::hooks::CodingAgent;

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

pub fn set_hook(text: &str, agent: &CodingAgent, command: Option<&str>) -> Result<String, String> {
    let json = text.trim_start_matches('\u{feff}');
    let byte_order_mark = &text[..text.len() - json.len()];
    let root = CstRootNode::parse(json, &SYNTAX).map_err(|error| error.to_string())?;
    match command {
        Some(command) => add(&root, agent, command)?,
        None => _ = remove(&root, agent),
    }
    Ok(format!("{byte_order_mark}{root}"))
}

fn add(root: &CstRootNode, agent: &CodingAgent, command: &str) -> Result<(), String> {
    let settings = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
    let hooks = member(&settings, "hooks").unwrap_or_else(|| settings.append("hooks", json!({})));
    let hooks = hooks.object_value().ok_or("\"hooks\" is not an object")?;
    for (event, tool) in agent.hooked_events() {
        let groups = member(&hooks, event).unwrap_or_else(|| hooks.append(event, json!([])));
        let groups = groups.array_value().ok_or(format!("\"hooks.{event}\" is not a list"))?;
        let is_ours = |other: &str| other == command || runs_hook(other, agent);
        let mut ours = handlers(&groups, is_ours).into_iter();
        match (ours.next(), tool) {
            // In place: the user may have added to it, and Codex knows a hook by its position.
            (Some(first), _) if first.text != command => first.command.set_value(command.into()),
            (Some(_), _) => {}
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
    }
    Ok(())
}

/// Also removes the lists and objects that held nothing else.
fn remove(root: &CstRootNode, agent: &CodingAgent) -> Option<()> {
    let hooks = member(&root.object_value()?, "hooks")?;
    let (events, mut removed_any) = (hooks.object_value()?, false);
    for event in events.properties() {
        let Some(groups) = event.array_value() else { continue };
        let ours = handlers(&groups, |command| runs_hook(command, agent));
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

/// Whether `command` is `drift-guard ... hook AGENT ...`, wherever the program was at the time.
fn runs_hook(command: &str, agent: &CodingAgent) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    words.first().and_then(|word| Path::new(word).file_stem()) == Some("drift-guard".as_ref())
        && words.windows(2).any(|pair| pair == ["hook", agent.name])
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
