//! The report on who can call what.

use std::path::PathBuf;

use clap::Args;
use mullion::access::{Pattern, Principal, Slug};

use super::InTenant;

#[derive(Debug, Args)]
pub(crate) struct Access {
    /// Show what would differ under this config, on the same store (exit 1 if anything would)
    #[arg(long, value_name = "FILE")]
    pub against: Option<PathBuf>,
    /// Write CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
    /// Of this user id, or group:NAME
    #[arg(long, aliases = ["as", "user"])]
    pub who: Option<Principal>,
    /// Of this app
    #[arg(long)]
    pub app: Option<Slug>,
    /// Of this action, by its flat name, whole or with a final *
    #[arg(long, alias = "action")]
    pub tool: Option<Pattern>,
    #[command(flatten)]
    pub within: InTenant,
}
