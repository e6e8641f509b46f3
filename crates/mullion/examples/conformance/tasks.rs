//! The fixtures of the tasks extension.

use std::time::Duration;

use mullion::wire::RpcError;
use mullion::{Context, Registry, RegistryError, ToolError, query};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::questions::{Person, filled};

pub fn all() -> Result<Registry, RegistryError> {
    let greet = async |person: Person| format!("Hello, {}!", person.name);
    let crash = async || Err::<(), _>(ToolError::protocol(RpcError::internal("The job crashed")));
    Registry::new()
        .merge(query("greet").describe("Greets, and is never a task.").handle(greet))?
        .merge(query("slow_compute").describe("Takes its time.").task().handle(compute))?
        .merge(query("failing_job").describe("Ends in a tool error.").task().handle(fail))?
        .merge(query("protocol_error_job").describe("Ends in a protocol error.").task().handle(crash))?
        .merge(query("confirm_delete").describe("Waits for a confirmation.").task().handle(confirm))?
        .merge(query("multi_input").describe("Waits for two answers.").task().handle(ask_twice))
}

#[derive(Deserialize, JsonSchema)]
struct Job {
    seconds: u8,
    #[serde(default)]
    label: String,
}

async fn compute(job: Job) -> String {
    tokio::time::sleep(Duration::from_secs(job.seconds.into())).await;
    format!("Computed {}", job.label)
}

async fn fail() -> Result<(), ToolError> {
    tokio::time::sleep(Duration::from_secs(1)).await;
    Err(ToolError::new("The job failed."))
}

#[derive(Deserialize, JsonSchema)]
struct File {
    filename: String,
}

#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    #[serde(default)]
    confirm: bool,
}

async fn confirm(file: File, context: Context) -> Result<String, ToolError> {
    let answer: Confirmation = filled(&context, "confirm", &format!("Delete {}?", file.filename))?;
    Ok(format!("Confirmed: {}", answer.confirm))
}

async fn ask_twice(context: Context) -> Result<String, ToolError> {
    let person = filled::<Person>(&context, "name", "What is your name?");
    let answer = filled::<Confirmation>(&context, "confirm", "Go on?");
    Ok(format!("{} confirmed: {}", person?.name, answer?.confirm))
}
