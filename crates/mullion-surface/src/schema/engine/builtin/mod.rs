//! A small validator for the 2020-12 draft, as far as schemas made from Rust types use it.

mod check;
mod explain;
mod keyword;
mod number;
mod pattern;

use foldhash::HashMap;
use serde::de::Error as _;
use serde_json::value::RawValue;

use self::check::Checker;
use self::keyword::{Keyword, SchemaId};
use self::pattern::Pattern;
use crate::{
    json::{Json, MAX_DEPTH, raw::minify},
    limits::Limits,
    schema::{
        Draft, OriginalPatterns, normalize::normalize, refs::Resolver, upgrade::upgrade, walk, walk_mut,
    },
};

const ROOT: SchemaId = 0;

/// The keywords of each subschema that the root reaches.
#[derive(Debug)]
pub(crate) struct Compiled(Vec<Vec<Keyword>>);

impl Compiled {
    pub fn new(schema: &Json, draft: Draft, _: &Limits) -> Result<Self, String> {
        let (mut schema, mut is_upgraded) = (schema.clone(), draft != Draft::Draft4);
        walk_mut(&mut schema, &mut |object| is_upgraded &= upgrade(object, draft));
        let resolver = Resolver::new(&schema);
        if !is_upgraded || resolver.has_embedded_resources() {
            return Err(needs_feature("its draft, an inner `$id` or a dynamic reference"));
        }
        let (mut reached, mut compiled) = (vec![&schema], Vec::new());
        let mut ids = HashMap::from_iter([(std::ptr::from_ref(&schema), ROOT)]);
        while let Some(next) = reached.get(compiled.len()).copied() {
            compiled.push(keyword::read(next, &resolver, &mut |subschema| {
                *ids.entry(subschema).or_insert_with(|| {
                    reached.push(subschema);
                    reached.len() - 1
                })
            })?);
        }
        Ok(Self(compiled))
    }

    pub fn reads_pattern(pattern: &str, _: &Limits) -> bool {
        Pattern::new(pattern).is_some()
    }

    pub fn check_readable(value: &RawValue) -> serde_json::Result<()> {
        parse(value).map(drop)
    }

    pub fn is_valid(&self, value: &RawValue) -> serde_json::Result<bool> {
        Ok(Checker::new(&self.0).is_valid(ROOT, &parse(value)?))
    }

    /// The first problems in words, which name fields and never repeat a value. A top-level field that
    /// `is_left_out` is not missed.
    pub fn problems(
        &self,
        value: &RawValue,
        patterns: &OriginalPatterns,
        is_left_out: &dyn Fn(&str) -> bool,
    ) -> serde_json::Result<Vec<String>> {
        Ok(explain::problems(&Checker::new(&self.0), &parse(value)?, patterns, is_left_out))
    }
}

fn parse(value: &RawValue) -> serde_json::Result<Json> {
    if minify(value).1 > MAX_DEPTH {
        return Err(serde_json::Error::custom(format!("they nest more than {MAX_DEPTH} levels deep")));
    }
    Json::parse(value)
}

fn needs_feature(what: &str) -> String {
    format!("{what} needs the cargo feature `json-schema`")
}

/// Whether each keyword's value is known to have the type that draft 7 gives it.
pub(crate) fn ajv_reads_keywords(schema: &Json) -> bool {
    let (mut normalized, resolver) = (schema.clone(), Resolver::new(schema));
    walk_mut(&mut normalized, &mut |object| normalize(object, Draft::Draft7));
    let mut is_read = normalized == *schema;
    walk(schema, &mut |node| is_read &= keyword::read(node, &resolver, &mut |_| ROOT).is_ok());
    is_read
}

/// Nothing here reads JavaScript's patterns, so none is relied on.
pub(crate) fn ajv_reads_pattern(_: &str) -> bool {
    false
}
