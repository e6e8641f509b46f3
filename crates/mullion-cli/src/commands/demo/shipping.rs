//! Parcels: a workflow that says what comes next.

use mullion::access::Operations;
use mullion::{
    App, Context, Manifest, Output, Registry, Role, Scope, ToolError, Workflow, action, mutation, router,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::records;
use crate::failure::Outcome;

/// Each caller's parcel in the making, by user.
const DRAFTS: &str = "drafts";
const SENT: &str = "sent";
const FLOW: &str = "parcel";

#[derive(Default, Serialize, Deserialize)]
struct Parcel {
    items: Vec<String>,
    address: Option<String>,
}

#[derive(Serialize)]
struct Sent<'a> {
    id: String,
    #[serde(flatten)]
    parcel: &'a Parcel,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    /// What goes in, such as `power cable`.
    item: String,
}

#[derive(Deserialize, JsonSchema)]
struct Address {
    /// The whole postal address.
    address: String,
}

pub(super) fn app() -> Outcome<App> {
    let packer = Role::new("packer").can(Operations::DATA).on(Scope::own(DRAFTS)).on(Scope::own(SENT));
    let manifest = Manifest::new("shipping".parse()?)
        .describe("Sends replacement parts.")
        .tree(DRAFTS)
        .tree(SENT)
        .role(packer);
    let tools = ["parcel.pack", "parcel.address", "parcel.send", "parcel.discard"];
    let manifest = tools.into_iter().fold(manifest, |manifest, tool| manifest.tool(tool, "packer"));

    let flow = Workflow::new(FLOW, "empty")
        .on("empty", "packed", "packing")
        .on("packing", "packed", "packing")
        .on("packing", "addressed", "ready")
        .on("packing", "cleared", "empty")
        .on("ready", "cleared", "empty");
    let packing = action("pack")
        .describe("Put one item into the parcel. Pack every item first: the address seals it.")
        .compact_description("Start a parcel with its first item.");
    let parcel = router("parcel")
        .describe("One parcel at a time: pack it, address it, send it.")
        .add(packing.in_states(FLOW, ["empty", "packing"]).fires("packed").handle(pack))
        .add(
            action("address")
                .describe("Say where it goes.")
                .in_states(FLOW, ["packing"])
                .fires("addressed")
                .handle(address),
        )
        .add(
            mutation("send")
                .describe("Hand it to the carrier.")
                .in_states(FLOW, ["ready"])
                .fires("cleared")
                .handle(send),
        )
        .add(
            mutation("discard")
                .describe("Unpack it.")
                .in_states(FLOW, ["packing", "ready"])
                .fires("cleared")
                .handle(discard),
        );
    Ok(App::new(manifest).provider(Registry::new().merge(flow)?.merge(parcel)?))
}

async fn pack(context: Context, Item { item }: Item) -> Result<Output, ToolError> {
    Ok(change(&context, |parcel| parcel.items.push(item.clone()))
        .await?
        .suggest("parcel.pack")
        .suggest("parcel.address"))
}

async fn address(context: Context, Address { address }: Address) -> Result<Output, ToolError> {
    Ok(change(&context, |parcel| parcel.address = Some(address.clone())).await?.suggest("parcel.send"))
}

async fn send(context: Context) -> Result<Output, ToolError> {
    let parcel: Parcel = context.tree(DRAFTS)?.get_json(context.caller().user()).await?.unwrap_or_default();
    let sent = records::add(&context.tree(SENT)?, "pcl", |id| Sent { id, parcel: &parcel }).await?;
    discard(context).await?;
    Output::json(&sent)
}

async fn discard(context: Context) -> Result<(), ToolError> {
    context.tree(DRAFTS)?.delete(context.caller().user()).await?;
    Ok(())
}

async fn change(context: &Context, change: impl Fn(&mut Parcel)) -> Result<Output, ToolError> {
    let changed = |parcel: Option<Parcel>| {
        let mut parcel = parcel.unwrap_or_default();
        change(&mut parcel);
        Ok::<_, ToolError>(parcel)
    };
    Output::json(&context.tree(DRAFTS)?.update_json(context.caller().user(), changed).await?)
}
