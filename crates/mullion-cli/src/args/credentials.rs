//! The commands for upstreams' stored credentials.

use clap::{Args, Subcommand};
use mullion::access::{Principal, Slug, Tenant};

/// An app, and whose credential for it is meant.
#[derive(Debug, Args)]
pub(crate) struct Account {
    /// The app
    pub app: Slug,
    /// The user, where each has its own
    #[arg(long = "as", value_name = "USER", value_parser = Principal::user)]
    pub user: Option<Principal>,
    /// The tenant, in place of the user's own or `default`
    #[arg(long)]
    pub tenant: Option<Tenant>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum SecretCommand {
    /// Store a secret. Its value is read from standard input, or asked for
    Set(NamedSecret),
    /// Forget a secret
    #[command(alias = "rm")]
    Remove(NamedSecret),
}

#[derive(Debug, Args)]
pub(crate) struct NamedSecret {
    #[command(flatten)]
    pub account: Account,
    /// The NAME of [apps.APP.secrets.NAME]
    pub name: String,
}
