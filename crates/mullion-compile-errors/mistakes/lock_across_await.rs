use std::sync::Mutex;

async fn count(mullion::State(total): mullion::State<Mutex<u32>>) -> String {
    let total = total.lock().unwrap();
    std::future::ready(()).await;
    total.to_string()
}

fn main() {
    let _ = mullion::query("count").handle(count);
}
