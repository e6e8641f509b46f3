//! An operation's request body.

use foldhash::HashSet;
use http::HeaderValue;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::media::{self, Kind};
use super::style::Serialization;
use crate::document::{Document, Endpoint, Node, Place};
use crate::schema::{Converter, alternatives, file_schema, is_file};

const OCTETS: &str = "application/octet-stream";

pub(crate) struct Body {
    pub media_type: HeaderValue,
    pub format: Format,
    pub is_required: bool,
    /// The names of the top-level fields that its schema declares.
    pub declared: HashSet<String>,
}

pub(crate) enum Format {
    Json,
    Text,
    File,
    Form(IndexMap<String, Field>),
    Multipart(IndexMap<String, Field>),
}

/// What is declared of one field of a form.
#[derive(Default)]
pub(crate) struct Field {
    pub is_file: bool,
    /// Without one, a list is repeated and an object is JSON.
    pub serialization: Option<Serialization>,
    pub content_type: Option<String>,
}

/// A body, with what its schema is made from.
pub(super) struct DeclaredBody<'d> {
    pub body: Body,
    description: Option<String>,
    schema: &'d Node,
    /// Swagger 2.0's `formData`, in place of a schema.
    form_parameters: Vec<(String, &'d Node)>,
}

impl<'d> DeclaredBody<'d> {
    pub fn of(
        document: &'d Document,
        endpoint: &Endpoint<'d>,
        parameters: &IndexMap<(&'d str, String), &'d Node>,
    ) -> Result<Option<Self>, String> {
        let placed = |word| parameters.iter().filter(move |((own, _), _)| *own == word);
        let consumes = || media::swagger_types(document, endpoint, "consumes");
        let form: Vec<_> = placed("formData").map(|((_, name), node)| (name.clone(), *node)).collect();
        if !form.is_empty() {
            return Ok(Some(Self::of_form_parameters(form, &consumes())));
        }
        let (declaration, choices): (_, Vec<_>) = match placed("body").next_back() {
            Some((_, node)) => (*node, consumes().into_iter().map(|name| (name, *node)).collect()),
            None => {
                let body = document.resolve(endpoint.operation.get("requestBody"))?;
                (body, body.get("content").members().collect())
            }
        };
        let choices = choices.into_iter().map(|(name, media)| (name, media, format(document, name, media)));
        let Some((name, media, format)) = choices.min_by_key(|(name, _, format)| rank(name, format)) else {
            return Ok(None);
        };
        // Stripe's document gives every GET a form with no fields.
        let has_no_fields = matches!(&format, Format::Form(fields) if fields.is_empty())
            && media.get("schema").get("additionalProperties").as_bool() == Some(false);
        if has_no_fields {
            return Ok(None);
        }
        let name = match &format {
            Format::Json if name.contains('*') => "application/json",
            Format::Text if name.contains('*') => "text/plain",
            _ if name.contains('*') => OCTETS,
            _ => name,
        };
        let media_type = HeaderValue::try_from(name).map_err(|_| format!("{name:?} is not a media type"))?;
        let declared = properties(document, media).map(|(name, _)| name.to_owned()).collect();
        Ok(Some(Self {
            body: Body { media_type, format, is_required: declaration.get("required").is_true(), declared },
            description: declaration.get("description").to_text(),
            schema: media.get("schema"),
            form_parameters: Vec::new(),
        }))
    }

    fn of_form_parameters(form_parameters: Vec<(String, &'d Node)>, consumes: &[&str]) -> Self {
        let fields = form_parameters.iter().map(|(name, node)| {
            let is_file = is_file(node) || is_file(node.get("items"));
            (
                name.clone(),
                Field { is_file, serialization: Some(Serialization::of_swagger(node)), content_type: None },
            )
        });
        let fields: IndexMap<_, _> = fields.collect();
        let takes = |kind| consumes.iter().any(|name| Kind::of(name) == kind);
        let (media_type, format) =
            if fields.values().any(|field| field.is_file) || (takes(Kind::Multipart) && !takes(Kind::Form)) {
                ("multipart/form-data", Format::Multipart(fields))
            } else {
                ("application/x-www-form-urlencoded", Format::Form(fields))
            };
        let is_required = form_parameters.iter().any(|(_, node)| node.get("required").is_true());
        let declared = form_parameters.iter().map(|(name, _)| name.clone()).collect();
        let body = Body { media_type: HeaderValue::from_static(media_type), format, is_required, declared };
        Self { body, description: None, schema: &Node::Null, form_parameters }
    }

    /// The schema of the argument `body`.
    pub fn argument_schema(&self, converter: &mut Converter<'d>) -> Result<Value, String> {
        let mut schema = match self.body.format {
            Format::File => return Ok(file_schema(self.description.clone())),
            Format::Text if self.schema.get("type").as_str() != Some("string") => {
                let media_type = self.body.media_type.to_str().unwrap_or_default();
                json!({ "type": "string", "description": format!("The body, written as {media_type}.") })
            }
            _ if self.form_parameters.is_empty() => converter.convert(self.schema)?,
            _ => {
                let (mut properties, mut required) = (Map::new(), Vec::new());
                for (name, node) in &self.form_parameters {
                    properties.insert(name.clone(), converter.convert(node)?);
                    required.extend(node.get("required").is_true().then(|| name.clone()));
                }
                super::object_schema(properties, required)
            }
        };
        super::describe(&mut schema, self.description.clone());
        Ok(schema)
    }
}

fn format(document: &Document, name: &str, media: &Node) -> Format {
    let schema = media.get("schema");
    match Kind::of(name) {
        Kind::Form => Format::Form(fields(document, media)),
        Kind::Multipart => Format::Multipart(fields(document, media)),
        Kind::Text => Format::Text,
        Kind::Json | Kind::Any if !document.resolve(schema).is_ok_and(is_file) => Format::Json,
        _ => Format::File,
    }
}

/// Less is better: the form in which a caller can say most, most easily.
fn rank(name: &str, format: &Format) -> u8 {
    match format {
        Format::Json if name.starts_with("application/json;") || name == "application/json" => 0,
        // Kubernetes lists this first, with the schema of an object, though it takes a list.
        Format::Json if name.starts_with("application/json-patch") => 2,
        Format::Json => 1,
        Format::Multipart(fields) if fields.values().any(|field| field.is_file) => 3,
        Format::Form(_) => 4,
        Format::Multipart(_) => 5,
        Format::Text => 6,
        Format::File => 7,
    }
}

fn properties<'d>(document: &'d Document, media: &'d Node) -> impl Iterator<Item = (&'d str, &'d Node)> {
    let schemas = alternatives(document, media.get("schema")).into_iter();
    schemas.flat_map(|schema| document.member(schema, "properties").members())
}

fn fields(document: &Document, media: &Node) -> IndexMap<String, Field> {
    let mut fields = IndexMap::<String, Field>::new();
    for (name, property) in properties(document, media) {
        let has_files =
            |it: &Node| is_file(it) || alternatives(document, it.get("items")).into_iter().any(is_file);
        fields.entry(name.to_owned()).or_default().is_file |=
            alternatives(document, property).into_iter().any(has_files);
    }
    for (name, encoding) in media.get("encoding").members() {
        let field = fields.entry(name.to_owned()).or_default();
        // Of a list or a range of types, none can be said to be the right one.
        field.content_type = encoding.get("contentType").to_text().filter(|name| !name.contains([',', '*']));
        if encoding.has("style") || encoding.has("explode") {
            field.serialization = Some(Serialization::of(encoding, Place::Query));
        }
    }
    fields
}
