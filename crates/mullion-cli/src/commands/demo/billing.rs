//! Invoices: typed results, suggestions, and a question to the user.

use mullion::access::Operations;
use mullion::{
    App, Context, Elicited, Manifest, Operation, Output, Registry, Role, Scope, Structured, Suggesting,
    ToolError, action, mutation, query, router,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::records::{self, PAGE};
use crate::failure::Outcome;

const TREE: &str = "invoices";

#[derive(Serialize, Deserialize, JsonSchema)]
struct Invoice {
    id: String,
    customer: String,
    cents: u32,
    status: Status,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Status {
    Open,
    Paid,
    Refunded,
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    /// The invoice's id, such as `inv-0001`.
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Listing {
    /// Only invoices with this status.
    status: Option<Status>,
}

#[derive(Deserialize, JsonSchema)]
struct NewInvoice {
    /// Who is billed.
    customer: String,
    /// The amount, in cents.
    #[schemars(range(min = 1))]
    cents: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Approval {
    approve: bool,
}

pub(super) fn app() -> Outcome<App> {
    let manifest = Manifest::new("billing".parse()?)
        .describe("Invoices and refunds.")
        .tree(TREE)
        .role(Role::new("viewer").can(Operation::Read).can(Operation::Scan).on(Scope::own(TREE)))
        .role(Role::new("clerk").can(Operations::DATA).on(Scope::own(TREE)))
        .tool("invoices.list", "viewer")
        .tool("invoices.get", "viewer")
        .tool("invoices.create", "clerk")
        .tool("invoices.mark_paid", "clerk")
        .tool("invoices.refund", "clerk");
    let invoices = router("invoices")
        .describe("Customers' invoices.")
        .add(query("list").describe("List invoices, oldest first.").handle(list))
        .add(query("get").describe("Fetch one invoice.").handle(get))
        .add(action("create").additive().describe("Bill a customer.").handle(create))
        .add(action("mark_paid").describe("Record that an open invoice was paid.").handle(mark_paid))
        .add(
            mutation("refund").tags(["finance"]).describe("Pay a paid invoice back in full.").handle(refund),
        );
    Ok(App::new(manifest).provider(Registry::new().merge(invoices)?))
}

async fn list(context: Context, Listing { status }: Listing) -> Result<Output, ToolError> {
    let mut invoices = records::all::<Invoice>(&context.tree(TREE)?).await?;
    invoices.retain(|invoice| status.is_none_or(|status| invoice.status == status));
    invoices.truncate(PAGE);
    Output::json(&invoices)
}

async fn get(context: Context, Which { id }: Which) -> Result<Suggesting<Invoice>, ToolError> {
    let invoice: Invoice = context.tree(TREE)?.get_json(&id).await?.ok_or_else(|| records::missing(&id))?;
    let next = match invoice.status {
        Status::Open => "invoices.mark_paid",
        Status::Paid => "invoices.refund",
        Status::Refunded => "invoices.list",
    };
    Ok(Structured(invoice).suggest(next))
}

async fn create(context: Context, new: NewInvoice) -> Result<Structured<Invoice>, ToolError> {
    let invoice = |id| Invoice { id, customer: new.customer.clone(), cents: new.cents, status: Status::Open };
    records::add(&context.tree(TREE)?, "inv", invoice).await.map(Structured)
}

async fn mark_paid(context: Context, Which { id }: Which) -> Result<Structured<Invoice>, ToolError> {
    advance(&context, &id, (Status::Open, Status::Paid), "Only an open invoice can be paid.").await
}

async fn refund(context: Context, Which { id }: Which) -> Result<Structured<Invoice>, ToolError> {
    if context.client_has("elicitation") {
        let Elicited::Accept(Approval { approve: true }) =
            context.ask("approval", &format!("Refund {id}?"))?
        else {
            return Err(ToolError::new("The user did not approve the refund."));
        };
    }
    advance(&context, &id, (Status::Paid, Status::Refunded), "Only a paid invoice can be refunded.").await
}

async fn advance(
    context: &Context,
    id: &str,
    (from, to): (Status, Status),
    refusal: &str,
) -> Result<Structured<Invoice>, ToolError> {
    let change = |invoice: Option<Invoice>| match invoice.ok_or_else(|| records::missing(id))? {
        invoice if invoice.status == from => Ok(Invoice { status: to, ..invoice }),
        _ => Err(ToolError::new(refusal)),
    };
    context.tree(TREE)?.update_json(id, change).await.map(Structured)
}
