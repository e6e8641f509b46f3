//! The commands that read and change the store.

use clap::{ArgGroup, Args, Subcommand, ValueEnum};
use mullion::access::{NameError, Operation, Pattern, Principal, Slug, Tenant};

use crate::config::TimeSpan;

#[derive(Debug, Args)]
pub(crate) struct InTenant {
    /// For this tenant alone, not for all
    #[arg(long)]
    pub tenant: Option<Tenant>,
}

#[derive(Debug, Args)]
pub(crate) struct AppIn {
    /// The app
    pub slug: Slug,
    #[command(flatten)]
    pub within: InTenant,
}

#[derive(Debug, Subcommand)]
pub(crate) enum AppCommand {
    /// Show each app's state, bindings and last error: in the running server, or else by starting it
    #[command(visible_aliases = ["ls", "status"])]
    List {
        /// This app alone, with its actions
        slug: Option<Slug>,
        /// Start nothing and ask no server: show only what the config and the store say
        #[arg(long)]
        no_start: bool,
        #[command(flatten)]
        within: InTenant,
    },
    /// Install an app that the config or this program holds
    Install {
        #[command(flatten)]
        app: AppIn,
        /// Give a role to a group; may be repeated
        #[arg(long, value_name = "ROLE=GROUP", value_parser = role_and_group)]
        bind: Vec<(String, Principal)>,
        /// Agree to what the app asks for outside its own trees
        #[arg(short = 'y', long, visible_alias = "yes")]
        consent: bool,
    },
    /// Move an installed app to the manifest that it has now
    Upgrade {
        #[command(flatten)]
        app: AppIn,
        /// Agree to what the new manifest asks for outside the app's own trees
        #[arg(short = 'y', long, visible_alias = "yes")]
        consent: bool,
    },
    /// Serve a disabled app again
    Enable(AppIn),
    /// Stop serving an app, and keep its bindings
    Disable(AppIn),
    /// Stop serving an app, and drop its stored bindings
    Uninstall {
        #[command(flatten)]
        app: AppIn,
        /// Delete its data too
        #[arg(long)]
        purge: bool,
    },
    /// Have every running server stop an app and start it again
    Restart {
        /// The app
        slug: Slug,
    },
    /// Have every running server ask an app for its tools, prompts and resources again
    Relist {
        /// The app
        slug: Slug,
    },
    /// Approve an app's tools as they are now. Any other change fails the app
    Pin(PinApp),
    /// Let a pinned app's tools change again
    Unpin {
        /// The app
        slug: Slug,
    },
    /// Show how an app's tools and their roles differ from its pin (exit 1 if they do)
    Diff {
        /// The app
        slug: Slug,
    },
}

#[derive(Debug, Args)]
pub(crate) struct PinApp {
    /// The app
    pub slug: Slug,
    /// The digest that `app diff` showed; if the tools have changed since, nothing is approved
    #[arg(long, value_parser = |text: &str| mullion::store::Digest::try_from(text.to_owned()))]
    pub digest: Option<mullion::store::Digest>,
    /// Write the lock file beside the config, not the store; once that exists, this is the default
    #[arg(long)]
    pub lock: bool,
    /// Go on accepting the tools that are pinned now too, for an upgrade; implies --lock
    #[arg(long)]
    pub keep_old: bool,
}

fn role_and_group(text: &str) -> Result<(String, Principal), String> {
    let (role, group) = text.split_once('=').ok_or("expected ROLE=GROUP, such as reader=staff")?;
    Ok((role.to_owned(), group.parse().map_err(|error: NameError| error.to_string())?))
}

/// A group, with or without `group:` before its name.
pub(super) fn group(text: &str) -> Result<Principal, NameError> {
    Principal::typed_group(text)
}

#[derive(Debug, Args)]
pub(crate) struct Bind {
    /// The app's slug
    pub app: Slug,
    /// The role, or '*' for every role
    pub role: String,
    /// The group; a name that is no group's may be a user's
    pub group: Principal,
    #[command(flatten)]
    pub within: InTenant,
}

#[derive(Debug, Args)]
pub(crate) struct Member {
    /// The group
    #[arg(value_parser = group)]
    pub group: Principal,
    /// A user id, or group:NAME
    pub member: Principal,
    #[command(flatten)]
    pub within: InTenant,
}

#[derive(Debug, Subcommand)]
pub(crate) enum GroupCommand {
    /// Show the groups' members
    #[command(visible_alias = "ls")]
    List {
        /// This group alone
        #[arg(value_parser = group)]
        group: Option<Principal>,
        #[command(flatten)]
        within: InTenant,
    },
    /// Put a user or group into a group, which is made if it is new
    Add(Member),
    /// Take out a member that `group add` put in
    #[command(visible_alias = "rm")]
    Remove(Member),
}

#[derive(Debug, Subcommand)]
pub(crate) enum RuleCommand {
    /// Show the rules, the config's included
    #[command(visible_alias = "ls")]
    List(InTenant),
    /// Add a rule. A deny beats every binding and every allow
    #[command(after_help = RULE_EXAMPLES)]
    Add(NewRule),
    /// Remove a rule that `rule add` made
    #[command(visible_alias = "rm")]
    Remove {
        /// The number that `rule list` shows
        id: i64,
    },
}

const RULE_EXAMPLES: &str = "\
Examples:
  mullion rule add --deny --who group:contractors --app files --tools 'write_file,move_*'
  mullion rule add --deny --who analyst --app notes --tree pages --keys 'private/*'
  mullion rule add --allow --who analyst --operations admin --tenant acme";

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("effect").required(true).args(["deny", "allow"]))]
pub(crate) struct NewRule {
    /// Take tools or data away
    #[arg(long)]
    pub deny: bool,
    /// Give a right to data or administration; only `bind` gives tools
    #[arg(long, requires = "operations", conflicts_with_all = ["tools", "prompts", "resources", "keep_resources"])]
    pub allow: bool,
    /// A user id, or group:NAME; for a deny also '*', which is everyone
    #[arg(long)]
    pub who: Principal,
    /// The app; left out, every app
    #[arg(long)]
    pub app: Option<Slug>,
    /// Local names, whole or with a final *; left out, the whole app
    #[arg(long, alias = "tool", value_delimiter = ',', num_args = 1..)]
    pub tools: Option<Vec<Pattern>>,
    /// Prompts' local names, whole or with a final *
    #[arg(long, alias = "prompt", value_delimiter = ',', num_args = 1..)]
    pub prompts: Option<Vec<Pattern>>,
    /// Resources' URIs, whole or with a final *
    #[arg(long, alias = "resource", num_args = 1..)]
    pub resources: Option<Vec<Pattern>>,
    /// Leave the app's resources and prompts even to a caller who has no tool left
    #[arg(long, requires = "tools")]
    pub keep_resources: bool,
    /// A tree of the app or, with no app, an adopted one
    #[arg(long)]
    pub tree: Option<String>,
    /// Keys of the tree, whole or with a final *
    #[arg(long, alias = "key", requires = "tree", num_args = 1..)]
    pub keys: Option<Vec<Pattern>>,
    /// Of read, write, delete, scan, call, admin and audit; left out of a deny, all
    #[arg(long, alias = "ops", value_delimiter = ',', num_args = 1..)]
    pub operations: Option<Vec<Operation>>,
    #[command(flatten)]
    pub within: InTenant,
}

#[derive(Debug, Subcommand)]
pub(crate) enum KeyCommand {
    /// Show the stored keys, without their secrets
    #[command(visible_alias = "ls")]
    List {
        /// This user's alone
        user: Option<String>,
        #[command(flatten)]
        within: InTenant,
    },
    /// Make a key and print it, this once
    #[command(visible_alias = "add", aliases = ["new", "issue"])]
    Create(NewKey),
    /// Stop a key from working
    #[command(visible_aliases = ["remove", "rm"])]
    Revoke {
        /// The id that `key list` shows, or a user to revoke all the stored keys of
        #[arg(value_name = "ID|USER")]
        id: String,
    },
}

#[derive(Debug, Args)]
pub(crate) struct NewKey {
    /// Whom it signs in; the user need not be in the config
    #[arg(value_parser = Principal::user)]
    pub user: Principal,
    /// The tenant that it acts in; left out, the user's own
    #[arg(long)]
    pub tenant: Option<Tenant>,
    /// Other tenants, which the Mullion-Tenant header may choose
    #[arg(long, value_delimiter = ',')]
    pub tenants: Vec<Tenant>,
    /// A note on what it is for
    #[arg(long, default_value = "", hide_default_value = true)]
    pub label: String,
    /// How long it works, such as 30d
    #[arg(long, value_name = "TIME")]
    pub expires: Option<TimeSpan>,
}

#[derive(Debug, Args)]
pub(crate) struct Audit {
    /// By this user
    #[arg(long, alias = "user")]
    pub who: Option<String>,
    /// That concern this app
    #[arg(long)]
    pub app: Option<Slug>,
    /// Of this action (by its flat name) or kind of change, whole or with a final *
    #[arg(long, alias = "tool")]
    pub action: Option<Pattern>,
    /// Calls, changes or refused sign-ins alone
    #[arg(long)]
    pub kind: Option<KindArg>,
    /// That ended so
    #[arg(long, alias = "decision")]
    pub verdict: Option<VerdictArg>,
    /// From this time on: 2h or 7d ago, a date, or 2026-01-31T09:00:00Z
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub since: Option<jiff::Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = moment)]
    pub until: Option<jiff::Timestamp>,
    /// How many records to show: the latest (50 if left out) or, with --after, the first
    #[arg(short = 'n', long)]
    pub limit: Option<u32>,
    /// All that were written after the record with this cursor; 0 is the start
    #[arg(long, value_name = "CURSOR", value_parser = cursor)]
    pub after: Option<i64>,
    /// Go on with each new record
    #[arg(short, long)]
    pub follow: bool,
    /// Print a JSON object a line, each with its cursor
    #[arg(long)]
    pub jsonl: bool,
    #[command(flatten)]
    pub within: InTenant,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum KindArg {
    Call,
    Change,
    #[value(name = "sign_in", alias = "sign-in")]
    SignIn,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
pub(crate) enum VerdictArg {
    Allowed,
    Denied,
    Failed,
}

fn cursor(text: &str) -> Result<i64, &'static str> {
    text.parse()
        .ok()
        .filter(|id| *id >= 0)
        .ok_or("expected the cursor of a record that --jsonl has shown, or 0")
}

/// A time with no zone is in UTC, as the log is shown.
fn moment(text: &str) -> Result<jiff::Timestamp, &'static str> {
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    let ago = || jiff::Timestamp::now().checked_sub(text.parse::<TimeSpan>().ok()?.0).ok();
    text.parse().ok().or_else(in_utc).or_else(ago).ok_or("expected a time such as 2h, 7d or 2026-01-31")
}
