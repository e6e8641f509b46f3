//! One operation: what its requests are made of, and the schema of the arguments that say so.

pub(crate) mod body;
pub(crate) mod media;
pub(crate) mod parameter;
pub(crate) mod path;
mod replies;
pub(crate) mod routes;
pub(crate) mod style;

use http::Method;
use serde_json::{Map, Value, json};

use self::body::{Body, DeclaredBody, Format};
use self::parameter::{Parameter, ReservedNames};
use self::path::PathTemplate;
use self::replies::Replies;
use crate::document::{Document, Endpoint, Node};
use crate::schema::{Converter, Root, Usage};

/// The argument that holds the request's body.
pub(crate) const BODY: &str = "body";

pub(crate) struct Operation {
    pub method: Method,
    pub path: PathTemplate,
    pub parameters: Vec<Parameter>,
    pub body: Option<Body>,
    pub replies: Replies,
}

/// Reads a document's operations. It keeps the definitions that they share.
pub(crate) struct Reader<'d> {
    document: &'d Document,
    requests: Converter<'d>,
    uploads: Converter<'d>,
    responses: Converter<'d>,
}

/// What the arguments' schema of an operation with this body describes.
pub(crate) fn usage(body: Option<&Body>) -> Usage {
    match body {
        Some(Body { format: Format::Multipart(_), .. }) => Usage::Upload,
        _ => Usage::Request,
    }
}

impl<'d> Reader<'d> {
    pub fn new(document: &'d Document) -> Self {
        let converter = |usage| Converter::new(document, usage);
        let [requests, uploads, responses] = [Usage::Request, Usage::Upload, Usage::Response].map(converter);
        Self { document, requests, uploads, responses }
    }

    pub fn converter(&mut self, usage: Usage) -> &mut Converter<'d> {
        match usage {
            Usage::Request => &mut self.requests,
            Usage::Upload => &mut self.uploads,
            Usage::Response => &mut self.responses,
        }
    }

    /// The operation and the schema of its arguments, or why it cannot be used.
    pub fn read(
        &mut self,
        endpoint: &Endpoint<'d>,
        reserved: &ReservedNames,
    ) -> Result<(Operation, Root), String> {
        let document = self.document;
        let path = PathTemplate::parse(endpoint.path)?;
        let declared = parameter::declared(document, endpoint)?;
        let body = DeclaredBody::of(document, endpoint, &declared)?;
        let mut parameters = parameter::for_caller(document.version, &declared, &path, reserved)?;
        parameter::name_arguments(&mut parameters, body.is_some());

        let converter = self.converter(usage(body.as_ref().map(|declared| &declared.body)));
        let schema =
            input_schema(converter, &parameters, body.as_ref()).inspect_err(|_| converter.discard())?;
        let operation = Operation {
            method: endpoint.method.clone(),
            path,
            parameters: parameters.into_iter().map(|(parameter, _)| parameter).collect(),
            body: body.map(|declared| declared.body),
            replies: Replies::of(document, endpoint),
        };
        Ok((operation, converter.root(&schema)))
    }

    /// The schema of the operation's result, if it has one that MCP can list.
    pub fn output_schema(&mut self, endpoint: &Endpoint<'d>) -> Option<Root> {
        let converted = self.responses.convert(replies::object_schema(self.document, endpoint)?);
        let mut schema = converted.inspect_err(|_| self.responses.discard()).ok()?;
        schema.as_object_mut()?.insert("type".to_owned(), "object".into());
        Some(self.responses.root(&schema))
    }
}

fn input_schema<'d>(
    converter: &mut Converter<'d>,
    parameters: &[(Parameter, &'d Node)],
    body: Option<&DeclaredBody<'d>>,
) -> Result<Value, String> {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for (Parameter { argument, name, place, is_required, .. }, node) in parameters {
        let mut schema = if node.is_null() {
            json!({ "type": "string" })
        } else {
            converter.convert(parameter::schema_of(node))?
        };
        describe(&mut schema, node.get("description").to_text());
        describe(
            &mut schema,
            (argument != name).then(|| format!("The {} parameter `{name}`.", place.as_str())),
        );
        properties.insert(argument.clone(), schema);
        required.extend(is_required.then(|| argument.clone()));
    }
    if let Some(declared) = body {
        properties.insert(BODY.to_owned(), declared.argument_schema(converter)?);
        required.extend(declared.body.is_required.then(|| BODY.to_owned()));
    }
    Ok(object_schema(properties, required))
}

fn object_schema(properties: Map<String, Value>, required: Vec<String>) -> Value {
    let mut schema =
        Map::from_iter([("type".to_owned(), "object".into()), ("properties".to_owned(), properties.into())]);
    schema.extend((!required.is_empty()).then(|| ("required".to_owned(), required.into())));
    schema.into()
}

/// Puts `text` before the schema's own description.
fn describe(schema: &mut Value, text: Option<String>) {
    if *schema == true {
        *schema = json!({});
    }
    let (Some(text), Value::Object(schema)) = (text, schema) else { return };
    let description = match schema.get("description").and_then(Value::as_str) {
        Some(own) if own.contains(&text) => return,
        Some(own) if !text.contains(own) => format!("{text}\n{own}"),
        _ => text,
    };
    schema.insert("description".to_owned(), description.into());
}
