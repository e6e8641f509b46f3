//! An operation's parameters, and the arguments that stand for them.

use foldhash::HashSet;
use http::HeaderName;
use indexmap::IndexMap;
use mullion_upstream::ConfiguredNames;

use super::path::PathTemplate;
use super::style::Serialization;
use crate::document::{Document, Endpoint, Node, Place, Version};

/// The headers that no caller may set: they carry credentials, frame the request, or change where it goes.
#[rustfmt::skip]
const RESERVED_HEADERS: &[&str] = &[
    "accept", "accept-encoding", "authorization", "connection", "content-length", "content-type", "cookie", "expect",
    "host", "mullion-identity", "proxy-authorization", "te", "trailer", "transfer-encoding", "upgrade",
    "x-http-method", "x-http-method-override", "x-method-override", "x-original-url", "x-rewrite-url",
];

/// The words under `in`, as the specifications spell them.
const PLACES: [&str; 6] = ["path", "query", "header", "cookie", "body", "formData"];

pub(crate) struct Parameter {
    /// Its name among the tool's arguments.
    pub argument: String,
    pub name: String,
    pub place: Place,
    pub serialization: Serialization,
    pub allows_reserved: bool,
    pub is_required: bool,
}

/// The headers, cookies and query parameters that credentials and configured values go by.
pub(crate) struct ReservedNames {
    all: HashSet<(Place, String)>,
    /// Those that every request has in its query.
    in_query: HashSet<String>,
}

impl ReservedNames {
    pub fn new(document: &Document, configured: &ConfiguredNames) -> Self {
        let schemes = document.security_schemes().into_values();
        let mut names: HashSet<_> = schemes.map(|scheme| (scheme.place, fold(&scheme.name))).collect();
        let ConfiguredNames { headers, query, cookies, .. } = configured;
        for (place, own) in [(Place::Header, headers), (Place::Query, query), (Place::Cookie, cookies)] {
            names.extend(own.iter().map(|name| (place, fold(name))));
        }
        names.extend(RESERVED_HEADERS.iter().map(|name| (Place::Header, (*name).to_owned())));
        Self { all: names, in_query: query.iter().map(|name| fold(name)).collect() }
    }

    pub fn has(&self, place: Place, name: &str) -> bool {
        place != Place::Path && self.all.contains(&(place, fold(name)))
    }

    pub fn is_in_query(&self, name: &str) -> bool {
        self.in_query.contains(&fold(name))
    }
}

/// Many servers ignore a name's letter case, and read `_` and `-` alike.
fn fold(name: &str) -> String {
    name.to_ascii_lowercase().replace('_', "-")
}

/// The parameters of the path item and the operation, by the word under `in` and their name. The operation's win.
pub(super) fn declared<'d>(
    document: &'d Document,
    endpoint: &Endpoint<'d>,
) -> Result<IndexMap<(&'d str, String), &'d Node>, String> {
    let mut declared = IndexMap::new();
    let list = |of: &'d Node| document.resolve(of.get("parameters"));
    let lists = [list(endpoint.item)?, list(endpoint.operation)?];
    if lists.iter().any(|list| list.members().next().is_some()) {
        return Err("its `parameters` are not a list".to_owned());
    }
    for parameter in lists.into_iter().flat_map(Node::items) {
        let parameter = document.resolve(parameter)?;
        let place = parameter.get("in").as_str().ok_or("a parameter has no `in`")?.trim();
        let place = PLACES.into_iter().find(|known| known.eq_ignore_ascii_case(place)).unwrap_or(place);
        let name = parameter.get("name").to_text().or_else(|| (place == "body").then(String::new));
        declared.insert((place, name.ok_or("a parameter has no `name`")?), parameter);
    }
    Ok(declared)
}

/// The parameters that a caller gives, each with its declaration.
pub(super) fn for_caller<'d>(
    version: Version,
    declared: &IndexMap<(&'d str, String), &'d Node>,
    path: &PathTemplate,
    reserved: &ReservedNames,
) -> Result<Vec<(Parameter, &'d Node)>, String> {
    // The path says which of its variables there are, whatever is declared.
    let mut found: IndexMap<_, _> = path.variables().map(|name| ((Place::Path, name), &Node::Null)).collect();
    for ((word, name), node) in declared.iter().filter(|((word, _), _)| !matches!(*word, "body" | "formData"))
    {
        let place = Place::named(word).ok_or_else(|| format!("the parameter `{name}` is in `{word}`"))?;
        if reserved.has(place, name) || (place == Place::Path && !found.contains_key(&(place, name.as_str())))
        {
            continue;
        }
        if matches!(place, Place::Header | Place::Cookie) && HeaderName::try_from(name).is_err() {
            return Err(format!("`{name}` cannot be the name of a {word}"));
        }
        found.insert((place, name), node);
    }
    let parameters = found.into_iter().map(|((place, name), node)| {
        let is_json = node.get("content").members().any(|(media, _)| media.contains("json"));
        let parameter = Parameter {
            argument: name.to_owned(),
            name: name.to_owned(),
            place,
            serialization: match version {
                Version::Swagger2 => Serialization::of_swagger(node),
                _ if is_json => Serialization::JSON,
                _ => Serialization::of(node, place),
            },
            allows_reserved: node.get("allowReserved").is_true(),
            is_required: place == Place::Path || node.get("required").is_true(),
        };
        (parameter, node)
    });
    Ok(parameters.collect())
}

/// Of parameters with one name the first keeps it, and the others get their place added: `id_query`.
pub(super) fn name_arguments(parameters: &mut [(Parameter, &Node)], has_body: bool) {
    let mut taken: HashSet<String> = has_body.then(|| super::BODY.to_owned()).into_iter().collect();
    let clashing: Vec<_> = parameters.iter_mut().filter(|(it, _)| !taken.insert(it.name.clone())).collect();
    for (parameter, _) in clashing {
        while !taken.insert(parameter.argument.clone()) {
            parameter.argument = format!("{}_{}", parameter.argument, parameter.place.as_str());
        }
    }
}

/// The schema of a parameter's value. In Swagger 2.0 the parameter has its keywords itself.
pub(super) fn schema_of(parameter: &Node) -> &Node {
    let of_content = parameter.get("content").members().next().map(|(_, media)| media.get("schema"));
    of_content.or(Some(parameter.get("schema"))).filter(|schema| !schema.is_null()).unwrap_or(parameter)
}
