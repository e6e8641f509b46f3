use mullion::{Action, Context, State, ToolError, mutation};

use crate::Notes;

pub fn action() -> Action {
    mutation("notes.clear").idempotent().describe("Delete all notes, once the user agrees.").handle(clear)
}

async fn clear(context: Context, State(notes): State<Notes>) -> Result<&'static str, ToolError> {
    if !context.confirm("Delete all notes?")? {
        return Ok("The notes were kept.");
    }
    notes.0.lock().await.clear();
    Ok("The notes are gone.")
}
