use mullion::{Action, Output, State};

use crate::Notes;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Note {
    /// What to remember.
    #[schemars(length(min = 1))]
    text: String,
}

pub fn action() -> Action {
    mullion::action("notes.add").additive().describe("Keep a note.").handle(add)
}

async fn add(State(notes): State<Notes>, note: Note) -> Output {
    notes.0.lock().await.push(note.text);
    Output::new("Noted.").suggest("notes.list")
}
