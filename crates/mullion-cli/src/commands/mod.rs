//! One module for each command, or family of commands.

mod app;
mod audit;
mod bind;
mod call;
mod check;
mod credentials;
mod group;
mod init;
mod key;
mod rule;
pub(crate) mod serve;
mod tokens;
mod tools;

use clap::CommandFactory;

use crate::args::{Arguments, Command};
use crate::config::{Config, Host};
use crate::failure::Outcome;
use crate::gateway::Program;
use crate::output;

pub(crate) fn run(Arguments { command, common }: Arguments, host: Host) -> Outcome {
    let program = Program { common, host };
    match command {
        Command::Demo(arguments) => crate::demo::run(arguments, program),
        Command::Serve(arguments) => serve::http(&arguments, program),
        Command::Stdio(viewer) => serve::stdio(&viewer, program),
        Command::Init(arguments) => init::run(&arguments, &program.common, &program.host),
        Command::Check(arguments) => check::run(&arguments, program),
        Command::Tools(viewer) => tools::list(&viewer, program),
        Command::Call(arguments) => call::run(&arguments, program),
        Command::Explain(arguments) => tools::explain(&arguments, program),
        Command::Tokens(viewer) => tokens::run(&viewer, program),
        Command::App(command) => app::run(command, program),
        Command::Bind(binding) => bind::add(binding, program),
        Command::Unbind(binding) => bind::remove(binding, program),
        Command::Group(command) => group::run(command, program),
        Command::Rule(command) => rule::run(command, program),
        Command::Key(command) => key::run(command, program),
        Command::Login(account) => credentials::login(&account, program),
        Command::Logout(account) => credentials::logout(&account, program),
        Command::Secret(command) => credentials::secret(&command, program),
        Command::Audit(arguments) => audit::run(arguments, program),
        Command::Schema => output::json(&schemars::schema_for!(Config)),
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "mullion", &mut script);
    output::say(String::from_utf8_lossy(&script))
}
