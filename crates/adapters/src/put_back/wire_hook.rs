//! The adapters that put-back can work with.

use drift_guard_core::Block;

use crate::wire::Format;
use crate::{Boundary, BoundaryHook};

/// An adapter whose transcripts are in a [wire format](crate::wire). Put-back needs that, since it
/// reads the whole request. Every [`Format`] is one.
pub trait WireHook: BoundaryHook {
    /// The format of its requests.
    fn format(&self) -> Format;

    /// Changes the sites of new blocks, for a runtime that words mail for one site and keeps it at
    /// another.
    fn move_blocks(&self, _boundary: Boundary, _blocks: &mut [Block]) {}

    /// Whether the runtime saves real mail in tool results, where it may outlive its record,
    /// or never have had one. Look-alikes are then not removed.
    #[doc(hidden)]
    fn keeps_mail_in_results(&self) -> bool {
        false
    }

    /// Whether a tool's result may hold images, where the format allows that.
    #[doc(hidden)]
    fn images_in_results(&self) -> bool {
        true
    }
}

impl WireHook for Format {
    fn format(&self) -> Format {
        *self
    }
}
