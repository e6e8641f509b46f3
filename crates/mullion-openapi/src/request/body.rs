//! The argument `body`, in the operation's media type.

use base64::Engine;
use base64::engine::general_purpose::GeneralPurpose;
use base64::engine::{DecodePaddingMode, GeneralPurposeConfig};
use http::HeaderValue;
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::value::{self, Escaping, Value};
use crate::operation::body::{Body, Field, Format};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// One field of a form, or a whole body that is a file.
#[derive(Default)]
struct Part {
    name: String,
    filename: Option<String>,
    content_type: Option<String>,
    bytes: Vec<u8>,
}

/// A file as an object.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct File {
    filename: Option<String>,
    content_type: Option<String>,
    text: Option<String>,
    base64: Option<String>,
}

/// The body's media type and bytes.
pub(super) fn encode(body: &Body, json: &RawValue) -> Result<(HeaderValue, Vec<u8>), String> {
    let bytes = match &body.format {
        Format::Json => json.get().into(),
        Format::Text => value::text(json)?.as_bytes().into(),
        Format::File => match file(json)? {
            Part { content_type: Some(given), .. } if is_form(&given) => {
                return Err("is a file, and cannot have a form's `contentType`".to_owned());
            }
            // Some servers read a body with no type as a form.
            Part { content_type: Some(given), bytes, .. } if !given.trim().is_empty() => {
                return Ok((header(given)?, bytes));
            }
            part => part.bytes,
        },
        Format::Form(fields) => {
            let mut form = String::new();
            for Part { name, bytes, .. } in parts(fields, json, Escaping::Url)? {
                value::append(&mut form, &name, &String::from_utf8_lossy(&bytes));
            }
            form.into()
        }
        Format::Multipart(fields) => {
            return multipart(&body.media_type, &parts(fields, json, Escaping::None)?);
        }
    };
    Ok((body.media_type.clone(), bytes))
}

/// A server would read such a body as further parameters, `_method` among them.
fn is_form(content_type: &str) -> bool {
    let content_type = content_type.to_ascii_lowercase();
    ["x-www-form-urlencoded", "form-data"].iter().any(|name| content_type.contains(name))
}

fn parts(fields: &IndexMap<String, Field>, json: &RawValue, escaping: Escaping) -> Result<Vec<Part>, String> {
    let Value::Object(members) = Value::open(json)? else { return Err("must be an object".to_owned()) };
    let (mut parts, undeclared) = (Vec::new(), Field::default());
    for (name, json) in members {
        let field = match fields.get(&name) {
            None if name == value::METHOD_OVERRIDE => return Err(format!("cannot have `{name}`")),
            declared => declared.unwrap_or(&undeclared),
        };
        let own =
            field_parts(&name, field, json, escaping).map_err(|why| format!("has `{name}`, which {why}"))?;
        for part in &own {
            value::check_member(&name, &part.name, |key| {
                fields.keys().any(|it| it.eq_ignore_ascii_case(key))
            })?;
        }
        parts.extend(own);
    }
    Ok(parts)
}

fn field_parts(name: &str, field: &Field, json: &RawValue, escaping: Escaping) -> Result<Vec<Part>, String> {
    let is_file = field.is_file && escaping == Escaping::None;
    if let Some(how) = field.serialization.filter(|_| !is_file) {
        let pairs = value::pairs(name, json, how, escaping)?.into_iter();
        return Ok(pairs
            .map(|(name, value)| Part { name, bytes: value.into(), ..Part::default() })
            .collect());
    }
    let is_json = field.content_type.as_ref().is_some_and(|name| name.contains("json"));
    let items = match Value::open(json)? {
        Value::List(items) if is_file || !is_json => items,
        _ => vec![json],
    };
    let part = |item: &RawValue| {
        let (mut part, default_type) = if is_file {
            (file(item)?, Some("application/octet-stream"))
        } else {
            let bytes = escaping.apply(&value::text(item)?).as_bytes().into();
            (
                Part { bytes, ..Part::default() },
                item.get().starts_with(['{', '[']).then_some("application/json"),
            )
        };
        name.clone_into(&mut part.name);
        // Without a file name, a server takes a part for a plain field.
        part.filename = part.filename.or_else(|| is_file.then(|| name.to_owned()));
        part.content_type =
            part.content_type.or(field.content_type.clone()).or(default_type.map(str::to_owned));
        Ok(part)
    };
    items.into_iter().map(part).collect()
}

fn file(json: &RawValue) -> Result<Part, String> {
    if !json.get().starts_with('{') {
        return Ok(Part { bytes: value::text(json)?.as_bytes().into(), ..Part::default() });
    }
    let File { filename, content_type, text, base64 } = serde_json::from_str(json.get())
        .map_err(|_| "takes `filename`, `contentType`, `text` and `base64`")?;
    let bytes = match (text, base64) {
        (Some(text), None) => text.into(),
        (None, Some(encoded)) => {
            BASE64.decode(encoded.replace(['\r', '\n'], "")).map_err(|_| "has `base64` that is not base64")?
        }
        _ => return Err("needs either `text` or `base64`".to_owned()),
    };
    Ok(Part { name: String::new(), filename, content_type, bytes })
}

fn multipart(media_type: &HeaderValue, parts: &[Part]) -> Result<(HeaderValue, Vec<u8>), String> {
    // No part can hold its own digest, so none can end early.
    let digest = parts.iter().fold(Sha256::new(), |digest, part| digest.chain_update(&part.bytes));
    let boundary = hex::encode(digest.finalize());
    let quote =
        |text: &str| text.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A");
    let mut body = Vec::new();
    for Part { name, filename, content_type, bytes } in parts {
        let mut head = format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{}\"", quote(name));
        if let Some(filename) = filename {
            head += &format!("; filename=\"{}\"", quote(filename));
        }
        if let Some(content_type) = content_type {
            header(content_type.clone())?;
            head += &format!("\r\nContent-Type: {content_type}");
        }
        body.extend([head.as_bytes(), b"\r\n\r\n", bytes, b"\r\n"].concat());
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    let essence = media_type.to_str().unwrap_or_default().split(';').next().unwrap_or_default();
    Ok((header(format!("{essence}; boundary={boundary}"))?, body))
}

fn header(content_type: String) -> Result<HeaderValue, String> {
    HeaderValue::try_from(content_type).map_err(|_| "has a `contentType` that is no media type".to_owned())
}
