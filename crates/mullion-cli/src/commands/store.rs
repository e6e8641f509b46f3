//! `mullion store`. It starts no endpoint, which would write to the store.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter};
use std::path::Path;

use mullion_store::{Error, Location, RowCounts, Store, is_export};
use serde::Serialize;

use crate::args::{GlobalArgs, StoreCommand, SurfaceArgs};
use crate::config::{ServerConfig, UsedBy};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Program, locked_credentials, note_use, open_vault};
use crate::output::{self, count, tell};

const STANDARD_STREAM: &str = "-";

#[derive(Serialize)]
struct Report {
    store: String,
    rows: RowCounts,
}

pub(crate) fn run(command: &StoreCommand, program: Program) -> Outcome {
    let global = program.global.clone();
    let loaded = program.prepare(&SurfaceArgs::default())?.loaded;
    // An import also tries the server's secret on the credentials.
    let is_import = matches!(command, StoreCommand::Import { .. });
    loaded.require(|used_by| *used_by == UsedBy::Store || (is_import && *used_by == UsedBy::Secret))?;
    let server = &loaded.config.server;
    if matches!(server.store.0, Location::Memory) {
        return Err(Failure::usage("the config's store is in memory, so nothing of it lasts"));
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        match command {
            StoreCommand::Export { file } => return export(server, file, global.json).await,
            StoreCommand::Import { file } => import(server, file, &global).await?,
            StoreCommand::Init => init(&server.store.0, global.json).await?,
        }
        if global.servers.is_none() {
            note_use(&loaded);
        }
        Ok(())
    })
}

async fn export(server: &ServerConfig, file: &Path, as_json: bool) -> Outcome {
    let location = &server.store.0;
    let store =
        Store::open_existing(location.clone()).await.map_err(|error| cannot("export", location, &error))?;
    let written = match file == STANDARD_STREAM {
        true => store.export(BufWriter::new(io::stdout())).await.map_err(Failure::from),
        false => export_to_file(&store, file).await,
    };
    store.close().await;
    let report = Report { store: location.to_string(), rows: written? };
    if let (Location::Sqlite(path), None, Some(_)) =
        (location, &server.secret, store.existing_server_secret().await)
    {
        tell(format!(
            "note: the export's stored credentials open only with the secret in {}.secret, which it does not hold",
            path.display()
        ));
    }
    match file == STANDARD_STREAM {
        true => Ok(()),
        false => output::report(as_json, &report, format!("Exported {report} to {}.", file.display())),
    }
}

/// The file has mode 0600 from the start, and takes an earlier export's place only once it is whole.
async fn export_to_file(store: &Store, path: &Path) -> Outcome<RowCounts> {
    let cannot_write =
        |error: io::Error| Failure::failed(format!("cannot write {}: {error}", path.display()));
    if let Ok(earlier) = path.metadata()
        && !(earlier.is_file()
            && (earlier.len() == 0 || is_export(BufReader::new(File::open(path).map_err(cannot_write)?))))
    {
        return Err(Failure::failed(format!(
            "{} exists and is not an export, so it is not replaced",
            path.display()
        )));
    }
    let path = std::path::absolute(path).map_err(cannot_write)?;
    let (folder, name) = (path.parent().unwrap_or(&path), path.file_name().unwrap_or_default());
    // Named after the export, so that it is hidden from children wherever that is.
    let file =
        tempfile::Builder::new().prefix(name).suffix(".partial").tempfile_in(folder).map_err(cannot_write)?;
    let rows = store.export(BufWriter::new(file.as_file())).await?;
    file.as_file().sync_all().map_err(cannot_write)?;
    file.persist(&path).map_err(|refused| cannot_write(refused.error))?;
    #[cfg(unix)]
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(cannot_write)?;
    Ok(rows)
}

async fn import(server: &ServerConfig, file: &Path, global: &GlobalArgs) -> Outcome {
    let location = &server.store.0;
    let input: Box<dyn BufRead> = match file == STANDARD_STREAM {
        true => Box::new(io::stdin().lock()),
        false => Box::new(BufReader::new(
            File::open(file)
                .map_err(|error| Failure::failed(format!("cannot read {}: {error}", file.display())))?,
        )),
    };
    let (store, rows) = Store::import(location.clone(), input).await.map_err(|error| match error {
        Error::NotEmpty(_) => Failure::failed(format!(
            "nothing was imported into {location}: {error}\nhelp: point `store` at a new file or schema, or move this store away"
        )),
        error => cannot("import into", location, &error),
    })?;
    // A store with no secret yet is not given one here: its own may be about to be put back.
    let has_secret = server.secret.is_some() || store.existing_server_secret().await.is_some();
    let warning = match has_secret {
        true => locked_credentials(open_vault(&store, server, global, None).await?.as_ref()).await?,
        false => (!store.secrets(&String::new().into()).all().await?.is_empty()).then(|| {
            "the export has sealed credentials or signing keys. Before you serve, set `secret` in [server] to the \
             exported store's secret"
                .to_owned()
        }),
    };
    store.close().await;
    warning.iter().for_each(|warning| tell(format!("warning: {warning}")));
    let report = Report { store: location.to_string(), rows };
    output::report(global.json, &report, format!("Imported {report} into {location}."))
}

async fn init(location: &Location, as_json: bool) -> Outcome {
    let (opened, done) = match Store::open_existing(location.clone()).await {
        Err(Error::NoStore) => (Store::open_at(location.clone()).await, "Made an empty store"),
        opened => (opened, "There already is a store"),
    };
    opened.map_err(|error| cannot("open", location, &error))?.close().await;
    let report = serde_json::json!({ "store": location.to_string() });
    output::report(as_json, &report, format!("{done} at {location}."))
}

fn cannot(verb: &str, location: &Location, error: &Error) -> Failure {
    Failure::failed(format!("cannot {verb} {location}: {error}"))
}

impl std::fmt::Display for Report {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let rows = usize::try_from(self.rows.values().sum::<u64>()).unwrap_or(usize::MAX);
        write!(formatter, "{} of {}", count(rows, "row"), count(self.rows.len(), "table"))
    }
}
