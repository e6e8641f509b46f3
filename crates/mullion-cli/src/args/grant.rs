//! The arguments of `mullion grant`.

use clap::Subcommand;

use super::InTenant;

#[derive(Debug, Subcommand)]
pub(crate) enum GrantCommand {
    /// Show the clients that people have allowed, and their sessions in the console
    #[command(visible_alias = "ls")]
    List {
        /// Only this user's
        user: Option<String>,
        #[command(flatten)]
        within: InTenant,
    },
    /// End a grant or a session, or all of a user's
    #[command(visible_aliases = ["end", "rm"])]
    Revoke {
        /// Its id, or a user's
        id: String,
        #[command(flatten)]
        within: InTenant,
    },
}
