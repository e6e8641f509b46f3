//! Fields that a schema does not declare. Most servers ignore them, so a misspelt `dryRun` would write the file.

use serde_json::value::RawValue;

use super::{
    validator::MAX_PROBLEM_CHARS,
    walk::{Visitor, walk},
};
use crate::{
    json::raw::Field,
    schema::{Kind, MAX_PROBLEMS, Outline, Position},
    text::{clip, letters},
};

/// Longer names are not compared with the declared ones.
const MAX_COMPARED_BYTES: usize = 64;
/// Nor are more names than this in one call.
const MAX_COMPARED_NAMES: usize = 1000;
/// How many other actions an error names.
const MAX_NAMED_ACTIONS: usize = 3;

/// Which undeclared fields are refused, where the schema does not say that it takes others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Undeclared {
    Allow,
    /// Every top-level one. Schemas often describe a nested object only in part, so a field in one is refused
    /// only if it looks like a misspelling.
    RefuseArguments,
    RefuseAll,
}

/// Where a field is.
#[derive(Clone, Copy)]
pub(crate) struct FieldPath<'a> {
    /// The top-level argument that it is in, unless it is one itself.
    pub inside: Option<&'a str>,
    pub name: &'a str,
}

/// Gives the caller's other actions in the group that have a field.
pub(crate) type OtherActions<'a> = &'a mut dyn FnMut(FieldPath<'_>) -> Vec<String>;

/// Refuses undeclared fields, with a problem for each. Another action's field is dropped if it is `null`, and the
/// result is then the arguments without it.
pub(crate) fn check_fields(
    outline: &Outline,
    arguments: &RawValue,
    undeclared: Undeclared,
    others: Option<&mut OtherActions<'_>>,
) -> Result<Option<Box<RawValue>>, Vec<String>> {
    let mut check = FieldCheck { undeclared, others, problems: Vec::new(), compared: 0 };
    let changed = walk(&outline.root(), arguments, &mut check);
    if check.problems.is_empty() { Ok(changed) } else { Err(check.problems) }
}

/// Whether no rule could object to any field.
pub(crate) fn declares_all(outline: &Outline, arguments: &RawValue) -> bool {
    struct AllDeclared(bool);

    impl Visitor for AllDeclared {
        fn object(&mut self, expected: &Position<'_>, fields: &mut Vec<Field<'_>>, path: &[String]) {
            self.0 &= (!path.is_empty() && is_free_form(expected))
                || fields.iter().all(|field| expected.declares(&field.name));
        }
    }

    let mut visitor = AllDeclared(true);
    walk(&outline.root(), arguments, &mut visitor);
    visitor.0
}

fn is_free_form(expected: &Position<'_>) -> bool {
    expected.takes_other_fields() || !expected.names_fields()
}

struct FieldCheck<'a, 'o> {
    undeclared: Undeclared,
    others: Option<&'a mut OtherActions<'o>>,
    problems: Vec<String>,
    compared: usize,
}

impl Visitor for FieldCheck<'_, '_> {
    fn object(&mut self, expected: &Position<'_>, fields: &mut Vec<Field<'_>>, path: &[String]) {
        let is_nested = !path.is_empty();
        if fields.iter().all(|field| expected.declares(&field.name)) || (is_nested && is_free_form(expected))
        {
            return;
        }
        let takes_others = expected.takes_other_fields();
        if takes_others && self.undeclared == Undeclared::RefuseArguments {
            return;
        }
        let given: foldhash::HashSet<_> = fields.iter().map(|field| field.name.clone()).collect();
        let absent: Vec<_> = expected.declared_names().filter(|name| !given.contains(*name)).collect();
        fields.retain(|Field { name, value, .. }| {
            if self.problems.len() == MAX_PROBLEMS || expected.declares(name) {
                return true;
            }
            let field = FieldPath { inside: path.first().map(String::as_str), name };
            let owners = self.others.as_mut().map(|others| others(field)).unwrap_or_default();
            if !owners.is_empty() && Kind::of(value) == Kind::Null {
                return false;
            }
            let is_refused = !owners.is_empty()
                || match self.undeclared {
                    Undeclared::Allow => false,
                    Undeclared::RefuseArguments if is_nested => self.is_misspelt(name, &absent),
                    Undeclared::RefuseArguments | Undeclared::RefuseAll => !takes_others,
                };
            if is_refused {
                self.problems.push(problem(path, name, &owners, &absent));
            }
            true
        });
    }
}

impl FieldCheck<'_, '_> {
    /// Whether `name` differs from an absent field only in case and separators, or by one letter.
    fn is_misspelt(&mut self, name: &str, absent: &[&str]) -> bool {
        const MIN_BYTES_FOR_A_TYPO: usize = 4;
        self.compared += 1;
        let most = usize::from(name.len() >= MIN_BYTES_FOR_A_TYPO);
        self.compared <= MAX_COMPARED_NAMES
            && nearest(name, absent).is_some_and(|(distance, _)| distance <= most)
    }
}

fn problem(path: &[String], name: &str, owners: &[String], absent: &[&str]) -> String {
    let full_name: Vec<&str> = path.iter().map(String::as_str).chain([name]).collect();
    let mut problem = format!("unknown field `{}`", clip(&full_name.join("."), MAX_PROBLEM_CHARS));
    if !owners.is_empty() {
        let more = if owners.len() > MAX_NAMED_ACTIONS { " and others" } else { "" };
        let named = owners.get(..MAX_NAMED_ACTIONS).unwrap_or(owners);
        problem += &format!(", which is only for {}{more}", named.join(", "));
    }
    if let Some(meant) = probably_meant(name, absent) {
        problem += &format!(" (did you mean `{meant}`?)");
    }
    problem
}

/// The field that is spelt much like `name`, or else that is a part of it or has it as a part.
fn probably_meant<'a>(name: &str, absent: &[&'a str]) -> Option<&'a str> {
    let (distance, nearest) = nearest(name, absent)?;
    if distance <= name.len() / 3 {
        return Some(nearest);
    }
    let given: String = letters(name).collect();
    absent.iter().copied().find(|candidate| {
        let candidate: String = letters(candidate).collect();
        candidate.len().min(given.len()) > 1
            && (candidate.starts_with(&given)
                || candidate.ends_with(&given)
                || given.starts_with(&candidate)
                || given.ends_with(&candidate))
    })
}

/// The nearest of `candidates` and its edit distance, ignoring case and separators.
fn nearest<'a>(name: &str, candidates: &[&'a str]) -> Option<(usize, &'a str)> {
    let comparable =
        |name: &str| (name.len() <= MAX_COMPARED_BYTES).then(|| letters(name).collect::<String>());
    let given = comparable(name)?;
    let distances =
        candidates.iter().filter_map(|&it| Some((strsim::osa_distance(&given, &comparable(it)?), it)));
    distances.min_by_key(|(distance, _)| *distance)
}
