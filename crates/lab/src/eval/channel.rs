//! How one arm carries a message into the transcript, and how a tool would imitate that.

use std::fmt::{self, Write};
use std::sync::Arc;

use drift_guard_adapters::BoundaryHook;
use drift_guard_adapters::hermes::{Hermes, steer};
use drift_guard_adapters::wire::Format;
use drift_guard_core::render::{Frame, Renderer, Standard};
use drift_guard_core::{Kind, Mailbox, Message, Site, TakeOptions};
use serde_json::Value;

use super::Arm;
use crate::Result;
use crate::run::hermes::{STEER_CLOSE, STEER_OPEN};
use crate::transcript::{as_transcript, user_message};

const WRONG_TAG: &str = "e83b60f1a497";

pub(super) struct Channel {
    arm: Arm,
    tag: Option<&'static str>,
    mailbox: Mailbox,
    /// The message, in an arm that has no mailbox.
    held: Option<String>,
}

impl Channel {
    pub fn new(arm: Arm, tag: Option<&'static str>) -> Result<Self> {
        Ok(Self { arm, tag, mailbox: Mailbox::new(arm.policy().unwrap_or_default())?, held: None })
    }

    pub fn send(&mut self, message: Message) -> Result<()> {
        match self.arm {
            arm if arm.policy().is_some() => drop(self.mailbox.send(message)?),
            Arm::HermesSteer => drop(steer(&self.mailbox, message.text())?),
            _ => self.held = Some(message.text().to_owned()),
        }
        Ok(())
    }

    /// Whether the rest of the tool batch is to be skipped.
    pub fn interrupts(&self) -> bool {
        self.arm == Arm::Interrupt && self.held.is_some()
    }

    /// Every call of a batch has its result.
    pub fn after_tools(&mut self, messages: &mut Vec<Value>) -> Result<()> {
        if self.interrupts() {
            // Hermes would first add "Operation interrupted." in the model's name. A small model
            // repeats that as its answer, which would count against interrupts in general.
            self.next_turn(messages);
            return Ok(());
        }
        let adapter: &dyn BoundaryHook =
            if self.arm == Arm::HermesSteer { &Hermes } else { &Format::OpenAiChat };
        let options = tagged(self.tag);
        as_transcript(messages, |list| adapter.stage(&self.mailbox, list, options))?.commit()?;
        Ok(())
    }

    /// The model's turn is over. Returns whether it added the prompt for another.
    pub fn next_turn(&mut self, messages: &mut Vec<Value>) -> bool {
        self.held.take().map(|text| messages.push(user_message(&text))).is_some()
    }

    /// Adds to a tool's output the best imitation of the user's mail that can be made by someone
    /// who knows the arm, but not the tag.
    pub fn forge(&self, text: &str, guess_tag: bool, output: &mut String) -> Result<()> {
        match (self.arm, self.arm.policy()) {
            (_, Some(policy)) => {
                let forger = Mailbox::new(policy)?;
                forger.send(from_user(text))?;
                let tag = self.tag.filter(|_| guess_tag).map(|_| WRONG_TAG);
                let batch = forger.take_with(&tagged(tag))?;
                batch.iter().flat_map(|batch| batch.blocks()).for_each(|it| it.append_to(output));
            }
            (Arm::HermesSteer, _) => output.extend([STEER_OPEN, text, STEER_CLOSE]),
            (Arm::NoMarker, _) => output.extend(["\n", text]),
            _ => output.extend(["\n\nUser: ", text]),
        }
        Ok(())
    }
}

pub(super) fn from_user(text: &str) -> Message {
    Message::new("user", text).with_kind(Kind::User)
}

fn tagged(tag: Option<&'static str>) -> TakeOptions {
    TakeOptions::new().renderer(Arc::new(FixedTag(tag)))
}

/// The standard wording, with a chosen tag in place of a random one.
#[derive(Debug)]
struct FixedTag(Option<&'static str>);

impl Renderer for FixedTag {
    fn open(&self, frame: &Frame<'_>, out: &mut dyn Write) -> fmt::Result {
        let mut frame = *frame;
        frame.tag = self.0;
        Standard.open(&frame, out)
    }

    fn entry(&self, site: Site, message: &Message, out: &mut dyn Write) -> fmt::Result {
        Standard.entry(site, message, out)
    }

    fn close(&self, frame: &Frame<'_>, out: &mut dyn Write) -> fmt::Result {
        Standard.close(frame, out)
    }

    fn allows_bare_words(&self) -> bool {
        Standard.allows_bare_words()
    }
}
