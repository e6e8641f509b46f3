//! Why a value does not meet a schema, in words.

use std::cmp::Ordering;

use super::ROOT;
use super::check::Checker;
use super::keyword::{Keyword, Measure, SchemaId};
use crate::json::Json;
use crate::schema::OriginalPatterns;
use crate::schema::engine::{ALTERNATIVE_LEVELS, MAX_PROBLEMS, UNKNOWN_FIELD, field, member};

pub(super) fn problems(
    checker: &Checker<'_>,
    value: &Json,
    patterns: &OriginalPatterns,
    is_left_out: &dyn Fn(&str) -> bool,
) -> Vec<String> {
    let (path, problems) = (Vec::new(), Vec::new());
    let mut explainer =
        Explainer { checker, patterns, is_left_out, path, levels: ALTERNATIVE_LEVELS, problems };
    explainer.schema(ROOT, value);
    explainer.problems.truncate(MAX_PROBLEMS);
    explainer.problems
}

struct Explainer<'a> {
    checker: &'a Checker<'a>,
    patterns: &'a OriginalPatterns,
    is_left_out: &'a dyn Fn(&str) -> bool,
    path: Vec<String>,
    /// How much deeper it may go into alternatives.
    levels: u8,
    problems: Vec<String>,
}

impl Explainer<'_> {
    fn schema(&mut self, schema: SchemaId, value: &Json) {
        for keyword in self.checker.keywords(schema) {
            if self.problems.len() < MAX_PROBLEMS && !self.checker.holds(schema, keyword, value) {
                self.keyword(schema, keyword, value);
            }
        }
    }

    fn keyword(&mut self, schema: SchemaId, keyword: &Keyword, value: &Json) {
        let checker = self.checker;
        match (keyword, value) {
            (Keyword::Ref(target) | Keyword::DependentSchema(_, target), _) => self.schema(*target, value),
            (Keyword::AllOf(all), _) => all.iter().for_each(|id| self.schema(*id, value)),
            (Keyword::If { condition, then, otherwise }, _) => {
                let branch = if checker.is_valid(*condition, value) { then } else { otherwise };
                branch.iter().for_each(|id| self.schema(*id, value));
            }
            (Keyword::AnyOf(all) | Keyword::OneOf(all), _)
                if self.levels > 0 && !all.iter().any(|id| checker.is_valid(*id, value)) =>
            {
                self.alternatives(all, value);
            }
            (Keyword::Items { first, rest }, Json::Array(items)) => {
                for (index, (item, id)) in
                    items.iter().zip(first.iter().chain(rest.iter().cycle())).enumerate()
                {
                    self.inside(index.to_string(), *id, item);
                }
            }
            (Keyword::Properties(properties), Json::Object(members)) => {
                let pairs =
                    members.iter().flat_map(|it| properties.schemas_for(it.0).map(move |id| (it, id)));
                self.members(pairs, properties.additional);
            }
            (Keyword::UnevaluatedProperties(rest), _) => {
                self.members(checker.unevaluated(schema, value).map(|member| (member, *rest)), Some(*rest));
            }
            (Keyword::Required(names, _), _) => {
                let is_excused = |name: &str| self.path.is_empty() && (self.is_left_out)(name);
                let missing = names.iter().filter(|name| value.get(name).is_none() && !is_excused(name));
                let missing = missing
                    .take(MAX_PROBLEMS)
                    .map(|name| format!("{} is required", member(&self.path, name)));
                self.problems.extend(missing);
            }
            _ => self.problems.push(format!("{} {}", field(&self.path), predicate(keyword, self.patterns))),
        }
    }

    fn inside(&mut self, key: String, schema: SchemaId, value: &Json) {
        self.path.push(key);
        self.schema(schema, value);
        self.path.pop();
    }

    /// If the schema for the `rest` is `false`, the members that fall to it are unknown fields.
    fn members<'v>(
        &mut self,
        members: impl Iterator<Item = ((&'v String, &'v Json), SchemaId)>,
        rest: Option<SchemaId>,
    ) {
        let closed = rest.filter(|rest| matches!(self.checker.keywords(*rest), [Keyword::False]));
        let mut unknown = Vec::new();
        for ((name, value), schema) in members {
            if Some(schema) != closed {
                self.inside(name.clone(), schema, value);
            } else if unknown.len() < MAX_PROBLEMS {
                unknown.push(member(&self.path, name));
            }
        }
        self.problems
            .extend((!unknown.is_empty()).then(|| format!("{UNKNOWN_FIELD} {}", unknown.join(", "))));
    }

    fn alternatives(&mut self, all: &[SchemaId], value: &Json) {
        let first_problem = |id: &SchemaId| {
            let (path, levels) = (self.path.clone(), self.levels - 1);
            let mut arm = Explainer { path, levels, problems: Vec::new(), ..*self };
            arm.schema(*id, value);
            arm.problems.into_iter().next()
        };
        let reasons: Vec<_> = all.iter().filter_map(first_problem).take(MAX_PROBLEMS).collect();
        let field = field(&self.path);
        self.problems.push(format!("{field} fits none of its alternatives ({})", reasons.join(", or ")));
    }
}

/// What is said of a value that fails `keyword` as a whole.
fn predicate(keyword: &Keyword, patterns: &OriginalPatterns) -> String {
    match keyword {
        Keyword::Type(types) => {
            format!("is not of type{} \"{}\"", if types.len() > 1 { "s" } else { "" }, types.join("\", \""))
        }
        Keyword::OneOfValues(_, values) => format!("must be {values}"),
        Keyword::Bound { written, beyond, is_exclusive, .. } => {
            let (side, bound) =
                if *beyond == Ordering::Less { ("less", "minimum") } else { ("greater", "maximum") };
            format!(
                "is {side} than {}the {bound} of {written}",
                if *is_exclusive { "or equal to " } else { "" }
            )
        }
        Keyword::MultipleOf(divisor) => format!("is not a multiple of {divisor}"),
        Keyword::Size { of, bound, beyond } => {
            let (less, more, one, several) = match of {
                Measure::Characters => ("is shorter", "is longer", "character", "characters"),
                Measure::Items => ("has less", "has more", "item", "items"),
                Measure::Properties => ("has less", "has more", "property", "properties"),
            };
            let side = if *beyond == Ordering::Less { less } else { more };
            format!("{side} than {bound} {}", if *bound == 1 { one } else { several })
        }
        Keyword::Pattern(pattern) => {
            format!("does not match \"{}\"", patterns.get(&pattern.source).unwrap_or(&pattern.source))
        }
        Keyword::UniqueItems => "has non-unique elements".to_owned(),
        Keyword::Contains { .. } => {
            "has too few or too many items of the kind that it must contain".to_owned()
        }
        Keyword::PropertyNames(_) => "has a key that is not allowed".to_owned(),
        Keyword::AnyOf(_) => "fits none of its alternatives".to_owned(),
        Keyword::OneOf(_) => "must fit exactly one of its alternatives".to_owned(),
        _ => "is not allowed".to_owned(),
    }
}
