//! Putting the MCP server into the text of an agent's settings, and reading it back.

use jsonc_parser::cst::{CstInputValue, CstObject};
use serde_json::Value;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use super::invocation::{Found, VARIABLES, is_program};
use super::json::{edit, is_bare, member, object_at, pass_variables};

/// The server's name in an agent's settings.
pub(super) const NAME: &str = "drift-guard";
const JSON_KEY: &str = "mcpServers";
const TOML_KEY: &str = "mcp_servers";

/// The server that has our name in `settings`. One that runs anything else counts as edited.
pub(crate) fn server_in(settings: &Value) -> Option<Found> {
    let entry = [JSON_KEY, TOML_KEY].iter().find_map(|key| settings[key].get(NAME))?;
    let words =
        [&entry["command"]].into_iter().chain(entry["args"].as_array().into_iter().flatten());
    let words: Vec<_> = words.map(|word| word.as_str().unwrap_or_default().to_owned()).collect();
    let found = Found::in_words(&words, &["mcp"]).filter(|it| is_program(&it.run.program));
    Some(found.unwrap_or(Found { is_edited: true, ..Found::default() }))
}

/// `text` with the server that `command` starts, or with `None`, without ours.
pub(super) fn set_in_json(
    text: &str,
    command: Option<&[String]>,
    lists_variables: bool,
) -> Result<String, String> {
    edit(text, |root| {
        let Some([program, arguments @ ..]) = command else {
            root.object_value().and_then(|settings| remove_from_json(&settings));
            return Ok(());
        };
        let settings = root.object_value_or_create().ok_or("it does not hold a JSON object")?;
        let entry = object_at(&object_at(&settings, JSON_KEY)?, NAME)?;
        set(&entry, "command", program.as_str().into(), program.as_str().into());
        set(&entry, "args", arguments.into(), arguments.to_vec().into());
        if lists_variables { pass_variables(&entry) } else { Ok(()) }
    })
}

/// A value that is right keeps its layout.
fn set(entry: &CstObject, key: &str, wanted: Value, written: CstInputValue) {
    match member(entry, key) {
        Some(old) if old.to_serde_value().as_ref() == Some(&wanted) => {}
        Some(old) => old.set_value(written),
        None => _ = entry.append(key, written),
    }
}

fn remove_from_json(settings: &CstObject) -> Option<()> {
    let property = member(settings, JSON_KEY)?;
    let servers = property.object_value()?;
    member(&servers, NAME)?.remove();
    is_bare(servers.children()).then(|| property.remove())
}

/// As [`set_in_json`], for Codex. Its own `mcp add` cannot list the variables to pass on.
pub(super) fn set_in_toml(text: &str, command: Option<&[String]>) -> Result<String, String> {
    let toml = text.trim_start_matches('\u{feff}');
    let mut document: DocumentMut = toml.parse().map_err(|error| toml_problem(toml, &error))?;
    let before = document.to_string();
    match command {
        Some([program, arguments @ ..]) => add_to_toml(&mut document, program, arguments)?,
        _ => {
            _ = document
                .get_mut(TOML_KEY)
                .and_then(Item::as_table_like_mut)
                .map(|it| it.remove(NAME))
        }
    }
    let after = document.to_string();
    if after == before {
        return Ok(text.to_owned());
    }
    // The library writes neither a byte order mark nor a carriage return.
    let line_end = if toml.contains("\r\n") { "\r\n" } else { "\n" };
    let byte_order_mark = &text[..text.len() - toml.len()];
    Ok(byte_order_mark.to_owned() + &after.replace("\r\n", "\n").replace('\n', line_end))
}

fn add_to_toml(
    document: &mut DocumentMut,
    program: &str,
    arguments: &[String],
) -> Result<(), String> {
    let table = || {
        let mut table = Table::new();
        table.set_implicit(true);
        Item::Table(table)
    };
    let servers = document.entry(TOML_KEY).or_insert_with(table);
    let servers = servers.as_table_like_mut().ok_or(format!("{TOML_KEY} is not a table"))?;
    if !servers.contains_key(NAME) {
        servers.insert(NAME, table());
    }
    let entry = servers.get_mut(NAME).and_then(Item::as_table_like_mut);
    let entry = entry.ok_or(format!("{TOML_KEY}.{NAME} is not a table"))?;

    if entry.get("command").and_then(Item::as_str) != Some(program) {
        entry.insert("command", value(program));
    }
    let old = entry.get("args").and_then(Item::as_array).into_iter().flatten();
    if !old.map(|word| word.as_str()).eq(arguments.iter().map(|word| Some(word.as_str()))) {
        entry.insert("args", value(Array::from_iter(arguments)));
    }
    let passed = entry.entry("env_vars").or_insert(value(Array::new())).as_array_mut();
    let passed = passed.ok_or(format!("{TOML_KEY}.{NAME}.env_vars is not a list"))?;
    for name in VARIABLES {
        if !passed.iter().any(|it| it.as_str() == Some(name)) {
            passed.push(name);
        }
    }
    Ok(())
}

/// The value of a TOML text.
pub(crate) fn parse_toml(text: &str) -> Result<Value, String> {
    let text = text.trim_start_matches('\u{feff}');
    toml_edit::de::from_str(text).map_err(|error| toml_problem(text, &error.into()))
}

/// The library's own text quotes the line, which may hold a key.
fn toml_problem(text: &str, error: &toml_edit::TomlError) -> String {
    let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    format!("{} on line {}", error.message(), before.matches('\n').count() + 1)
}
