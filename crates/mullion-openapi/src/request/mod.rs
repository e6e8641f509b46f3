//! A call's arguments as an HTTP request. Each argument stays one value, or the call is refused.

mod body;
mod value;

use std::borrow::Cow;

use bytes::Bytes;
use foldhash::HashSet;
use http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, COOKIE};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use indexmap::IndexMap;
use mullion_wire::member_texts;
use percent_encoding::percent_decode_str;
use serde_json::value::RawValue;
use url::Url;

use self::value::Escaping;
use crate::document::Place;
use crate::operation::body::{Body, Format};
use crate::operation::parameter::Parameter;
use crate::operation::path::has_dot_segment;
use crate::operation::{BODY, Operation};
use crate::tools::Tools;

pub(crate) struct HttpRequest {
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
}

struct Builder<'a> {
    tools: &'a Tools,
    operation: &'a Operation,
    /// The text of each of the path's variables.
    variables: Vec<(&'a str, String)>,
    query: String,
    /// The keys in the query and the cookies so far, in lower case.
    keys: HashSet<(Place, String)>,
    cookies: Vec<String>,
    headers: HeaderMap,
}

impl HttpRequest {
    /// The request below `base`. An error names the argument, and does not repeat its value.
    pub fn new(
        tools: &Tools,
        operation: &Operation,
        base: &Url,
        arguments: Option<&RawValue>,
    ) -> Result<Self, String> {
        let mut arguments: IndexMap<Cow<'_, str>, &RawValue> =
            serde_json::from_str(arguments.map_or("{}", RawValue::get)).map_err(|error| error.to_string())?;
        let (variables, keys, cookies, headers) = Default::default();
        let query = operation.path.query.clone();
        let mut builder = Builder { tools, operation, variables, query, keys, cookies, headers };
        for parameter in &operation.parameters {
            let name = parameter.argument.as_str();
            match arguments.swap_remove(name).filter(|json| !value::is_null(json)) {
                Some(json) => builder.add(parameter, json).map_err(|why| format!("`{name}` {why}"))?,
                None if parameter.place == Place::Path => return Err(format!("`{name}` is missing")),
                None => {}
            }
        }
        let mut bytes = None;
        if let Some(body) = &operation.body
            && let Some(json) =
                arguments.swap_remove(BODY).filter(|json| body.is_required || !value::is_null(json))
        {
            builder.check_undeclared_fields(body, json).map_err(|why| format!("`{BODY}` {why}"))?;
            let (media_type, encoded) = body::encode(body, json).map_err(|why| format!("`{BODY}` {why}"))?;
            builder.headers.insert(CONTENT_TYPE, media_type);
            bytes = Some(encoded.into());
        }
        // It could not be sent anywhere, and a filter that is dropped gives a wrong result.
        if let Some((name, _)) = arguments.iter().find(|(_, json)| !value::is_null(json)) {
            let help = if operation.body.is_some() { "; the request's fields go in `body`" } else { "" };
            return Err(format!("`{name}` is no parameter of this operation{help}"));
        }
        builder.finish(base, bytes)
    }
}

impl<'a> Builder<'a> {
    fn add(&mut self, parameter: &'a Parameter, json: &RawValue) -> Result<(), String> {
        let Parameter { name, place, serialization, allows_reserved, .. } = parameter;
        match place {
            Place::Path => {
                let text = value::inline(name, json, *serialization, Escaping::Url)?;
                if text.is_empty() {
                    return Err("cannot be empty".to_owned());
                }
                self.variables.push((name, text));
            }
            Place::Header => {
                let text = value::inline(name, json, *serialization, Escaping::None)?;
                let text = HeaderValue::try_from(text)
                    .map_err(|_| "has a line break or another control character")?;
                let name = HeaderName::try_from(name).map_err(|error| error.to_string())?;
                self.headers.try_insert(name, text).map_err(|error| error.to_string())?;
            }
            Place::Query => {
                let escaping = if *allows_reserved { Escaping::UrlAllowingReserved } else { Escaping::Url };
                for (key, text) in self.pairs(parameter, json, escaping)? {
                    value::append(&mut self.query, &key, &text);
                }
            }
            Place::Cookie => {
                for (key, text) in self.pairs(parameter, json, Escaping::Cookie)? {
                    let key = if key == *name { name.into() } else { Escaping::Url.apply(&key) };
                    self.cookies.push(format!("{key}={text}"));
                }
            }
        }
        Ok(())
    }

    fn pairs(
        &mut self,
        own: &Parameter,
        json: &RawValue,
        escaping: Escaping,
    ) -> Result<Vec<(String, String)>, String> {
        let pairs = value::pairs(&own.name, json, own.serialization, escaping)?;
        let is_taken = |key: &str| {
            self.is_sent(own.place, key)
                || self.tools.reserved.has(own.place, key)
                || self.operation.parameters.iter().any(|it| it.name.eq_ignore_ascii_case(key))
        };
        pairs.iter().try_for_each(|(key, _)| value::check_member(&own.name, key, is_taken))?;
        self.keys.extend(pairs.iter().map(|(key, _)| (own.place, value::stem(key).to_ascii_lowercase())));
        Ok(pairs)
    }

    /// Whether the request already has a value of this name, from an argument or from its path.
    fn is_sent(&self, place: Place, key: &str) -> bool {
        let mut fixed = self.operation.path.query.split('&').filter_map(|pair| pair.split('=').next());
        self.keys.contains(&(place, key.to_ascii_lowercase()))
            || fixed.any(|name| !name.is_empty() && name.eq_ignore_ascii_case(key))
    }

    /// Many servers merge the body's fields with the query's, so one could replace a value that a guard has checked.
    fn check_undeclared_fields(&self, body: &Body, json: &RawValue) -> Result<(), String> {
        if matches!(body.format, Format::Text | Format::File) {
            return Ok(());
        }
        // A guard may demand that a parameter is left out. Only JSON that declares no field may have any name.
        let is_free = matches!(body.format, Format::Json) && body.declared.is_empty();
        let is_parameter = |key: &str| {
            self.operation
                .parameters
                .iter()
                .any(|it| it.place == Place::Query && value::stem(&it.name).eq_ignore_ascii_case(key))
        };
        for (name, _) in member_texts(json.get()).filter(|(name, _)| !body.declared.contains(&**name)) {
            let key = value::stem(&name);
            if self.is_sent(Place::Query, key)
                || self.tools.reserved.is_in_query(key)
                || (!is_free && is_parameter(key))
            {
                return Err(format!(
                    "has the undeclared field `{name}`, which is the name of a query parameter"
                ));
            }
        }
        Ok(())
    }

    fn path(&self) -> Result<String, String> {
        let mut path = String::new();
        for segment in &self.operation.path.segments {
            path.extend(["/", &segment.start]);
            for (name, after) in &segment.variables {
                let text = self.variables.iter().find(|(own, _)| own == name).map(|(_, text)| text.as_str());
                path.extend([text.unwrap_or_default(), after]);
            }
        }
        if self.variables.is_empty() {
            return Ok(path);
        }
        let decoded = percent_decode_str(&path).decode_utf8_lossy();
        let why = if has_dot_segment(&decoded) {
            "put `.` or `..` in the path"
        } else if self.tools.routes.is_path_of_another(self.operation, &decoded) {
            "give the path of another operation"
        } else {
            return Ok(path);
        };
        let names: Vec<_> = self.variables.iter().map(|(name, _)| format!("`{name}`")).collect();
        Err(format!("{} would {why}", names.join(" or ")))
    }

    fn finish(mut self, base: &Url, body: Option<Bytes>) -> Result<HttpRequest, String> {
        let mut url = base.clone();
        url.set_path(&[base.path().trim_end_matches('/'), &self.path()?].concat());
        url.set_query(Some(self.query.as_str()).filter(|query| !query.is_empty()));
        if !self.cookies.is_empty() {
            let cookies =
                HeaderValue::try_from(self.cookies.join("; ")).map_err(|error| error.to_string())?;
            self.headers.insert(COOKIE, cookies);
        }
        self.headers.extend(self.operation.replies.accept.clone().map(|accept| (ACCEPT, accept)));
        // Some servers refuse these methods without a length.
        if body.is_none() && matches!(self.operation.method, Method::POST | Method::PUT | Method::PATCH) {
            self.headers.insert(CONTENT_LENGTH, 0.into());
        }
        Ok(HttpRequest { url, headers: self.headers, body })
    }
}
