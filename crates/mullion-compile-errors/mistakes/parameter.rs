struct Pool;

async fn count(_: mullion::Context, _: Pool) {}

fn main() {
    let _ = mullion::query("count").handle(count);
}
