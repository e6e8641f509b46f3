fn main() {
    let _ = mullion::Registry::new().merge(mullion::query("ping").describe("Answers."));
}
