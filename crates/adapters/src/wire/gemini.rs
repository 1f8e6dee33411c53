//! Gemini's `generateContent`, with the REST API's camelCase keys or the Python SDK's snake_case.

use drift_guard_core::Site;
use serde_json::{Value, json};

use super::dialect::unknown_role;
use super::{Call, Dialect, Item, Reading, Slot, array};

const CALL: [&str; 2] = ["functionCall", "function_call"];
const RESPONSE: [&str; 2] = ["functionResponse", "function_response"];
/// The key for mail in a result that has no text to end with.
const MAIL_KEY: &str = "drift_guard";

pub(super) struct Gemini;

impl Dialect for Gemini {
    fn key(&self) -> &'static str {
        "contents"
    }

    fn read<'a>(&self, item: &'a Value) -> Reading<'a> {
        let parts = array(item, "parts")?;
        let all = |keys| parts.iter().filter_map(move |part| field(part, keys)).map(|(_, it)| it);
        match item["role"].as_str() {
            Some("model") => {
                let call = |call: &'a Value| Call {
                    id: call["id"].as_str(),
                    name: &call["name"],
                    arguments: &call["args"],
                };
                Ok(Item::Model(all(CALL).map(call).collect()))
            }
            _ if !item["parts"].is_array() => Err("expected a Gemini turn, with \"parts\"".into()),
            None | Some("" | "user" | "function" | "tool") => {
                if all(RESPONSE).any(|result| !result["response"].is_object()) {
                    return Err("the \"response\" of a function must be an object".into());
                }
                let ids: Vec<_> = all(RESPONSE).map(|result| result["id"].as_str()).collect();
                Ok(if ids.is_empty() { Item::User } else { Item::Results(ids) })
            }
            Some(_) => Err(unknown_role(item, "Gemini")),
        }
    }

    fn result_slot(&self, item: &Value) -> Option<Slot> {
        let mut parts = item["parts"].as_array()?.iter().enumerate().rev();
        let (index, (spelling, result)) =
            parts.find_map(|(index, part)| Some((index, field(part, RESPONSE)?)))?;
        let response = &result["response"];
        // Mail in an empty `error` would make a success read as a failure.
        let failed = response["error"].as_str().is_some_and(|error| !error.is_empty());
        let key = response["output"].is_string().then_some("output").or(failed.then_some("error"));
        let key =
            key.or(response.get(MAIL_KEY).is_none_or(Value::is_string).then_some(MAIL_KEY))?;
        Some(Slot::new(format!("/parts/{index}/{spelling}/response/{key}"), part))
    }

    fn message_slot(&self, _: &Value, is_prompt: bool) -> Option<Slot> {
        // A turn of responses has exactly one part for each call.
        is_prompt.then(|| Slot::new("/parts", part))
    }

    fn message(&self, _: Site, text: &str) -> Value {
        json!({"role": "user", "parts": [part(text)]})
    }
}

fn field<'a>(part: &'a Value, spellings: [&'static str; 2]) -> Option<(&'static str, &'a Value)> {
    spellings.into_iter().map(|key| (key, &part[key])).find(|(_, value)| !value.is_null())
}

fn part(text: &str) -> Value {
    json!({"text": text})
}
