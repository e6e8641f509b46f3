//! Each action has its own file, and the client sees one tool, `notes`: `cargo run --example file_per_action`.

mod add;
mod clear;
mod list;

use mullion::{Registry, router};
use tokio::sync::Mutex;

/// Shared state. A database pool would go here.
#[derive(Default)]
struct Notes(Mutex<Vec<String>>);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), mullion::Error> {
    Registry::new()
        .state(Notes::default())
        .merge(router("notes").describe("Short notes, kept until the server stops."))?
        .merge(add::action())?
        .merge(list::action())?
        .merge(clear::action())?
        .serve_stdio()
        .await
}
