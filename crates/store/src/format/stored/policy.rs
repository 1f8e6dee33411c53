//! The policy.

use drift_guard_core::store::word;
use drift_guard_core::{
    self as core, Dedup, Leftover, LookAlikes, Overflow, Site, UserMail, WakeIdle,
};
use serde::{Deserialize, Serialize};

use super::{Span, is_default};

#[derive(Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Policy {
    max_messages: usize,
    max_bytes: usize,
    boundary_bytes: usize,
    #[serde(deserialize_with = "word")]
    overflow: Overflow,
    #[serde(deserialize_with = "word")]
    dedup: Dedup,
    #[serde(deserialize_with = "word")]
    site: Site,
    #[serde(deserialize_with = "word")]
    leftover: Leftover,
    tag: bool,
    lease: Span,
    block_timeout: Span,
    max_wakes: usize,
    history: usize,
    log_bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    forget_after: Option<Span>,
    attachment_bytes: usize,
    max_hops: usize,
    #[serde(deserialize_with = "word")]
    wake_idle: WakeIdle,
    #[serde(deserialize_with = "word", skip_serializing_if = "is_default")]
    user_mail: UserMail,
    #[serde(deserialize_with = "word", skip_serializing_if = "is_default")]
    look_alikes: LookAlikes,
}

impl Default for Policy {
    fn default() -> Self {
        Self::from(&core::Policy::default())
    }
}

impl From<&core::Policy> for Policy {
    fn from(policy: &core::Policy) -> Self {
        Self {
            max_messages: policy.max_messages,
            max_bytes: policy.max_bytes,
            boundary_bytes: policy.boundary_bytes,
            overflow: policy.overflow,
            dedup: policy.dedup,
            site: policy.site,
            leftover: policy.leftover,
            tag: policy.tag,
            lease: Span(policy.lease),
            block_timeout: Span(policy.block_timeout),
            max_wakes: policy.max_wakes,
            history: policy.history,
            log_bytes: policy.log_bytes,
            forget_after: policy.forget_after.map(Span),
            attachment_bytes: policy.attachment_bytes,
            max_hops: policy.max_hops,
            wake_idle: policy.wake_idle,
            user_mail: policy.user_mail,
            look_alikes: policy.look_alikes,
        }
    }
}

impl From<&Policy> for core::Policy {
    fn from(stored: &Policy) -> Self {
        Self::default()
            .with_max_messages(stored.max_messages)
            .with_max_bytes(stored.max_bytes)
            .with_boundary_bytes(stored.boundary_bytes)
            .with_overflow(stored.overflow)
            .with_dedup(stored.dedup)
            .with_site(stored.site)
            .with_leftover(stored.leftover)
            .with_tag(stored.tag)
            .with_lease(stored.lease.0)
            .with_block_timeout(stored.block_timeout.0)
            .with_max_wakes(stored.max_wakes)
            .with_history(stored.history)
            .with_log_bytes(stored.log_bytes)
            .with_forget_after(stored.forget_after.map(|idle| idle.0))
            .with_attachment_bytes(stored.attachment_bytes)
            .with_max_hops(stored.max_hops)
            .with_wake_idle(stored.wake_idle)
            .with_user_mail(stored.user_mail)
            .with_look_alikes(stored.look_alikes)
    }
}
