#[derive(serde::Serialize, schemars::JsonSchema)]
struct Total {
    cents: u64,
}

async fn total() -> Result<Total, mullion::ToolError> {
    Ok(Total { cents: 1 })
}

fn main() {
    let _ = mullion::query("total").handle(total);
}
