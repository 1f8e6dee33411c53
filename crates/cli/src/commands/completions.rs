//! `drift-guard completions`

use clap_complete::Shell;

use crate::{Result, output};

const EXAMPLES: &str = "\
Examples:
  source <(drift-guard completions bash)
  drift-guard completions zsh > ~/.zfunc/_drift-guard
  drift-guard completions fish > ~/.config/fish/completions/drift-guard.fish";

#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to write it for
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Args {
    pub fn run(self, mut command: clap::Command) -> Result {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "drift-guard", &mut script);
        // The bash script spells the hyphen in our name in two ways, and so completes no subcommand.
        output::print(
            String::from_utf8_lossy(&script).replace("drift__subcmd__guard", "drift__guard"),
        )
    }
}
