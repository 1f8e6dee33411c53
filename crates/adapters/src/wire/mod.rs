//! The request formats of the model APIs.
//!
//! A transcript is a whole request or its bare list of messages. What each site becomes:
//!
//! | format | `tool_result_appendix` | `pending_user` | `system_reminder` |
//! |---|---|---|---|
//! | OpenAI Chat | end of the last `tool` message | a `user` message | a `system` message |
//! | OpenAI Responses | end of the last call's `output` | a `user` item | a `developer` item |
//! | Anthropic | end of the last `tool_result` | a text block after the results | the same |
//! | Gemini | in the last `functionResponse` | a `user` turn | the same |
//! | Gemini Interactions | in the last `function_result` | a `user_input` step | the same |
//! | Bedrock Converse | end of the last `toolResult` | a text block after the results | the same |
//! | AI SDK | in the last `tool-result` | a `user` message | the same |
//!
//! With a prompt, every block joins the end of the prompt's own message.
//!
//! A block's images follow its text, each after its [label](image_label). Where the text's place
//! takes no image, they go in the user's role just after it. Those places are a `system` or
//! `developer` message, a result in OpenAI Chat, the AI SDK or either of Gemini's formats, and the
//! result of a failed call in Anthropic's format or Bedrock's.

mod ai_sdk;
mod anthropic;
mod bedrock_converse;
mod detect;
mod dialect;
mod foreign;
mod format;
mod gemini;
mod gemini_interactions;
mod hints;
mod images;
mod inject;
mod openai_chat;
mod openai_responses;
mod place;
mod results;
mod short_forms;
mod texts;
mod transcript;

pub(crate) use dialect::{
    Call, Dialect, Id, Item, Reading, Slot, append_text, array, content, last_part,
};
pub use format::Format;
pub use images::image_label;
pub(crate) use images::{Shown, is_label, is_label_part};
pub use inject::inject;
#[doc(hidden)]
pub use inject::stage;
pub(crate) use results::{is_models, is_result, new_results};
pub(crate) use texts::each_text;
pub(crate) use transcript::Transcript;
