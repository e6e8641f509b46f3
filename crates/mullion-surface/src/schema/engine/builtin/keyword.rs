//! Reading the keywords of one subschema.

use std::cmp::Ordering;

use foldhash::{HashMap, HashSet};

use super::needs_feature;
use super::number::{Number, comparable};
use super::pattern::Pattern;
use crate::json::Json;
use crate::schema::refs::Resolver;

const TYPES: [&str; 7] = ["array", "boolean", "integer", "null", "number", "object", "string"];

/// A subschema's position among the compiled ones.
pub(super) type SchemaId = usize;

/// One demand on a value. One that is for another type of value holds.
#[derive(Debug)]
pub(super) enum Keyword {
    False,
    Type(Vec<&'static str>),
    /// `enum` or `const`, and how a problem words it.
    OneOfValues(HashSet<String>, String),
    /// The side of the bound that is out of range, and whether the bound itself is.
    Bound {
        bound: Number,
        written: String,
        beyond: Ordering,
        is_exclusive: bool,
    },
    MultipleOf(i128),
    Size {
        of: Measure,
        bound: usize,
        beyond: Ordering,
    },
    Pattern(Pattern),
    Items {
        first: Vec<SchemaId>,
        rest: Option<SchemaId>,
    },
    Contains {
        schema: SchemaId,
        least: usize,
        most: usize,
    },
    UniqueItems,
    Properties(Properties),
    PropertyNames(SchemaId),
    UnevaluatedProperties(SchemaId),
    /// Names that must be there, always or if the other is.
    Required(Vec<String>, Option<String>),
    DependentSchema(String, SchemaId),
    Ref(SchemaId),
    AllOf(Vec<SchemaId>),
    AnyOf(Vec<SchemaId>),
    OneOf(Vec<SchemaId>),
    Not(SchemaId),
    If {
        condition: SchemaId,
        then: Option<SchemaId>,
        otherwise: Option<SchemaId>,
    },
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Measure {
    Characters,
    Items,
    Properties,
}

#[derive(Debug)]
pub(super) struct Properties {
    named: HashMap<String, SchemaId>,
    by_pattern: Vec<(Pattern, SchemaId)>,
    pub additional: Option<SchemaId>,
}

impl Properties {
    /// The schemas that a member's value must meet.
    pub fn schemas_for(&self, name: &str) -> impl Iterator<Item = SchemaId> {
        let by_pattern =
            self.by_pattern.iter().filter(|(pattern, _)| pattern.matches(name)).map(|(_, id)| *id);
        let mut declared = self.named.get(name).copied().into_iter().chain(by_pattern).peekable();
        let additional = self.additional.filter(|_| declared.peek().is_none());
        declared.chain(additional)
    }
}

/// The demands of `schema`. `id_of` gives each subschema its position.
pub(super) fn read<'a>(
    schema: &'a Json,
    resolver: &Resolver<'a>,
    id_of: &mut dyn FnMut(&'a Json) -> SchemaId,
) -> Result<Vec<Keyword>, String> {
    let Json::Object(object) = schema else {
        let accepts = schema.as_bool().ok_or("a subschema is neither an object nor a boolean")?;
        return Ok(if accepts { Vec::new() } else { vec![Keyword::False] });
    };
    let mut reader = Reader { schema, resolver, id_of, keywords: Vec::new() };
    for (name, value) in object {
        let is_fraction = || matches!(Number::of(value), Some(Number::Other(_)));
        if name == "unevaluatedItems" || (name == "multipleOf" && is_fraction()) {
            return Err(needs_feature(&format!("this `{name}`")));
        }
        reader.keyword(name, value).ok_or_else(|| format!("`{name}` cannot be {value}"))?;
    }
    reader.properties().ok_or("`properties`, `patternProperties` or `additionalProperties` is malformed")?;
    Ok(reader.keywords)
}

/// Its methods give `None` for a keyword that is malformed.
struct Reader<'r, 'a> {
    schema: &'a Json,
    resolver: &'r Resolver<'a>,
    id_of: &'r mut dyn FnMut(&'a Json) -> SchemaId,
    keywords: Vec<Keyword>,
}

impl<'a> Reader<'_, 'a> {
    fn keyword(&mut self, name: &str, value: &'a Json) -> Option<()> {
        let beyond =
            if name.to_ascii_lowercase().contains("min") { Ordering::Less } else { Ordering::Greater };
        let size = |of| Some(Keyword::Size { of, bound: count(value)?, beyond });
        let keyword = match name {
            "type" => Keyword::Type(types(value)?),
            "enum" => {
                Keyword::OneOfValues(list(value)?.iter().map(comparable).collect(), format!("one of {value}"))
            }
            "const" => Keyword::OneOfValues(HashSet::from_iter([comparable(value)]), value.to_string()),
            "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" => Keyword::Bound {
                bound: Number::of(value)?,
                written: value.to_string(),
                beyond,
                is_exclusive: name.starts_with("exclusive"),
            },
            "multipleOf" => Keyword::MultipleOf(whole(value).filter(|divisor| *divisor > 0)?),
            "minLength" | "maxLength" => size(Measure::Characters)?,
            "minItems" | "maxItems" => size(Measure::Items)?,
            "minProperties" | "maxProperties" => size(Measure::Properties)?,
            "pattern" => Keyword::Pattern(Pattern::new(value.as_str()?)?),
            "prefixItems" => Keyword::Items { first: self.subschemas(value)?, rest: self.sibling("items")? },
            "items" if self.schema.get("prefixItems").is_none() => {
                Keyword::Items { first: Vec::new(), rest: Some(self.subschema(value)?) }
            }
            "contains" => Keyword::Contains {
                schema: self.subschema(value)?,
                least: self.schema.get("minContains").map_or(Some(1), count)?,
                most: self.schema.get("maxContains").map_or(Some(usize::MAX), count)?,
            },
            "uniqueItems" if value.as_bool()? => Keyword::UniqueItems,
            "propertyNames" => Keyword::PropertyNames(self.subschema(value)?),
            "unevaluatedProperties" => Keyword::UnevaluatedProperties(self.subschema(value)?),
            "required" => Keyword::Required(names(value)?, None),
            "dependentRequired" | "dependentSchemas" => return self.dependencies(name, value),
            "$ref" => Keyword::Ref(self.subschema(self.resolver.resolve(value.as_str()?)?)?),
            "allOf" => Keyword::AllOf(self.subschemas(value)?),
            "anyOf" => Keyword::AnyOf(self.subschemas(value)?),
            "oneOf" => Keyword::OneOf(self.subschemas(value)?),
            "not" => Keyword::Not(self.subschema(value)?),
            "if" => Keyword::If {
                condition: self.subschema(value)?,
                then: self.sibling("then")?,
                otherwise: self.sibling("else")?,
            },
            _ => return Some(()),
        };
        self.keywords.push(keyword);
        Some(())
    }

    fn dependencies(&mut self, keyword: &str, all: &'a Json) -> Option<()> {
        for (name, demand) in all.as_object()? {
            let dependency = match keyword {
                "dependentRequired" => Keyword::Required(names(demand)?, Some(name.clone())),
                _ => Keyword::DependentSchema(name.clone(), self.subschema(demand)?),
            };
            self.keywords.push(dependency);
        }
        Some(())
    }

    /// These three keywords share out an object's members between them.
    fn properties(&mut self) -> Option<()> {
        let patterned = self.by_name("patternProperties")?.into_iter();
        let properties = Properties {
            by_pattern: patterned.map(|(key, id)| Some((Pattern::new(&key)?, id))).collect::<Option<_>>()?,
            named: self.by_name("properties")?.into_iter().collect(),
            additional: self.sibling("additionalProperties")?,
        };
        if !properties.named.is_empty()
            || !properties.by_pattern.is_empty()
            || properties.additional.is_some()
        {
            self.keywords.push(Keyword::Properties(properties));
        }
        Some(())
    }

    fn subschema(&mut self, value: &'a Json) -> Option<SchemaId> {
        matches!(value, Json::Object(_) | Json::Bool(_)).then(|| (self.id_of)(value))
    }

    fn subschemas(&mut self, value: &'a Json) -> Option<Vec<SchemaId>> {
        list(value).filter(|all| !all.is_empty())?.iter().map(|one| self.subschema(one)).collect()
    }

    fn sibling(&mut self, keyword: &str) -> Option<Option<SchemaId>> {
        self.schema.get(keyword).map_or(Some(None), |value| self.subschema(value).map(Some))
    }

    fn by_name(&mut self, keyword: &str) -> Option<Vec<(String, SchemaId)>> {
        let Some(all) = self.schema.get(keyword) else { return Some(Vec::new()) };
        all.as_object()?.iter().map(|(name, one)| Some((name.clone(), self.subschema(one)?))).collect()
    }
}

fn list(value: &Json) -> Option<&[Json]> {
    if let Json::Array(items) = value { Some(items) } else { None }
}

fn names(value: &Json) -> Option<Vec<String>> {
    list(value)?.iter().map(|name| name.as_str().map(str::to_owned)).collect()
}

fn whole(value: &Json) -> Option<i128> {
    if let Number::Whole(number) = Number::of(value)? { Some(number) } else { None }
}

fn count(value: &Json) -> Option<usize> {
    whole(value)?.try_into().ok()
}

fn types(value: &Json) -> Option<Vec<&'static str>> {
    let given = list(value).unwrap_or(std::slice::from_ref(value));
    let known: Vec<_> =
        TYPES.into_iter().filter(|name| given.iter().any(|it| it.as_str() == Some(name))).collect();
    (!known.is_empty() && known.len() == given.len()).then_some(known)
}
