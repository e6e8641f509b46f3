fn ping() -> &'static str {
    "pong"
}

fn main() {
    let _ = mullion::query("ping").handle(ping);
}
