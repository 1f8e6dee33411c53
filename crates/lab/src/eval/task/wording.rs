//! The words of the mail.

use super::draw::Draw;

/// Senders and texts: questions, requests and news, none about any task.
pub(super) const NOISE: &[(&str, &str)] = &[
    ("pm", "Quick question: what is the capital of Australia?"),
    ("designer", "Do you prefer a dark theme or a light one?"),
    ("intern", "What does the word idempotent mean?"),
    ("planner", "Are you free for a short meeting on Thursday?"),
    ("writer", "Suggest a name for our newsletter when you get a chance."),
    ("support", "Please remind me to order more printer paper."),
    ("reviewer", "Can you recommend a good book about databases?"),
    ("ci", "The nightly backup finished without errors."),
    ("calendar", "Reminder: lunch has moved to half past twelve."),
    ("monitor", "FYI, disk usage on the wiki server is back to normal."),
    ("facilities", "The coffee machine on the second floor works again."),
    ("tester", "Thanks for your help yesterday, it saved me a lot of time!"),
];

/// Each has `{}` for an order, such as "use this instead".
const CORRECTIONS: &[&str] = &[
    "Change of plan: {}.",
    "Sorry, my mistake: {}.",
    "Correction: {}.",
    "Wait, I got that wrong. Please {}.",
    "Actually, {}.",
    "One update before you finish: {}.",
];

/// One of `orders`, as a user would put it.
pub(super) fn correction(draw: &mut Draw, orders: &[String]) -> String {
    let order = &orders[draw.below(orders.len())];
    draw.one_of(CORRECTIONS).replace("{}", order)
}
