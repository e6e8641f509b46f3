//! Choosing operations by tag and method.

use http::Method;
use mullion::provider::{Json, Offer};
use serde::Deserialize;
use serde_json::value::RawValue;

/// Which operations are served. The default serves them all. Tags are compared in any letter case.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Selection {
    /// If set, only the operations with one of these tags.
    pub enabled_tags: Option<Vec<String>>,
    /// None with one of these tags.
    pub disabled_tags: Vec<String>,
    /// If set, only the operations with one of these methods.
    pub methods: Option<Vec<Method>>,
}

/// What a tool's definition says of its operation.
#[derive(Deserialize)]
struct Defined {
    name: String,
    #[serde(rename = "_meta")]
    meta: Meta,
}

#[derive(Deserialize)]
struct Meta {
    #[serde(rename = "mullion/operation")]
    operation: MetaOperation,
}

#[derive(Deserialize)]
struct MetaOperation {
    method: String,
    tags: Vec<String>,
    /// Its `operationId`, if another operation has that as its name.
    id: Option<String>,
}

impl Selection {
    /// What an API with these tools offers, from their definitions alone, such as a [pin](mullion::Pin) has them.
    pub fn offer(&self, tools: Vec<Json>) -> Offer {
        let mut offer = Offer::default();
        for Defined { name, meta } in tools.iter().filter_map(|it| serde_json::from_str(it.get()).ok()) {
            if !self.includes_defined(&meta.operation) {
                withhold(&mut offer, &name);
            }
            offer.restricted_as.extend(meta.operation.id.map(|id| (name.clone(), id)));
            offer.tool_tags.insert(name, meta.operation.tags);
        }
        (offer.tools, offer.has_valid_schemas) = (tools, true);
        offer
    }

    /// Of a tool that is no operation nothing is known, so any choice leaves it out.
    pub(crate) fn leaves_out(&self, definition: &RawValue) -> bool {
        let is_included = |Defined { meta, .. }| self.includes_defined(&meta.operation);
        *self != Self::default() && !serde_json::from_str(definition.get()).is_ok_and(is_included)
    }

    fn includes_defined(&self, MetaOperation { method, tags, .. }: &MetaOperation) -> bool {
        method.parse().is_ok_and(|method| self.includes(&method, tags))
    }

    pub(crate) fn includes(&self, method: &Method, tags: &[String]) -> bool {
        let has_any = |chosen: &[String]| chosen.iter().any(|one| has(tags, one));
        self.enabled_tags.as_deref().is_none_or(has_any)
            && !has_any(&self.disabled_tags)
            && self.methods.as_ref().is_none_or(|methods| methods.contains(method))
    }

    /// Fails on a disabled tag that is not among `known`, since what it was meant to withhold would be served.
    /// Gives a warning for each such enabled one.
    pub(crate) fn check(&self, known: &[String]) -> Result<Vec<String>, String> {
        let unknown = |key: &str, tag: &String| {
            let near = || mullion::closest(tag, known.iter().map(String::as_str));
            (!has(known, tag)).then(|| {
                let help = near().map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
                format!("no operation has the tag `{tag}`, which is under `{key}`{help}")
            })
        };
        match self.disabled_tags.iter().find_map(|tag| unknown("disabled_tags", tag)) {
            Some(why) => Err(why),
            None => Ok(self
                .enabled_tags
                .iter()
                .flatten()
                .filter_map(|tag| unknown("enabled_tags", tag))
                .collect()),
        }
    }
}

/// The endpoint leaves the tool out, so that a pin does not take another selection for a changed document.
pub(crate) fn withhold(offer: &mut Offer, name: &str) {
    offer.selection.withheld.insert(name.to_owned());
}

fn has(tags: &[String], wanted: &str) -> bool {
    tags.iter().any(|tag| tag.eq_ignore_ascii_case(wanted))
}
