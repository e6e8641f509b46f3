//! The commands on guards, and on the calls that wait for a person.

use clap::{Args, Subcommand};
use mullion::access::{Pattern, Principal, Slug};
use mullion::guard::Condition;
use serde::Deserialize;

use super::admin::{InTenant, group};

#[derive(Debug, Subcommand)]
pub(crate) enum GuardCommand {
    /// Show the guards of the config and the store
    #[command(visible_alias = "ls")]
    List(InTenant),
    /// Store a guard
    Add(NewGuard),
    /// Remove a stored guard
    #[command(visible_alias = "rm")]
    Remove {
        /// The number that `guard list` shows
        id: i64,
    },
}

#[derive(Debug, Args)]
#[command(after_help = "Examples:
  mullion guard add --app files --tools 'read_*' --argument 'path = { under = [\"/srv/docs\"] }'
  mullion guard add --app billing --tools refund --argument 'amount = { max = 100 }' --approvers group:finance")]
pub(crate) struct NewGuard {
    /// The app
    #[arg(long)]
    pub app: Slug,
    /// Local names, whole or with a final *; left out, all of the app's
    #[arg(long, alias = "tool", value_delimiter = ',', num_args = 1..)]
    pub tools: Option<Vec<Pattern>>,
    /// A user id, or group:NAME; left out, everyone
    #[arg(long)]
    pub who: Option<Principal>,
    /// The users and groups that it spares
    #[arg(long, value_delimiter = ',', num_args = 1..)]
    pub except: Vec<Principal>,
    /// An argument and its condition, in TOML or JSON; can be repeated
    #[arg(long = "argument", aliases = ["arg", "arguments"], value_name = "NAME=CONDITION", value_parser = argument)]
    pub arguments: Vec<(String, Condition)>,
    /// A call that fails the conditions, or every call if there are none, waits for one of these
    #[arg(long, alias = "approver", value_delimiter = ',', num_args = 1.., conflicts_with = "confirm")]
    pub approvers: Option<Vec<Principal>>,
    /// Such a call waits for the caller's own person
    #[arg(long)]
    pub confirm: bool,
    /// Leave the app's resources and prompts to those whom it covers
    #[arg(long)]
    pub keep_resources: bool,
    #[command(flatten)]
    pub within: InTenant,
}

fn argument(text: &str) -> Result<(String, Condition), String> {
    let (name, condition) =
        text.split_once('=').ok_or("write it as NAME = { CONDITION }, such as 'amount = { max = 100 }'")?;
    let condition = match serde_json::from_str::<serde_json::Value>(condition) {
        Ok(json) => Condition::deserialize(json).map_err(|error| error.to_string())?,
        Err(_) => toml::de::ValueDeserializer::parse(condition.trim())
            .and_then(Condition::deserialize)
            .map_err(|error| error.message().to_owned())?,
    };
    Ok((name.trim().trim_matches(['"', '\'']).to_owned(), condition))
}

#[derive(Debug, Subcommand)]
pub(crate) enum ApprovalCommand {
    /// Show the calls that wait for a person, with their arguments
    #[command(visible_alias = "ls")]
    List {
        /// Only those that this user made or may answer
        #[arg(long = "as", value_name = "USER", value_parser = Principal::user)]
        user: Option<Principal>,
        /// Show those that were answered or have expired instead
        #[arg(long)]
        history: bool,
        #[command(flatten)]
        within: InTenant,
    },
    /// Let the same call by the same caller run, once
    Approve(Answer),
    /// Refuse the call
    Reject {
        #[command(flatten)]
        answer: Answer,
        /// What the caller is told
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

#[derive(Debug, Args)]
pub(crate) struct Answer {
    /// The id that `approval list` shows
    pub id: String,
    /// Answer as this user
    #[arg(long = "as", value_name = "USER", value_parser = Principal::user)]
    pub user: Principal,
    /// Put the user in these groups too, as a token would
    #[arg(long, value_name = "GROUPS", value_delimiter = ',', value_parser = group)]
    pub groups: Vec<Principal>,
}
