//! The commands for the store as a whole.

use std::path::PathBuf;

use clap::Subcommand;

#[derive(Debug, Subcommand)]
pub(crate) enum StoreCommand {
    /// Write the whole store to a file that only you can read. It is safe while serving
    Export {
        /// The file; `-` is standard output
        file: PathBuf,
    },
    /// Fill a new or empty store from an export, of either database
    Import {
        /// The file; `-` is standard input
        file: PathBuf,
    },
    /// Make an empty store, even though an earlier one has left traces
    Init,
}
