//! `drift-guard serve`

use std::num::NonZeroU32;

use drift_guard_server::api;

use crate::Result;
use crate::globals::Globals;
use crate::listening::{Listening, notes};

const EXAMPLES: &str = "\
Every request needs a token, on loopback too. /openapi.json describes the routes.

Examples:
  TOKEN=$(drift-guard token add ci)
  drift-guard serve &
  curl -H \"Authorization: Bearer $TOKEN\" -F text='main is red' \\
    localhost:7411/v1/agents/coder/messages";

#[derive(Debug, clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("listen", |it| it.default_value("127.0.0.1:7411")),
    mut_arg("max_connections", |it| it.default_value("1024")),
    mut_arg("max_body", |it| it.default_value("32MiB")),
    mut_arg("client_timeout", |it| it.default_value("10s")),
)]
pub struct Args {
    #[command(flatten)]
    listening: Listening,

    /// The most requests a second from one token
    #[arg(long, value_name = "N", default_value = "100")]
    rate: NonZeroU32,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let (listener, limits) = (self.listening.listener()?, self.listening.limits());
        Ok(api::run(globals.mailboxes()?, listener, limits, self.rate, notes())?)
    }
}
