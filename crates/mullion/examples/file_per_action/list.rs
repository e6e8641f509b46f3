use mullion::{Action, State, query};

use crate::Notes;

pub fn action() -> Action {
    query("notes.list").describe("Read all notes, oldest first.").handle(list)
}

async fn list(State(notes): State<Notes>) -> String {
    notes.0.lock().await.join("\n")
}
