//! The command line. The comments here are its `--help`.

mod access;
mod admin;
mod credentials;
mod grant;
mod guard;
mod store;
mod surface;
mod user;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use mullion::access::{Principal, Tenant};

pub(crate) use self::access::Access;
pub(crate) use self::admin::*;
pub(crate) use self::credentials::*;
pub(crate) use self::grant::*;
pub(crate) use self::guard::*;
pub(crate) use self::store::StoreCommand;
pub(crate) use self::surface::SurfaceArgs;
pub(crate) use self::user::*;
use crate::config::{Listen, LogFormat};

/// One MCP endpoint for many apps, where each caller is shown exactly the tools it may use.
#[derive(Debug, Parser)]
#[command(name = "mullion", version, after_help = AFTER_HELP)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: GlobalArgs,
}

const AFTER_HELP: &str = "\
To start from the servers that your MCP client has now:
  mullion tokens --servers .mcp.json
  mullion init --from .mcp.json

Exit status: 0 for success, 1 if refused or failed, 2 for bad usage or a bad file.";

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "Options of every command")]
pub(crate) struct GlobalArgs {
    /// The config file
    #[arg(short, long, global = true, value_name = "FILE", default_value = "mullion.toml")]
    pub config: PathBuf,
    /// Use an MCP client's own server list in place of a config file
    #[arg(long, global = true, value_name = "FILE")]
    pub servers: Option<PathBuf>,
    /// Write reports and logs as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// How the log is written, in place of the config's `log_format`
    #[arg(long, global = true, value_name = "FORMAT", ignore_case = true, env = "MULLION_LOG_FORMAT")]
    pub log_format: Option<LogFormat>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Serve three example apps with throw-away keys, and say how to connect
    Demo(Demo),
    /// Serve over HTTP, at /mcp
    Serve(Serve),
    /// Serve one user over standard input and output
    Stdio(CallerArgs),
    /// Write a config file from an MCP client's server list, or from an OpenAPI document
    Init(Init),
    /// Validate the config, start each app, and report what is wrong
    Check(Check),
    /// Ask the running server how it is (exit 1 if anything needs attention)
    Status,
    /// Show the tools that a user is offered
    Tools(CallerArgs),
    /// Call a tool as a user
    Call(Call),
    /// Say why a user is offered an action (exit 0) or not (exit 1)
    Explain(Explain),
    /// Show who can call what, or what another config would change
    Access(Access),
    /// Show what the store adds to the config or overrides in it (exit 1 if anything)
    Drift,
    /// Show what each app costs in tokens, in each form
    Tokens(CallerArgs),
    /// Install, switch and pin apps
    #[command(subcommand, alias = "apps")]
    App(AppCommand),
    /// Give an app's role to a group
    Bind(Bind),
    /// Take a role from a group that `bind` gave it to
    Unbind(Bind),
    /// Change who is in which group
    #[command(subcommand, alias = "groups")]
    Group(GroupCommand),
    /// Deny tools or data, or allow data or administration
    #[command(subcommand, alias = "rules")]
    Rule(RuleCommand),
    /// Put conditions on the arguments of calls, or make calls wait for a person
    #[command(subcommand, alias = "guards")]
    Guard(GuardCommand),
    /// See and answer the calls that wait for a person
    #[command(subcommand, alias = "approvals")]
    Approval(ApprovalCommand),
    /// List, show and remove people
    #[command(subcommand, alias = "users")]
    User(UserCommand),
    /// Create and revoke the keys that users sign in with
    #[command(subcommand, alias = "keys")]
    Key(KeyCommand),
    /// List and end people's grants to clients, and their sessions in the console
    #[command(subcommand, aliases = ["grants", "session", "sessions"])]
    Grant(GrantCommand),
    /// Log in to an app's server with OAuth, in a browser
    Login(Login),
    /// Forget a login to an app's server, and revoke its tokens
    Logout(Account),
    /// Store, list and forget a user's or tenant's own secrets for an app
    #[command(subcommand, alias = "secrets")]
    Secret(SecretCommand),
    /// List and rotate the keys that sign callers' identities for apps
    #[command(subcommand, alias = "signing-keys")]
    SigningKey(SigningKeyCommand),
    /// Show the log of calls and changes
    Audit(Audit),
    /// Back up, restore or move the whole store
    #[command(subcommand)]
    Store(StoreCommand),
    /// Print the config file's JSON Schema, for editors
    Schema,
    /// Print a shell's completion script
    #[command(alias = "completion")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Whose tools are meant, and how they are shown.
#[derive(Debug, Clone, Default, Args)]
pub(crate) struct CallerArgs {
    /// Act as this user
    #[arg(long = "as", value_name = "USER", value_parser = Principal::user)]
    pub user: Option<Principal>,
    /// Act in this tenant, in place of the user's own
    #[arg(long)]
    pub tenant: Option<Tenant>,
    /// Put the user in these groups too, as a token would
    #[arg(long, value_name = "GROUPS", value_delimiter = ',', value_parser = admin::group)]
    pub groups: Vec<Principal>,
    #[command(flatten)]
    pub surface: SurfaceArgs,
}

impl CallerArgs {
    /// Whether one caller is meant, rather than everyone.
    pub fn names_a_caller(&self) -> bool {
        self.user.is_some() || !self.groups.is_empty()
    }
}

#[derive(Debug, Args)]
#[command(mut_arg("user", |arg| arg.help("Take every request as this user's, with no key. Loopback only")))]
pub(crate) struct Serve {
    /// The address, in place of the config's. Port 0 picks a free port
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<Listen>,
    #[command(flatten)]
    pub caller_args: CallerArgs,
}

#[derive(Debug, Args)]
pub(crate) struct Demo {
    /// The address. The default is 127.0.0.1:7420 or, if that is taken, a free port
    #[arg(long, value_name = "ADDRESS")]
    pub listen: Option<Listen>,
}

#[derive(Debug, Args)]
pub(crate) struct Check {
    /// Exit with 1 for a warning too
    #[arg(long)]
    pub strict: bool,
    /// Start nothing, and open no store or connection; tools are known from the lock file alone
    #[arg(long, visible_alias = "offline")]
    pub no_start: bool,
    #[command(flatten)]
    pub caller_args: CallerArgs,
}

#[derive(Debug, Args)]
pub(crate) struct Init {
    /// The list: Claude's, Cursor's, VS Code's, Gemini CLI's, Codex's, OpenCode's, Zed's or Goose's
    #[arg(long, value_name = "FILE", required_unless_present = "openapi")]
    pub from: Option<PathBuf>,
    /// A REST API's OpenAPI document
    #[arg(long, value_name = "FILE|URL", conflicts_with = "from")]
    pub openapi: Option<String>,
    /// That API's base URL, in place of the document's first server
    #[arg(long, conflicts_with = "from")]
    pub url: Option<url::Url>,
    /// That app's slug, in place of one made from the document's title
    #[arg(long, value_name = "SLUG", conflicts_with = "from")]
    pub name: Option<mullion::access::Slug>,
    /// Replace the config file if there is one, and the values in its env file
    #[arg(long)]
    pub force: bool,
}

#[derive(Debug, Args)]
pub(crate) struct Call {
    /// A listed tool, or an action's flat name
    pub tool: String,
    /// The arguments, as a JSON object; `-` reads them from standard input
    #[arg(value_name = "JSON", default_value = "{}")]
    pub arguments: String,
    #[command(flatten)]
    pub caller_args: CallerArgs,
}

#[derive(Debug, Args)]
pub(crate) struct Explain {
    /// An action's flat name, such as files_read_file; or a prompt's name, or a resource's URI
    pub tool: String,
    /// One call's arguments, as a JSON object; the exit status is then 0 only if that call would run
    #[arg(value_name = "JSON")]
    pub arguments: Option<String>,
    #[command(flatten)]
    pub caller_args: CallerArgs,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_definitions_are_consistent() {
        super::Arguments::command().debug_assert();
    }
}
