//! The life cycle, for a caller whose requests are JSON text and whose choices are words.

use drift_guard_adapters::json_text::{Document, Text};
use drift_guard_adapters::wire::Format;
use drift_guard_adapters::{At, Delivery, Failure, Outcome, Result, Resumed, WireHook};
use drift_guard_core::TakeOptions;
use drift_guard_core::words::quote;

use crate::error::Error;

/// The calls that edit a request.
#[derive(Clone, Copy, Debug)]
pub enum Editing {
    /// Places new mail.
    Before,
    /// Places again what was cut out.
    Check,
    /// Puts back earlier blocks only.
    Restore,
}

/// How one conversation's requests are edited.
#[derive(Clone, Copy, Debug)]
pub struct Editor {
    /// For a runtime that forgets an edit after one request.
    pub put_back: bool,
    /// For a runtime that drops an image in a tool's result.
    pub images_beside_results: bool,
    /// For one that does that, and also saves mail in its results.
    pub keeps_mail_in_results: bool,
}

impl Editor {
    /// Leaves the edits in [`Delivery::edits`]. With no `format`, the request's is detected.
    pub fn edit(
        self,
        delivery: &mut Delivery,
        editing: Editing,
        request: &str,
        format: Option<&str>,
    ) -> Result<Outcome> {
        let request = &mut Text::parse(request)?;
        let format = Format::named_or_detected(format, request.json())?;
        let beside = format.images_beside_results();
        let keeping = format.keeping_mail_in_results();
        let hook: &dyn WireHook = match self {
            Self { keeps_mail_in_results: true, .. } => &keeping,
            Self { images_beside_results: true, .. } => &beside,
            _ => &format,
        };
        match (editing, self.put_back) {
            (Editing::Before, true) => return delivery.before_with_put_back_in(hook, request),
            (Editing::Before, false) => return delivery.before_in(hook, request),
            (Editing::Check, true) => delivery.check_with_put_back_in(hook, request)?,
            (Editing::Check, false) => delivery.check_in(hook, request)?,
            (Editing::Restore, _) => delivery.restore_in(hook, request)?,
        }
        Ok(Outcome::NoMail)
    }
}

/// Reads what a request ends with.
pub fn at(word: &str) -> Result<At, Error> {
    match word {
        "prompt" => Ok(At::Prompt),
        "tools" => Ok(At::Tools),
        "no_result" => Ok(At::NoResult),
        "answer" => Ok(At::Answer),
        _ => {
            let known = r#""prompt", "tools", "no_result" or "answer""#;
            Err(Error::Invalid(format!("at must be {known}, not {}", quote(word))))
        }
    }
}

/// Each error is an HTTP status, if it has one, and its text. Several come from a request that was
/// tried more than once, and mail is blamed only if every try was refused.
pub fn failure(errors: &[(Option<u16>, String)]) -> Failure {
    let failures = errors.iter().map(|(status, text)| {
        status.map_or(Failure::InDoubt, |status| Failure::of_status(status, text))
    });
    let mildest = failures.min_by_key(|it| (*it != Failure::InDoubt, *it != Failure::Unread));
    mildest.unwrap_or(Failure::InDoubt)
}

/// `site` overrides the policy's, and `budget` lowers `boundary_bytes`.
pub fn take_options(
    site: Option<&str>,
    budget: Option<usize>,
) -> drift_guard_core::Result<TakeOptions> {
    let options = TakeOptions::new().budget(budget.unwrap_or(usize::MAX));
    Ok(match site {
        Some(site) => options.site(site.parse()?),
        None => options,
    })
}

/// For the end of a run that may be unable to wake, or to hand mail back.
pub fn limited(options: TakeOptions, wake: bool, hand_back: bool) -> TakeOptions {
    let options = if wake { options } else { options.without_wake() };
    if hand_back { options } else { options.without_return() }
}

/// The answer of a `resume`.
pub fn resumed_word(resumed: Resumed) -> &'static str {
    match resumed {
        Resumed::Taken => "taken",
        Resumed::Read => "read",
        _ => "unread",
    }
}
