//! Gemini's `generateContent`, with the REST API's camelCase keys or the Python SDK's snake_case.

use drift_guard_core::{Image, Site};
use serde_json::{Value, json};

use super::dialect::unknown_role;
use super::{Call, Dialect, Item, Reading, Slot, array};
use crate::json::Json;

const CALL: [&str; 2] = ["functionCall", "function_call"];
const RESPONSE: [&str; 2] = ["functionResponse", "function_response"];
/// The key for mail in a result that has no text to end with.
const MAIL_KEY: &str = "drift_guard";

pub(super) struct Gemini;

impl Dialect for Gemini {
    fn key(&self) -> &'static str {
        "contents"
    }

    fn read<'a>(&self, item: Json<'a>) -> Reading<'a> {
        let parts = array(item, "parts")?;
        let all = |keys| parts.clone().filter_map(move |part| field(part, keys)).map(|(_, it)| it);
        match item.get("role").as_str().as_deref() {
            Some("model") => {
                let call = |call: Json<'a>| Call {
                    id: call.get("id").as_str(),
                    name: call.get("name"),
                    arguments: call.get("args"),
                };
                Ok(Item::model(all(CALL).map(call)))
            }
            _ if !item.get("parts").is_array() => {
                Err("expected a Gemini turn, with \"parts\"".into())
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
        let parts = item.get("parts").elements().enumerate();
        let (index, (spelling, result)) =
            parts.filter_map(|(index, part)| Some((index, field(part, RESPONSE)?))).last()?;
        let response = result.get("response");
        // Mail in an empty `error` would make a success read as a failure.
        let failed = response.get("error").is_string() && response.get("error") != "";
        let key =
            response.get("output").is_string().then_some("output").or(failed.then_some("error"));
        let key =
            key.or(response.member(MAIL_KEY).is_none_or(Json::is_string).then_some(MAIL_KEY))?;
        // Models before Gemini 3 refuse an image in a response, and a request does not name its model.
        Some(Slot::text_only(format!("/parts/{index}/{spelling}/response/{key}")))
    }

    fn message_slot(&self, _: Json<'_>, is_prompt: bool) -> Option<Slot> {
        // A turn of responses has exactly one part for each call.
        is_prompt.then(|| Slot::new("/parts"))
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

fn field<'a>(part: Json<'a>, spellings: [&'static str; 2]) -> Option<(&'static str, Json<'a>)> {
    spellings.into_iter().map(|key| (key, part.get(key))).find(|(_, value)| !value.is_null())
}
