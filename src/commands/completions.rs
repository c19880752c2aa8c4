//! `outlay completions`: the script that teaches a shell the commands.

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::support::print;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  mkdir -p ~/.local/share/bash-completion/completions
  outlay completions bash > ~/.local/share/bash-completion/completions/outlay
  outlay completions zsh > ~/.zfunc/_outlay
  outlay completions fish > ~/.config/fish/completions/outlay.fish")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generator would panic if it could not write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut crate::Arguments::command(), "outlay", &mut script);
        print(&String::from_utf8(script)?)
    }
}
