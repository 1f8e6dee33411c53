//! Putting the hook into the text of an agent's settings.
//!
//! The shape is `{"hooks": {EVENT: [{"matcher": TOOL, "hooks": [{"command": ...}]}]}}`.

use drift_guard_adapters::hooks::{CodingAgent, IdleWake};
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstObjectProp, CstRootNode};
use jsonc_parser::json;

use super::invocation::Found;
use super::json::{edit, is_bare, member, object_at, pass_variables};

/// Where an agent that is woken by a hook's exit starts that hook.
const WAKER_EVENTS: [&str; 2] = ["SessionStart", "UserPromptSubmit"];

/// The hook to put in.
pub(super) struct Hook<'a> {
    pub command: &'a str,
    pub wakes: bool,
    /// Whether the agent withholds the variables that a handler does not list.
    pub lists_variables: bool,
}

/// The new text, and the events at which the user runs the hook in a way of their own.
pub(super) fn set_hook(
    text: &str,
    agent: &CodingAgent,
    hook: Option<&Hook<'_>>,
) -> Result<(String, Vec<&'static str>), String> {
    let mut edited: Vec<_> = agent.hooked_events().into_iter().map(|(event, _)| event).collect();
    let text = edit(text, |root| {
        edited.retain(|event| has_edited_hook(root, agent, event) == Some(true));
        match hook {
            Some(hook) => add(root, agent, hook, &edited)?,
            None => _ = remove(root, agent),
        }
        Ok(())
    })?;
    Ok((text, edited))
}

fn add(
    root: &CstRootNode,
    agent: &CodingAgent,
    hook: &Hook<'_>,
    edited: &[&str],
) -> Result<(), String> {
    let settings = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
    let (hooks, command) = (object_at(&settings, "hooks")?, hook.command);
    let waker_command = format!("{command} --waker");
    let needs_waker = hook.wakes && matches!(agent.idle_wake(), Some(IdleWake::ByExit));
    for (event, tool) in agent.hooked_events() {
        let groups = member(&hooks, event).unwrap_or_else(|| hooks.append(event, json!([])));
        let groups = groups.array_value().ok_or(format!("\"hooks.{event}\" is not a list"))?;
        let ours = |command: &str, is_waker: bool| {
            let is_it =
                |other: &str| installed(other, agent).is_some_and(|it| it.is_waker == is_waker);
            handlers(&groups, |other| other == command || is_it(other))
        };

        if !keep_one(ours(command, false), command) && !edited.contains(&event) {
            groups.append(group(command, tool));
        }
        if hook.lists_variables {
            ours(command, false).iter().try_for_each(|handler| pass_variables(&handler.entry))?;
        }
        if !needs_waker || !WAKER_EVENTS.contains(&event) {
            ours(&waker_command, true).into_iter().for_each(Handler::remove);
        } else if !keep_one(ours(&waker_command, true), &waker_command) {
            groups.append(waker_group(&waker_command));
        }
    }
    Ok(())
}

/// Leaves the first of `handlers`, with that command, and says whether there was one. It stays in
/// place: the user may have added to it, and Codex knows a hook by its position.
fn keep_one(handlers: Vec<Handler>, command: &str) -> bool {
    let mut handlers = handlers.into_iter();
    let Some(first) = handlers.next() else { return false };
    if first.text != command {
        first.command.set_value(command.into());
    }
    handlers.for_each(Handler::remove);
    true
}

fn group(command: &str, tool: Option<&str>) -> CstInputValue {
    let hooks = json!([{"type": "command", "command": command}]);
    match tool {
        Some(tool) => json!({"matcher": tool, "hooks": hooks}),
        None => json!({"hooks": hooks}),
    }
}

fn waker_group(command: &str) -> CstInputValue {
    json!({"hooks": [{
        "type": "command",
        "command": command,
        "asyncRewake": true,
        // In seconds: 23 days, just under the longest timer that Node has.
        "timeout": 2_000_000,
        // Without these two, the wake is shown as a hook's error.
        "rewakeMessage": "drift-guard:",
        "rewakeSummary": "Mail has come"
    }]})
}

/// Also removes the lists and objects that held nothing else.
fn remove(root: &CstRootNode, agent: &CodingAgent) -> Option<()> {
    let hooks = member(&root.object_value()?, "hooks")?;
    let (events, mut removed_any) = (hooks.object_value()?, false);
    for event in events.properties() {
        let Some(groups) = event.array_value() else { continue };
        let ours = handlers(&groups, |command| installed(command, agent).is_some());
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

/// What `command` runs, if it is as `install` writes it.
fn installed(command: &str, agent: &CodingAgent) -> Option<Found> {
    Found::in_line(command, agent).filter(|found| !found.is_edited)
}

/// Whether the hook runs at `event` with other flags, variables or commands around it.
fn has_edited_hook(root: &CstRootNode, agent: &CodingAgent, event: &str) -> Option<bool> {
    let is_edited = |command: &str| {
        Found::in_line(command, agent).is_some_and(|it| it.is_edited && !it.is_waker)
    };
    let hooks = member(&root.object_value()?, "hooks")?.object_value()?;
    Some(!handlers(&member(&hooks, event)?.array_value()?, is_edited).is_empty())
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
