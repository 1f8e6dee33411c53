//! For a loop of your own that has only a tool's result at hand. With the whole request, use
//! [`wire`](crate::wire), which has all three sites.

use drift_guard_core::{Block, Mailbox, Site, TakeOptions};
use serde_json::Value;

use crate::boundary_hook::Outputs;
use crate::json::Json;
use crate::staged::Occasion;
use crate::wire::append_text;
use crate::{
    Boundary, BoundaryHook, Edit, Error, Outcome, Result, Staged, remove_look_alikes_before,
};

/// Adds pending mail to the last result of a tool batch, and commits it. Keep the result.
///
/// The mail counts as delivered once it is handed over here. To have that wait for the model's
/// answer, use a [`Delivery`](crate::Delivery) with [`PlainText`].
///
/// ```
/// use drift_guard_adapters::custom_loop::append_to;
/// use drift_guard_core::{Mailbox, Message};
///
/// let mailbox = Mailbox::default();
/// mailbox.send(Message::new("ci", "main is red"))?;
///
/// let mut result = String::from("3 rows");
/// append_to(&mailbox, &mut result)?;
/// assert_eq!(result, "3 rows\n[drift-guard site=tool_result_appendix]\n- from ci: main is red");
/// # Ok::<(), drift_guard_adapters::Error>(())
/// ```
pub fn append_to(mailbox: &Mailbox, result: &mut String) -> Result<Outcome> {
    let staged = Occasion::Step.take(mailbox, &appendix_only(TakeOptions::new()))?;
    Ok(append(mailbox, staged, result).finish())
}

/// As [`append_to`].
///
/// # Cancel safety
///
/// Either `result` is untouched and the mail is pending, or the mail is in `result` and its commit
/// goes through.
pub async fn append_to_async(mailbox: &Mailbox, result: &mut String) -> Result<Outcome> {
    let staged = Occasion::Step.take_async(mailbox, appendix_only(TakeOptions::new())).await?;
    Ok(append(mailbox, staged, result).finish_async().await)
}

fn appendix_only(options: TakeOptions) -> TakeOptions {
    options.site(Site::ToolResultAppendix)
}

fn append(mailbox: &Mailbox, mut staged: Staged, result: &mut String) -> Staged {
    if remove_look_alikes_before(staged.outcome.blocks(), mailbox, result) > 0 {
        mailbox.flush_soon();
    }
    staged.blocks_mut().iter().for_each(|block| block.append_to(result));
    staged
}

/// The adapter `text`: [`append_to`] as a [`BoundaryHook`]. Its transcript is one JSON string.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlainText;

impl BoundaryHook for PlainText {
    fn name(&self) -> &str {
        "text"
    }

    fn boundary(&self, transcript: &Value) -> Result<Boundary> {
        match transcript {
            Value::String(_) => Ok(Boundary::AfterTools),
            _ => Err(Error::malformed("", "expected a tool's result, as a string")),
        }
    }

    fn options(&self, _: Boundary, options: TakeOptions) -> TakeOptions {
        appendix_only(options)
    }

    fn new_tool_output<'a>(&self, transcript: Json<'a>) -> Result<Outputs<'a>> {
        Ok(Some(vec![(String::new(), transcript)]))
    }

    fn place(&self, _: &Value, _: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        Ok(vec![Edit::Append { pointer: String::new(), text: append_text(blocks) }])
    }
}
