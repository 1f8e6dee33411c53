//! `drift-guard token`

use drift_guard_core::Kind;
use drift_guard_host::Mailboxes;
use drift_guard_host::wording::{text, when};
use drift_guard_server::tokens::{self, Grants};
use serde_json::json;

use crate::globals::Globals;
use crate::table::Align::Left;
use crate::table::Table;
use crate::{Result, output};

const EXAMPLES: &str = "\
The tokens are kept in the store, hashed. In a pattern, * is any text and ? is one character.

Examples:
  drift-guard token add ci --to 'shop-*'
  drift-guard token add ann --kind user --to coder --read coder
  drift-guard token revoke ci";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Make a token, and print it. It cannot be shown again
    Add {
        /// The sender of its mail
        name: String,

        /// The kind that it may claim, beside peer
        #[arg(long, default_value_t)]
        kind: Kind,

        /// It may send only to these mailboxes
        #[arg(long, value_name = "GLOB", default_value = "*")]
        to: Vec<String>,

        /// It may read all mail of these mailboxes, and their status
        #[arg(long, value_name = "GLOB")]
        read: Vec<String>,

        /// It may read and take the mail of these mailboxes, by inject or the proxy
        #[arg(long, value_name = "GLOB")]
        take: Vec<String>,
    },
    /// Show what each token may do
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// End a token. Once this returns, no server accepts it
    Revoke {
        /// Its name
        name: String,
    },
}

impl Args {
    pub fn run(self, globals: &Globals) -> Result {
        let mailboxes = globals.mailboxes_without_policy()?;
        match self.action {
            Action::Add { name, kind, to, read, take } => {
                let token = tokens::add(&mailboxes, &name, &Grants { kind, to, read, take })?;
                let revoke = text::command("token revoke", &name, "");
                output::print(token + "\n").map_err(|error| {
                    error.reword(|cause| format!("{cause} (run `{revoke}`, and add it again)"))
                })
            }
            Action::List { json } => list(&mailboxes, json),
            Action::Revoke { name } => {
                tokens::revoke(&mailboxes, &name)?;
                output::print(format!("revoked the token of {}\n", text::inert(&name)))
            }
        }
    }
}

fn list(mailboxes: &Mailboxes, json: bool) -> Result {
    let all = tokens::list(mailboxes)?;
    if json {
        let rows = all.iter().map(|it| {
            it.as_ref().map_or_else(|name| json!({"name": name, "damaged": true}), |it| json!(it))
        });
        return output::print_json(&json!({"tokens": rows.collect::<Vec<_>>()}));
    }
    if all.is_empty() {
        output::note("there are no tokens yet (make one with `drift-guard token add NAME`)");
        return Ok(());
    }
    let mut table =
        Table::new(["NAME", "KIND", "TO", "READ", "TAKE", "ADDED"].map(|it| (it, Left)));
    let patterns = |all: &[String]| if all.is_empty() { "-".into() } else { all.join(" ") };
    for token in all {
        match token {
            Ok(it) => {
                let Grants { kind, to, read, take } = &it.grants;
                let [to, read, take] = [to, read, take].map(|it| patterns(it));
                table.row([
                    it.name.clone(),
                    kind.to_string(),
                    to,
                    read,
                    take,
                    when::show(it.added_at),
                ]);
            }
            Err(name) => output::note(format_args!(
                "the token of {name:?} is damaged (revoke it, and add it again)"
            )),
        }
    }
    output::print(table.to_string())
}
