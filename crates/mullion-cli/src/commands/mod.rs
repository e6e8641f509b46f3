//! One module for each command, or family of commands.

mod access;
mod app;
mod approval;
mod audit;
mod bind;
mod call;
mod check;
mod confinement;
mod credentials;
mod demo;
mod drift;
mod grant;
mod group;
mod guard;
mod init;
mod init_openapi;
mod key;
mod pin;
mod principals;
mod result_costs;
mod rule;
mod serve;
mod signing_key;
mod status;
mod store;
mod tokens;
mod tools;
mod user;

use clap::CommandFactory;

use crate::args::{Arguments, Command};
use crate::config::{BuiltInApps, Config};
use crate::failure::Outcome;
use crate::gateway::Program;
use crate::output;

pub(crate) fn run(Arguments { command, global }: Arguments, built_in: BuiltInApps) -> Outcome {
    let program = Program { global, built_in };
    match command {
        Command::Demo(arguments) => demo::run(arguments, program),
        Command::Serve(arguments) => serve::http(&arguments, program),
        Command::Stdio(caller_args) => serve::stdio(&caller_args, program),
        Command::Init(arguments) => init::run(&arguments, &program.global, &program.built_in),
        Command::Check(arguments) => check::run(&arguments, program),
        Command::Status => status::run(&program.global),
        Command::Tools(caller_args) => tools::list(&caller_args, program),
        Command::Call(arguments) => call::run(&arguments, program),
        Command::Explain(arguments) => tools::explain(&arguments, program),
        Command::Access(arguments) => access::run(&arguments, program),
        Command::Drift => drift::run(program),
        Command::Tokens(caller_args) => tokens::run(&caller_args, program),
        Command::App(command) => app::run(command, program),
        Command::Bind(binding) => bind::add(binding, program),
        Command::Unbind(binding) => bind::remove(binding, program),
        Command::Group(command) => group::run(command, program),
        Command::Rule(command) => rule::run(command, program),
        Command::Guard(command) => guard::run(command, program),
        Command::Approval(command) => approval::run(command, program),
        Command::User(command) => user::run(command, program),
        Command::Key(command) => key::run(command, program),
        Command::Grant(command) => grant::run(command, program),
        Command::Login(arguments) => credentials::login(&arguments, program),
        Command::SigningKey(command) => signing_key::run(&command, program),
        Command::Logout(account) => credentials::logout(&account, program),
        Command::Secret(command) => credentials::secret(&command, program),
        Command::Audit(arguments) => audit::run(arguments, program),
        Command::Store(command) => store::run(&command, program),
        Command::Schema => output::json(&schemars::schema_for!(Config)),
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "mullion", &mut script);
    output::say(String::from_utf8_lossy(&script))
}
