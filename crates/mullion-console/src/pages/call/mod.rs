//! Trying a tool. The caller is always the viewer.

mod question;
mod run;

use std::time::Duration;

use askama::Template;
use axum::Form;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use mullion::surface::parse_name;
use mullion::wire::{Json, RpcError};
use mullion::{Client, Listing};
use serde_json::Value;

use self::question::{Question, answers};
use self::run::{Outcome, Progress, Run};
use super::render;
use super::surface::client;
use crate::fields::Fields;
use crate::page_url::PageUrl;
use crate::problem::Problem;
use crate::state::SharedState;
use crate::viewer::Viewer;
use crate::widgets::schema_form::SchemaForm;
use crate::widgets::tool_card::ToolCard;
use crate::widgets::tool_result::{LinkedText, ToolResult};
use crate::widgets::{json, text};

#[derive(Template)]
#[template(path = "call.html")]
struct CallPage {
    viewer: Viewer,
    here: PageUrl,
    /// `None` if the viewer has no such tool.
    tool: Option<ToolCard>,
    form: SchemaForm,
    /// The arguments as JSON, beside the form.
    arguments: String,
    shown: Option<Shown>,
    /// What is wrong with what was typed.
    problem: Option<Problem>,
}

/// What there is to say of the call that the address names.
enum Shown {
    Gone,
    Running,
    Questions { round: usize, questions: Vec<Question> },
    Result { result: ToolResult, duration: Duration },
    Error { status: StatusCode, message: LinkedText, data: Option<LinkedText> },
}

pub(super) async fn show(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    request: Parts,
) -> Result<Response, Problem> {
    let client = client(&state, &viewer.caller, &here, &request)?;
    CallPage::new(&state, viewer, here, &client).await?.respond()
}

pub(super) async fn make(
    State(state): State<SharedState>,
    viewer: Viewer,
    here: PageUrl,
    request: Parts,
    Form(typed): Form<Fields>,
) -> Result<Response, Problem> {
    let client = client(&state, &viewer.caller, &here, &request)?;
    let Some(round) = typed.parse::<usize>("round")? else {
        let page = CallPage::new(&state, viewer, here.without("run"), &client).await?;
        return page.call(&state, client, &typed).await;
    };
    CallPage::new(&state, viewer, here, &client).await?.answer(&state, round, &typed).await
}

impl CallPage {
    async fn new(
        state: &SharedState,
        viewer: Viewer,
        here: PageUrl,
        client: &Client,
    ) -> Result<Self, Problem> {
        let tool = find_tool(client, here.get("tool")).await?;
        let form = SchemaForm::new("field", tool.as_ref().map_or(&Value::Null, |tool| &tool.input_schema));
        let arguments = json::indented(&form.template());
        let mut page = Self { viewer, here, tool, form, arguments, shown: None, problem: None };
        if !page.here.get("run").is_empty() {
            page.shown = Some(Shown::Gone);
            if let Some(Progress { arguments, round, outcome }) = page.run(state).progress().await? {
                (page.form, page.arguments) = (page.form.with_values(&arguments), json::indented(&arguments));
                page.shown = Some(outcome.map_or(Shown::Running, |outcome| Shown::new(round, outcome)));
            }
        }
        Ok(page)
    }

    fn run(&self, state: &SharedState) -> Run {
        Run::new(state, &self.viewer.caller, self.here.get("tool"), self.here.get("run"))
    }

    async fn call(
        mut self,
        state: &SharedState,
        client: Client,
        typed: &Fields,
    ) -> Result<Response, Problem> {
        let arguments = if let Some(text) = typed.sent("arguments") {
            self.arguments = text.to_owned();
            parse_arguments(text)
        } else {
            self.form = self.form.with_typed(typed);
            self.form.to_json()
        };
        let arguments = match arguments {
            Ok(arguments) => arguments,
            Err(problem) => return Self { problem: Some(problem), ..self }.respond(),
        };
        let run = Run::start(
            state,
            &self.viewer.caller,
            client,
            self.here.get("tool"),
            arguments,
            typed.get("once"),
        )
        .await?;
        run.wait_briefly(0).await;
        Ok(self.here.with("run", &run.id).redirect().into_response())
    }

    /// A form that is sent again finds the call in a later round, and changes nothing.
    async fn answer(
        mut self,
        state: &SharedState,
        answered: usize,
        typed: &Fields,
    ) -> Result<Response, Problem> {
        let run = self.run(state);
        if let Some(Shown::Questions { round, questions }) = self.shown.take()
            && round == answered
        {
            let questions: Vec<_> =
                questions.into_iter().map(|question| question.with_typed(typed)).collect();
            match answers(&questions, typed.get("answer") != "decline") {
                Ok(answers) => run.answer(round, &answers).await?,
                Err(problem) => {
                    let shown = Some(Shown::Questions { round, questions });
                    return Self { shown, problem: Some(problem), ..self }.respond();
                }
            }
            run.wait_briefly(round + 1).await;
        }
        Ok(self.here.redirect().into_response())
    }

    fn respond(self) -> Result<Response, Problem> {
        let status = match (&self.problem, &self.shown) {
            (Some(Problem { status, .. }), _) | (_, Some(Shown::Error { status, .. })) => *status,
            _ => StatusCode::OK,
        };
        Ok((status, render(&self)?).into_response())
    }

    fn is_running(&self) -> bool {
        matches!(self.shown, Some(Shown::Running))
    }
}

impl Shown {
    fn new(round: usize, outcome: Outcome) -> Self {
        match outcome {
            Outcome::Questions(questions) => Self::Questions { round, questions: Question::all(questions) },
            Outcome::Result { result, duration } => {
                Self::Result { result: ToolResult::new(&result), duration }
            }
            Outcome::Error { code, message, data } => Self::Error {
                message: LinkedText::new(&message),
                status: Problem::from(RpcError::new(code, message)).status,
                data: data.map(|data| LinkedText::new(&json::indented(&data))),
            },
        }
    }
}

fn parse_arguments(typed: &str) -> Result<Json, Problem> {
    let typed = if typed.trim().is_empty() { "{}" } else { typed };
    serde_json::from_str(typed)
        .map_err(|error| Problem::invalid(format!("the arguments are not JSON: {error}")))
}

/// The tool as it is listed or else, since an action's flat name can be called in every form, as it would be when flat.
async fn find_tool(client: &Client, name: &str) -> Result<Option<ToolCard>, Problem> {
    let find = |listing: Listing| {
        let owners = listing.apps().iter().filter(|app| ["", parse_name(name).0].contains(&app.slug()));
        owners.flat_map(|app| app.tools()).find(|tool| tool.name == name).map(|tool| ToolCard::from(&tool))
    };
    match find(client.listing().await?) {
        None => Ok(find(client.clone().without_budget().form(mullion::Form::Flat).listing().await?)),
        found => Ok(found),
    }
}
