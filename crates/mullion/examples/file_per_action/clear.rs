use mullion::{Action, Context, Elicited, State, ToolError, mutation};

use crate::Notes;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Confirmation {
    sure: bool,
}

pub fn action() -> Action {
    mutation("notes.clear").idempotent().describe("Delete all notes, once the user agrees.").handle(clear)
}

async fn clear(context: Context, State(notes): State<Notes>) -> Result<&'static str, ToolError> {
    let Elicited::Accept(Confirmation { sure: true }) = context.ask("confirm", "Delete all notes?")? else {
        return Ok("The notes were kept.");
    };
    notes.0.lock().await.clear();
    Ok("The notes are gone.")
}
