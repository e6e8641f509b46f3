fn main() {
    let mut notes = Vec::new();
    let _ = mullion::action("add").handle(async move || notes.push("note"));
}
