//! Gemini's `generateContent`, with the REST API's camelCase keys or the Python SDK's snake_case.

use drift_guard_core::{Image, Site};
use serde_json::{Value, json};

use super::dialect::unknown_role;
use super::{Call, Dialect, Item, Reading, Slot, array};
use crate::json::Json;

const CALL: [&str; 2] = ["functionCall", "function_call"];
const RESPONSE: [&str; 2] = ["functionResponse", "function_response"];
/// The keys of the other parts that the SDKs take with no turn around them. The last are a file's.
const PROMPT_PARTS: &[&str] =
    &["text", "inlineData", "inline_data", "fileData", "file_data", "fileUri", "file_uri", "uri"];

pub(super) struct Gemini;

impl Dialect for Gemini {
    fn key(&self) -> &'static str {
        "contents"
    }

    fn takes_bare_prompt(&self) -> bool {
        true
    }

    fn takes_lone_item(&self) -> bool {
        true
    }

    fn is_prompt_part(&self, item: Json<'_>) -> bool {
        item.is_string()
            || (item.get("parts").is_null()
                && item.get("role").is_null()
                && PROMPT_PARTS.iter().any(|key| !item.get(key).is_null()))
    }

    fn is_loose_part(&self, item: Json<'_>) -> bool {
        self.is_prompt_part(item) || field(item, CALL).or(field(item, RESPONSE)).is_some()
    }

    fn read<'a>(&self, item: Json<'a>) -> Reading<'a> {
        let Some((_, parts)) = parts_of(item) else {
            let is_empty_answer = array(item, "parts").map(|_| item.get("role") == "model")?;
            let problem = || "expected a Gemini turn, with \"parts\"".into();
            return is_empty_answer.then(|| Item::model([])).ok_or_else(problem);
        };
        let all = |keys| each(parts).filter_map(move |part| field(part, keys)).map(|(_, it)| it);
        let role = field(item, CALL).map(|_| "model".into()).or(item.get("role").as_str());
        match role.as_deref() {
            Some("model") => {
                let call = |call: Json<'a>| Call {
                    id: call.get("id").as_str(),
                    name: call.get("name"),
                    arguments: call.get("args"),
                };
                Ok(Item::model(all(CALL).map(call)))
            }
            None | Some("" | "user" | "function" | "tool") => {
                if all(RESPONSE).any(|result| !result.get("response").is_object()) {
                    return Err("the \"response\" of a function must be an object".into());
                }
                Ok(Item::results_or_user(all(RESPONSE).map(|result| result.get("id").as_str())))
            }
            Some(_) => Err(unknown_role(item, "Gemini")),
        }
    }

    fn result_slot(&self, item: Json<'_>) -> Option<Slot> {
        let (path, parts) = parts_of(item)?;
        let results = each(parts).enumerate();
        let (index, (spelling, result)) =
            results.filter_map(|(index, part)| Some((index, field(part, RESPONSE)?))).last()?;
        let part = if parts.is_array() { format!("{path}/{index}") } else { path.into() };
        let (path, response) = (format!("{part}/{spelling}/response"), result.get("response"));
        // Mail in an empty `error` would make a success read as a failure.
        let failed = response.get("error").is_string() && response.get("error") != "";
        let key =
            response.get("output").is_string().then_some("output").or(failed.then_some("error"));
        // Models before Gemini 3 refuse an image in a response, and a request does not name its model.
        key.map(|key| Slot::text_only(format!("{path}/{key}"))).or(Slot::own_key(&path, response))
    }

    fn message_slot(&self, item: Json<'_>, is_prompt: bool) -> Option<Slot> {
        let (path, parts) = parts_of(item)?;
        // A turn of responses has exactly one part for each call.
        (is_prompt && !parts.is_object()).then(|| Slot::new(path))
    }

    fn message(&self, _: Site, text: &str) -> Value {
        json!({"role": "user", "parts": [self.text_part(text)]})
    }

    fn parts_key(&self) -> &'static str {
        "parts"
    }

    fn text_part(&self, text: &str) -> Value {
        json!({"text": text})
    }

    fn image_part(&self, image: &Image) -> Option<Value> {
        let (media_type, data) = (image.attachment.media_type(), image.attachment.base64()?);
        (media_type != "image/gif")
            .then(|| json!({"inlineData": {"mimeType": media_type, "data": data}}))
    }
}

/// The path from `item` to its list of parts or its only part, and that value.
fn parts_of(item: Json<'_>) -> Option<(&'static str, Json<'_>)> {
    let (parts, is_part) = (item.get("parts"), |it| Gemini.is_loose_part(it));
    if parts.is_array() || (parts.is_object() && is_part(parts)) {
        return Some(("/parts", parts));
    }
    (each(item).next().is_some() && each(item).all(is_part)).then_some(("", item))
}

fn each(parts: Json<'_>) -> impl Iterator<Item = Json<'_>> {
    parts.elements().chain((!parts.is_array()).then_some(parts))
}

fn field<'a>(part: Json<'a>, spellings: [&'static str; 2]) -> Option<(&'static str, Json<'a>)> {
    spellings.into_iter().map(|key| (key, part.get(key))).find(|(_, value)| !value.is_null())
}
