//! `mullion signing-key`.

use mullion_upstream::credentials::{Rotation, SigningKeys};

use super::credentials::{operator, vault};
use crate::args::SigningKeyCommand;
use crate::failure::Outcome;
use crate::gateway::{Program, Start};
use crate::output::{self, Table, say};

pub(crate) fn run(command: &SigningKeyCommand, program: Program) -> Outcome {
    program.run(Start::None, async |gateway| {
        let keys = vault(gateway)?.signing_keys()?;
        match *command {
            SigningKeyCommand::Jwks => return output::json(&keys.key_set().await?),
            SigningKeyCommand::Rotate { now: true } => keys.rotate(Rotation::Immediate, &operator()).await?,
            SigningKeyCommand::Rotate { now: false } => keys.rotate(Rotation::Gradual, &operator()).await?,
            SigningKeyCommand::List => {}
        }
        list(keys, gateway.json).await
    })
}

async fn list(keys: &SigningKeys, as_json: bool) -> Outcome {
    let keys = keys.list().await?;
    if as_json {
        return output::json(&keys);
    }
    let mut table = Table::new(["ID", "STATE", "SIGNS FROM (UTC)"]);
    for key in keys {
        table.row([key.id, key.state.to_string(), output::time(key.signs_from)]);
    }
    say(table)
}
