//! A wire format whose tool results must hold only text.

use drift_guard_core::Block;
use serde_json::Value;

use super::wire_hook::WireHook;
use crate::boundary_hook::Outputs;
use crate::json::Json;
use crate::wire::{Format, Transcript};
use crate::{Boundary, BoundaryHook, Edit, Result};

impl Format {
    /// For a request that is turned into OpenAI Chat on its way, which loses the images in a tool's
    /// result: they go after the result instead. Outside the public contract.
    #[doc(hidden)]
    pub fn images_beside_results(self) -> impl WireHook + Copy {
        ImagesBeside(self, false)
    }

    /// The same, for a runtime that also saves mail in its results. Outside the public contract.
    #[doc(hidden)]
    pub fn keeping_mail_in_results(self) -> impl WireHook + Copy {
        ImagesBeside(self, true)
    }
}

/// The format, and whether the runtime saves mail in its results.
#[derive(Clone, Copy, Debug)]
struct ImagesBeside(Format, bool);

impl BoundaryHook for ImagesBeside {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn boundary(&self, request: &Value) -> Result<Boundary> {
        self.0.boundary(request)
    }

    fn place(&self, request: &Value, at: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        self.place_in(request.into(), at, blocks)
    }

    fn boundary_in(&self, request: Json<'_>) -> Result<Boundary> {
        self.0.boundary_in(request)
    }

    fn place_in(&self, request: Json<'_>, _: Boundary, blocks: &[Block]) -> Result<Vec<Edit>> {
        let mut transcript = Transcript::new(self.0.dialect(), request)?;
        transcript.images_in_results = false;
        transcript.place(blocks)
    }

    fn has_new_prompt(&self, request: Json<'_>) -> bool {
        self.0.has_new_prompt(request)
    }

    fn new_tool_output<'a>(&self, transcript: Json<'a>) -> Result<Outputs<'a>> {
        self.0.new_tool_output(transcript)
    }

    fn places_images(&self) -> bool {
        true
    }
}

impl WireHook for ImagesBeside {
    fn format(&self) -> Format {
        self.0
    }

    fn keeps_mail_in_results(&self) -> bool {
        self.1
    }

    fn images_in_results(&self) -> bool {
        false
    }
}
