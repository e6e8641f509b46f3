//! Tools that ask the client for input. Each works in both eras of the protocol.

use mullion::wire::InputRequest;
use mullion::{Context, Elicited, Registry, RegistryError, ToolError, query};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

type Answer = Result<String, ToolError>;

/// The fixtures of the handshake era's scenarios.
pub fn forms() -> Result<Registry, RegistryError> {
    Registry::new()
        .merge(query("sampling").describe("Passes a prompt to the client's model.").handle(sample))?
        .merge(query("elicitation").describe("Asks for a name and an address.").handle(sign_up))?
        .merge(
            query("elicitation_sep1034_defaults").describe("Shows a form with defaults.").handle(defaults),
        )?
        .merge(query("elicitation_sep1330_enums").describe("Shows each kind of choice.").handle(choices))
}

/// The fixtures of the stateless era's scenarios.
pub fn rounds() -> Result<Registry, RegistryError> {
    let tool =
        |name: &str, description: &str| query(format!("input_required_result_{name}")).describe(description);
    let roots = async |context: Context| list_roots(&context);
    let greet = async |context: Context| greeting(&context);
    Registry::new()
        .merge(tool("elicitation", "Greets the user by name.").handle(greet))?
        .merge(tool("sampling", "Asks the model for a capital.").handle(capital))?
        .merge(tool("list_roots", "Lists the client's roots.").handle(roots))?
        .merge(tool("request_state", "Asks for a confirmation.").handle(confirm))?
        .merge(tool("tampered_state", "Asks for a confirmation, under sealed state.").handle(confirm))?
        .merge(tool("multiple_inputs", "Asks three questions at once.").handle(all_at_once))?
        .merge(tool("multi_round", "Asks two questions in turn.").handle(one_by_one))?
        .merge(tool("capabilities", "Asks only what the client can answer.").handle(within_capabilities))?
        .merge(query("missing_capability").describe("Needs sampling.").handle(capital))?
        .merge(query("streaming_elicitation").describe("Needs elicitation.").handle(greet))
}

/// The filled-in form, or an error that says that there is none.
pub fn filled<T: DeserializeOwned + JsonSchema>(
    context: &Context,
    key: &str,
    message: &str,
) -> Result<T, ToolError> {
    match context.ask(key, message)? {
        Elicited::Accept(form) => Ok(form),
        Elicited::Decline | Elicited::Cancel => Err(ToolError::new("The user did not fill in the form.")),
    }
}

#[derive(Deserialize, JsonSchema)]
struct Question {
    prompt: String,
}

async fn sample(input: Question, context: Context) -> Answer {
    Ok(format!("LLM response: {}", context.sample("response", &input.prompt, 100)?))
}

#[derive(Deserialize, JsonSchema)]
struct Invitation {
    message: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Account {
    username: String,
    email: String,
}

async fn sign_up(input: Invitation, context: Context) -> Answer {
    let account: Account = filled(&context, "account", &input.message)?;
    Ok(format!("User response: {}", serde_json::to_string(&account)?))
}

async fn defaults(context: Context) -> Answer {
    let fields = json!({
        "name": { "type": "string", "default": "John Doe" },
        "age": { "type": "integer", "default": 30 },
        "score": { "type": "number", "default": 95.5 },
        "status": { "type": "string", "enum": ["active", "inactive", "pending"], "default": "active" },
        "verified": { "type": "boolean", "default": true },
    });
    show_form(&context, &fields)
}

async fn choices(context: Context) -> Answer {
    let options = ["option1", "option2", "option3"];
    let titled = [1, 2, 3].map(|n| json!({ "const": format!("value{n}"), "title": format!("Choice {n}") }));
    let fields = json!({
        "untitledSingle": { "type": "string", "enum": options },
        "titledSingle": { "type": "string", "oneOf": titled },
        "legacyEnum": { "type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"] },
        "untitledMulti": { "type": "array", "items": { "type": "string", "enum": options } },
        "titledMulti": { "type": "array", "items": { "anyOf": titled } },
    });
    show_form(&context, &fields)
}

/// For forms whose exact schema is what is being tested.
fn show_form(context: &Context, fields: &Value) -> Answer {
    let form =
        json!({ "message": "Please choose.", "requestedSchema": { "type": "object", "properties": fields } });
    Ok(format!("Elicitation completed: {}", context.request::<Value>("form", InputRequest::ELICIT, &form)?))
}

#[derive(Deserialize, JsonSchema)]
pub struct Person {
    pub name: String,
}

pub fn greeting(context: &Context) -> Answer {
    Ok(format!("Hello, {}!", filled::<Person>(context, "user_name", "What is your name?")?.name))
}

async fn capital(context: Context) -> Answer {
    context.sample("capital_question", "What is the capital of France?", 100)
}

fn list_roots(context: &Context) -> Answer {
    Ok(format!("Roots: {}", context.roots("client_roots")?.join(", ")))
}

#[derive(Deserialize, JsonSchema)]
struct Confirmation {
    ok: bool,
}

/// The endpoint refuses state that it did not seal, so an answer that arrives here came with good state.
async fn confirm(context: Context) -> Answer {
    Ok(format!("state-ok: {}", filled::<Confirmation>(&context, "confirm", "Please confirm")?.ok))
}

async fn all_at_once(context: Context) -> Answer {
    joined(vec![
        greeting(&context),
        context.sample("greeting", "Generate a greeting", 50),
        list_roots(&context),
    ])
}

#[derive(Deserialize, JsonSchema)]
struct Favorite {
    color: String,
}

async fn one_by_one(context: Context) -> Answer {
    let person: Person = filled(&context, "step1", "Step 1: What is your name?")?;
    let favorite: Favorite = filled(&context, "step2", "Step 2: What is your favorite color?")?;
    Ok(format!("{} likes {}.", person.name, favorite.color))
}

async fn within_capabilities(context: Context) -> Answer {
    let answers = [
        context.client_has("elicitation").then(|| greeting(&context)),
        context.client_has("sampling").then(|| context.sample("greeting", "Generate a greeting", 50)),
        context.client_has("roots").then(|| list_roots(&context)),
    ];
    joined(answers.into_iter().flatten().collect())
}

/// Every question has been asked before the first is found unanswered, so they reach the client together.
fn joined(answers: Vec<Answer>) -> Answer {
    Ok(answers.into_iter().collect::<Result<Vec<_>, _>>()?.join("\n"))
}
