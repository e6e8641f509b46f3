//! A question that a tool asks, as a part of a form.

use mullion::wire::{InputRequest, Json, Object, to_json};
use serde::Serialize;
use serde_json::{Value, json};

use super::run::{Answers, Questions};
use crate::fields::Fields;
use crate::problem::Problem;
use crate::widgets::json::indented;
use crate::widgets::schema_form::SchemaForm;
use crate::widgets::tool_result::LinkedText;

pub(super) struct Question {
    key: String,
    kind: Kind,
    pub message: LinkedText,
    /// All of it, where the message cannot say enough.
    pub details: Option<String>,
    pub form: SchemaForm,
}

enum Kind {
    Form,
    /// The person is to open a page, and say so.
    Url,
    /// It is for a model, in whose place the person answers.
    Sampling,
}

#[derive(Serialize)]
struct Accepted {
    action: &'static str,
    content: Json,
}

impl Question {
    pub fn all(questions: Questions) -> Vec<Self> {
        questions
            .into_iter()
            .enumerate()
            .map(|(index, (key, request))| Self::new(index, key, &request))
            .collect()
    }

    fn new(index: usize, key: String, request: &InputRequest) -> Self {
        let params =
            request.params.as_deref().and_then(|params| Object::parse(params).ok()).unwrap_or_default();
        let text = |name| params.read::<String>(name).unwrap_or_default();
        let (kind, message, schema) = match request.method.as_str() {
            InputRequest::ELICIT if text("mode") == "url" => {
                (Kind::Url, format!("{}\n\n{}", text("message"), text("url")), Value::Null)
            }
            InputRequest::ELICIT => {
                (Kind::Form, text("message"), params.read("requestedSchema").unwrap_or_default())
            }
            _ => {
                let schema = json!({ "properties": { "text": { "type": "string" } }, "required": ["text"] });
                (
                    Kind::Sampling,
                    "The tool asks your client's model this. Answer in its place.".to_owned(),
                    schema,
                )
            }
        };
        let details = request.params.as_deref().filter(|_| matches!(kind, Kind::Sampling)).map(indented);
        let form = SchemaForm::new(format!("answer{index}"), &schema).with_defaults();
        Self { key, kind, message: LinkedText::new(&message), details, form }
    }

    pub fn with_typed(self, typed: &Fields) -> Self {
        Self { form: self.form.with_typed(typed), ..self }
    }

    pub fn can_be_declined(&self) -> bool {
        !matches!(self.kind, Kind::Sampling)
    }

    fn answer(&self, accepts: bool) -> Result<Json, Problem> {
        Ok(match self.kind {
            Kind::Sampling => {
                let text: String = Object::parse(&self.form.to_json()?)
                    .ok()
                    .and_then(|it| it.read("text"))
                    .unwrap_or_default();
                to_json(
                    &json!({ "role": "assistant", "content": { "type": "text", "text": text }, "model": "a person" }),
                )
            }
            _ if !accepts => to_json(&json!({ "action": "decline" })),
            Kind::Url => to_json(&json!({ "action": "accept" })),
            Kind::Form => to_json(&Accepted { action: "accept", content: self.form.to_json()? }),
        })
    }
}

pub(super) fn answers(questions: &[Question], accepts: bool) -> Result<Answers, Problem> {
    questions.iter().map(|question| Ok((question.key.clone(), question.answer(accepts)?))).collect()
}
