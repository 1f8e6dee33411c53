//! `drift-guard proxy`

use drift_guard_server::proxy::{self, MailIn, Options, Upstream};

use crate::Result;
use crate::globals::Globals;
use crate::listening::{Listening, notes};

const EXAMPLES: &str = "\
It relays /a/NAME/REST to URL/REST, and places NAME's mail. `status` says why a request got none.

Examples:
  drift-guard proxy --upstream https://api.openai.com/v1 &
  OPENAI_BASE_URL=http://127.0.0.1:7412/a/coder my-agent
  drift-guard send coder 'use the staging db'";

#[derive(Debug, clap::Args)]
#[command(
    after_help = EXAMPLES,
    mut_arg("listen", |it| it.default_value("127.0.0.1:7412").help("Where to listen; beyond loopback it needs tokens")),
    mut_arg("max_connections", |it| it.default_value("4096")),
    mut_arg("max_body", |it| it.default_value("64MiB").help("A larger request is relayed without mail")),
    mut_arg("client_timeout", |it| it.default_value("75s")),
)]
pub struct Args {
    /// The base URL that the agent has used until now
    #[arg(long, value_name = "URL")]
    upstream: String,

    /// Which requests take mail, unless their headers say whose they are
    #[arg(
        long,
        value_enum,
        value_name = "REQUESTS",
        default_value = "results",
        ignore_case = true
    )]
    mail_in: Requests,

    /// Ask for a token on loopback too, in the header x-drift-guard-token
    #[arg(long)]
    require_token: bool,

    #[command(flatten)]
    listening: Listening,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Requests {
    /// Those with the agent's main tools that end with tool results
    Results,
    /// Also those that end with a prompt, if the agent asks for no summaries with those tools
    Prompts,
    /// For an agent without tool calls: those with its first system prompt, after its first turn
    Text,
    /// Every one, for an agent that makes no other requests to this URL
    All,
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let options = Options {
            upstream: Upstream::new(&self.upstream)?,
            mail_in: match self.mail_in {
                Requests::Results => MailIn::Results,
                Requests::Prompts => MailIn::Prompts,
                Requests::Text => MailIn::Text,
                Requests::All => MailIn::All,
            },
            requires_token: self.require_token,
            limits: self.listening.limits(),
        };
        Ok(proxy::run(globals.mailboxes()?, self.listening.listener()?, options, notes())?)
    }
}
