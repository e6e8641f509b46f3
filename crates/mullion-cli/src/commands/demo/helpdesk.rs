//! Tickets: two roles, a prompt and a resource.

use mullion::access::Operations;
use mullion::{
    App, Context, Manifest, Operation, Output, Registry, Role, Scope, ToolError, action, mutation, prompt,
    query, resource, router,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::records::{self, PAGE};
use crate::failure::Outcome;

const TREE: &str = "tickets";
const POLICY: &str =
    "Reply within one working day. Refunds are finance's to make: say so, and leave the ticket open.";

#[derive(Serialize, Deserialize)]
struct Ticket {
    id: String,
    subject: String,
    open: bool,
    replies: Vec<Reply>,
}

#[derive(Serialize, Deserialize)]
struct Reply {
    by: String,
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    /// The ticket's id, such as `tkt-0001`.
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Search {
    /// Text that the subject holds. Left out: every ticket.
    words: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct NewTicket {
    /// The problem, in one line.
    subject: String,
}

#[derive(Deserialize, JsonSchema)]
struct NewReply {
    /// The ticket's id, such as `tkt-0001`.
    id: String,
    /// What the customer is told.
    text: String,
}

pub(super) fn app() -> Outcome<App> {
    let manifest = Manifest::new("helpdesk".parse()?)
        .describe("Customers' support tickets.")
        .tree(TREE)
        .role(Role::new("reader").can(Operation::Read).can(Operation::Scan).on(Scope::own(TREE)))
        .role(Role::new("agent").can(Operations::DATA).on(Scope::own(TREE)))
        .tool("tickets.search", "reader")
        .tool("tickets.get", "reader")
        .tool("tickets.open", "agent")
        .tool("tickets.reply", "agent")
        .tool("tickets.close", "agent");
    let tickets = router("tickets")
        .describe("Support tickets.")
        .add(query("search").describe("Find tickets by their subject.").handle(search))
        .add(query("get").describe("Read a ticket and its replies.").handle(get))
        .add(action("open").additive().describe("Open a ticket.").handle(open))
        .add(action("reply").additive().describe("Answer the customer.").handle(reply))
        .add(mutation("close").idempotent().describe("Close a ticket that is solved.").handle(close));
    let registry = Registry::new()
        .merge(tickets)?
        .merge(prompt("draft_reply").describe("Draft an answer to a ticket.").handle(draft_reply))?
        .merge(
            resource("helpdesk://policy", "Support policy").mime_type("text/plain").handle(async || POLICY),
        )?;
    Ok(App::new(manifest).provider(registry))
}

async fn search(context: Context, Search { words }: Search) -> Result<Output, ToolError> {
    let words = words.unwrap_or_default().to_lowercase();
    let mut tickets = records::all::<Ticket>(&context.tree(TREE)?).await?;
    tickets.retain(|ticket| ticket.subject.to_lowercase().contains(&words));
    tickets.truncate(PAGE);
    Output::json(&tickets)
}

async fn get(context: Context, Which { id }: Which) -> Result<Output, ToolError> {
    Ok(Output::json(&read(&context, &id).await?)?.suggest("tickets.reply"))
}

async fn open(context: Context, NewTicket { subject }: NewTicket) -> Result<Output, ToolError> {
    let ticket = |id| Ticket { id, subject: subject.clone(), open: true, replies: Vec::new() };
    Output::json(&records::add(&context.tree(TREE)?, "tkt", ticket).await?)
}

async fn reply(context: Context, NewReply { id, text }: NewReply) -> Result<Output, ToolError> {
    let reply = || Reply { by: context.caller().user().to_owned(), text: text.clone() };
    Ok(change(&context, &id, |ticket| ticket.replies.push(reply())).await?.suggest("tickets.close"))
}

async fn close(context: Context, Which { id }: Which) -> Result<Output, ToolError> {
    change(&context, &id, |ticket| ticket.open = false).await
}

async fn draft_reply(context: Context, Which { id }: Which) -> Result<String, ToolError> {
    Ok(format!("Draft a short reply to the ticket {:?}. {POLICY}", read(&context, &id).await?.subject))
}

async fn read(context: &Context, id: &str) -> Result<Ticket, ToolError> {
    context.tree(TREE)?.get_json(id).await?.ok_or_else(|| records::missing(id))
}

async fn change(context: &Context, id: &str, change: impl Fn(&mut Ticket)) -> Result<Output, ToolError> {
    let changed = |ticket: Option<Ticket>| {
        let mut ticket = ticket.ok_or_else(|| records::missing(id))?;
        change(&mut ticket);
        Ok::<_, ToolError>(ticket)
    };
    Output::json(&context.tree(TREE)?.update_json(id, changed).await?)
}
