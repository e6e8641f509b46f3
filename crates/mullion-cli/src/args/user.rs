//! The arguments of `mullion user`.

use clap::{Args, Subcommand};
use mullion::access::Principal;

use super::InTenant;

#[derive(Debug, Subcommand)]
pub(crate) enum UserCommand {
    /// Show everyone whom the config or the store names
    #[command(visible_alias = "ls")]
    List(InTenant),
    /// Show one user's keys, groups, bindings, rules and credentials
    Show(OneUser),
    /// Remove a user, with all that is stored for it
    #[command(visible_aliases = ["rm", "delete"])]
    Remove(OneUser),
    /// Remove all that is stored for a user, and deny it everything if something still signs it in
    ///
    /// That is the config, an issuer or, with --tenant, a key of another tenant that may choose this one.
    ///
    /// It lists the keys that the user made for others. Those that would lose an inherited deny or guard are
    /// revoked, and the rest keep working.
    Offboard(OneUser),
}

#[derive(Debug, Args)]
pub(crate) struct OneUser {
    /// The user's id
    #[arg(value_parser = Principal::user)]
    pub user: Principal,
    #[command(flatten)]
    pub within: InTenant,
}
