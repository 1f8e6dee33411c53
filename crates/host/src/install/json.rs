//! Editing JSON as text, so that all but our own entries stays as it was written: order, spacing,
//! line ends, numbers and comments.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

use super::invocation::VARIABLES;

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

/// `text` after `change`.
pub(super) fn edit(
    text: &str,
    change: impl FnOnce(&CstRootNode) -> Result<(), String>,
) -> Result<String, String> {
    let json = text.trim_start_matches('\u{feff}');
    let byte_order_mark = &text[..text.len() - json.len()];
    let root = CstRootNode::parse(json, &SYNTAX).map_err(|error| error.to_string())?;
    change(&root)?;
    Ok(format!("{byte_order_mark}{root}"))
}

/// The value of a text that may have comments. An empty text is `null`.
pub(crate) fn parse(text: &str) -> Result<Value, String> {
    parse_as(text, &SYNTAX)
}

pub(crate) fn parse_with_trailing_commas(text: &str) -> Result<Value, String> {
    parse_as(text, &ParseOptions { allow_trailing_commas: true, ..SYNTAX })
}

fn parse_as(text: &str, syntax: &ParseOptions) -> Result<Value, String> {
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), syntax)
        .map_err(|error| error.to_string())
}

/// Of repeated keys the last counts, as it does for the agents.
pub(super) fn member(object: &CstObject, key: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|member| member.decoded_name().as_deref() == Some(key))
}

/// The object at `key`, which is added if there is none.
pub(super) fn object_at(parent: &CstObject, key: &str) -> Result<CstObject, String> {
    let add = || parent.append(key, CstInputValue::Object(Vec::new()));
    member(parent, key)
        .unwrap_or_else(add)
        .object_value()
        .ok_or(format!("{key:?} is not an object"))
}

/// Whether a list or an object holds nothing, not even a comment.
pub(super) fn is_bare(children: Vec<CstNode>) -> bool {
    children.iter().all(|child| child.is_token() || child.is_whitespace() || child.is_newline())
}

/// Has Gemini CLI give our variables to the command of `entry`. It expands `${NAME:-}` as it reads
/// its settings. Its list of allowed variables would still withhold a URL with a password.
pub(super) fn pass_variables(entry: &CstObject) -> Result<(), String> {
    let variables = object_at(entry, "env")?;
    for name in VARIABLES.into_iter().filter(|name| member(&variables, name).is_none()) {
        variables.append(name, format!("${{{name}:-}}").into());
    }
    Ok(())
}
