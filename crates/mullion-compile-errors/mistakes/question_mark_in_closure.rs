fn main() {
    let ask = async |context: mullion::Context| Ok(context.confirm("Sure?")?.to_string());
    let _ = mullion::query("ask").handle(ask);
}
