//! The images of a request: whether the API would take them, and where they stand.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use serde::Serialize;
use serde_json::Value;

use super::api::Api;
use super::validate::elements;

/// A PNG image of one pixel, for tests to attach.
pub const PNG: &[u8] =
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0\x1f\x15\xc4\x89\
    \0\0\0\rIDATx\xdac\xfc\xcf\xc0P\x0f\0\x04\x85\x01\x80\x84\xa9\x8c!\0\0\0\0IEND\xaeB`\x82";

const FIRST_BYTES: [(&str, &[u8]); 4] = [
    ("image/png", b"\x89PNG"),
    ("image/jpeg", b"\xff\xd8\xff"),
    ("image/gif", b"GIF8"),
    ("image/webp", b"RIFF"),
];

/// An image whose bytes are in a request.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Image {
    /// `tool` in a tool's result, or else the role of its message.
    pub role: String,
    /// The text of the part just before it, if that is a text.
    pub label: Option<String>,
    /// Such as `image/png`.
    pub media_type: String,
    /// In base64, as it was sent.
    pub data: String,
}

impl Image {
    /// Its bytes. None, if the data is not base64.
    pub fn content(&self) -> Vec<u8> {
        // Google's SDKs write the URL-safe alphabet.
        let bytes =
            BASE64_STANDARD.decode(&self.data).or_else(|_| BASE64_URL_SAFE.decode(&self.data));
        bytes.unwrap_or_default()
    }
}

pub(super) fn read(api: Api, body: &Value) -> Vec<Image> {
    let mut found = Vec::new();
    for item in elements(&body[api.key()]) {
        look(item, item["role"].as_str().unwrap_or("tool"), &mut found);
    }
    found
}

fn look(holder: &Value, role: &str, found: &mut Vec<Image>) {
    let mut label = None;
    for part in ["content", "output", "parts"].into_iter().flat_map(|key| elements(&holder[key])) {
        if let Some((media_type, data)) = inline(part) {
            let (media_type, data) = (media_type.into(), data.into());
            found.push(Image { role: role.into(), label, media_type, data });
        }
        look(part.get("functionResponse").unwrap_or(part), "tool", found);
        label = part["text"].as_str().map(String::from);
    }
}

/// The media type and the data of a part that holds an image.
fn inline(part: &Value) -> Option<(&str, &str)> {
    let url = match part["type"].as_str() {
        Some("image_url") => &part["image_url"]["url"],
        Some("input_image") => &part["image_url"],
        Some("image") => {
            return part["source"]["media_type"].as_str().zip(part["source"]["data"].as_str());
        }
        _ => {
            let blob = &part["inlineData"];
            let media_type = blob["mimeType"].as_str().or(blob["mime_type"].as_str());
            return media_type.filter(|it| it.starts_with("image/")).zip(blob["data"].as_str());
        }
    };
    url.as_str()?.strip_prefix("data:")?.split_once(";base64,")
}

/// Each image must be what it says it is, and of a kind that the API reads.
pub(super) fn check(api: Api, images: &[Image]) -> Result<(), String> {
    for (at, image) in images.iter().enumerate() {
        let is_it = |(kind, start): &(&str, &[u8])| {
            *kind == image.media_type && image.content().starts_with(start)
        };
        if !FIRST_BYTES.iter().any(is_it) || (api == Api::Gemini && image.media_type == "image/gif")
        {
            return Err(format!("image {at}: this is no {} that the API reads", image.media_type));
        }
        if !matches!(image.role.as_str(), "user" | "tool") {
            return Err(format!("image {at}: a {} message takes no image", image.role));
        }
    }
    Ok(())
}
