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

#[derive(Debug, Args)]
pub(crate) struct Login {
    #[command(flatten)]
    pub account: Account,
    /// The authorization server to trust, in place of the app's `issuer`
    #[arg(long, value_name = "URL")]
    pub issuer: Option<String>,
}

#[derive(Debug, Subcommand)]
pub(crate) enum SecretCommand {
    /// Store a secret. Its value is read from standard input, or asked for
    Set(NamedSecret),
    /// Forget a secret
    #[command(alias = "rm")]
    Remove(NamedSecret),
    /// List the stored secrets and logins without their values, and say which are locked
    #[command(alias = "ls")]
    List {
        /// Only this app's
        app: Option<Slug>,
        /// Only this user's
        #[arg(long = "as", value_name = "USER", value_parser = Principal::user)]
        user: Option<Principal>,
        /// Only this tenant's, and its users'
        #[arg(long)]
        tenant: Option<Tenant>,
    },
    /// Forget every secret and login that is locked under a server secret that is lost
    Purge {
        /// Do it. Without this, they are only counted
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum SigningKeyCommand {
    /// List the published keys
    #[command(alias = "ls")]
    List,
    /// Make a new key. It is published now, and signs in ten minutes
    Rotate {
        /// Sign with it at once, and withdraw every other key
        #[arg(long)]
        now: bool,
    },
    /// Print the public keys, as /.well-known/jwks.json has them
    Jwks,
}

#[derive(Debug, Args)]
pub(crate) struct NamedSecret {
    #[command(flatten)]
    pub account: Account,
    /// The NAME of [apps.APP.secrets.NAME]
    pub name: String,
}
