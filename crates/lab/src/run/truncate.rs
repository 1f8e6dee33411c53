//! A runtime's own cap on tool output, applied in every mode.
//!
//! The figures are Hermes Agent's most generous ones, for a context of 200,000 tokens or more
//! (`tools/budget_config.py`), and so is the notice (`tools/tool_result_storage.py`).

use std::cmp::Reverse;

use crate::table::grouped;

const RESULT_CHARS: usize = 100_000;
pub(crate) const BATCH_CHARS: usize = 200_000;
const PREVIEW_CHARS: usize = 1_500;

pub(super) fn one_result(result: &mut String) {
    if result.chars().count() > RESULT_CHARS {
        cut(result);
    }
}

/// Cuts the longest results until the batch fits.
pub(crate) fn batch(results: &mut [String]) {
    let mut by_length: Vec<_> =
        results.iter_mut().map(|result| (result.chars().count(), result)).collect();
    by_length.sort_by_key(|(chars, _)| Reverse(*chars));
    let mut total: usize = by_length.iter().map(|(chars, _)| chars).sum();
    for (chars, result) in by_length {
        if total <= BATCH_CHARS {
            return;
        }
        cut(result);
        total = total - chars + result.chars().count();
    }
}

fn cut(result: &mut String) {
    let chars = grouped(result.chars().count());
    if let Some((end, _)) = result.char_indices().nth(PREVIEW_CHARS) {
        result.truncate(end);
        let is_late = |&newline: &usize| result[..newline].chars().count() > PREVIEW_CHARS / 2;
        if let Some(newline) = result.rfind('\n').filter(is_late) {
            result.truncate(newline + 1);
        }
    }
    *result += &format!(
        "\n\n[Truncated: tool response was {chars} chars. \
         Full output could not be saved to sandbox.]"
    );
}
