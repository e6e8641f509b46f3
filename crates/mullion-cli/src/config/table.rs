//! Reads one TOML table into several structs.
//!
//! Serde's `flatten` does the same, but it loses each key's line and cannot refuse unknown keys.

use std::ops::Range;

use serde::de::{self, DeserializeOwned, Visitor};
use serde_path_to_error::Segment;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::output::listed;
use crate::source::{KeyPath, Problem};

/// The keys of a table that no struct has taken yet.
pub(super) struct TableReader<'i> {
    pub at: KeyPath,
    span: Range<usize>,
    rest: DeTable<'i>,
    /// Every key that the table may have, for suggestions.
    known: Vec<&'static str>,
}

impl<'i> TableReader<'i> {
    pub fn root(document: Spanned<DeTable<'i>>) -> Self {
        Self { at: KeyPath::ROOT, span: document.span(), rest: document.into_inner(), known: Vec::new() }
    }

    fn new(at: KeyPath, value: Spanned<DeValue<'i>>) -> Result<Self, Problem> {
        let span = value.span();
        match value.into_inner() {
            DeValue::Table(rest) => Ok(Self { at, span, rest, known: Vec::new() }),
            _ => Err(Problem::at_span(Some(span), "expected a table")),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.rest.contains_key(key)
    }

    /// Gives `key` this value, unless the table has it.
    pub fn set_default(&mut self, key: &'static str, value: &'static str) {
        if !self.has(key) {
            let value = Spanned::new(self.span.clone(), DeValue::String(value.into()));
            self.rest.insert(Spanned::new(self.span.clone(), key.into()), value);
        }
    }

    /// Takes the table under `key`. If there is none, it is empty.
    pub fn table(&mut self, key: &'static str) -> Result<Self, Problem> {
        self.known.push(key);
        let empty = || Spanned::new(self.span.clone(), DeValue::Table(DeTable::new()));
        Self::new(self.at.join(key), self.rest.remove(key).unwrap_or_else(empty))
    }

    /// Each value as a table, with its key.
    pub fn into_tables(self) -> Result<Vec<(String, Self)>, Problem> {
        let tables = self.rest.into_iter().map(|(key, value)| {
            let key = key.into_inner().into_owned();
            Self::new(self.at.join(&key), value).map(|table| (key, table))
        });
        tables.collect()
    }

    /// Takes the keys that the struct `T` has.
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T, Problem> {
        let keys = Spanned::new(self.span.clone(), self.split_off::<T>());
        serde_path_to_error::deserialize(toml::de::Deserializer::from(keys))
            .map_err(|error| self.problem(&error))
    }

    /// Takes the keys that the struct `T` has, and gives a problem for each: "`KEY` `why`".
    pub fn refuse<T: DeserializeOwned>(&mut self, why: &str) -> Vec<Problem> {
        let keys = self.split_off::<T>().into_iter();
        keys.map(|(key, _)| Problem::at_span(Some(key.span()), format!("`{}` {why}", key.get_ref())))
            .collect()
    }

    /// Fails if a key is left.
    pub fn finish(self) -> Result<(), Problem> {
        let Some(key) = self.rest.keys().next() else { return Ok(()) };
        let expected = listed(self.known.iter().map(|key| format!("`{key}`")));
        let problem = Problem::at_span(Some(key.span()), format!("unknown key `{}`", key.get_ref()));
        Err(problem.suggest(key.get_ref(), self.known, format!("expected one of {expected}")))
    }

    fn split_off<T: DeserializeOwned>(&mut self) -> DeTable<'i> {
        let names = field_names::<T>();
        self.known.extend(names);
        let all = std::mem::take(&mut self.rest).into_iter();
        let (taken, rest): (Vec<_>, Vec<_>) = all.partition(|(key, _)| names.contains(&&**key.get_ref()));
        self.rest = rest.into_iter().collect();
        taken.into_iter().collect()
    }

    fn problem(&self, error: &serde_path_to_error::Error<toml::de::Error>) -> Problem {
        let problem = Problem::from_serde(error.inner().span(), error.inner().message());
        // For a bad item, the parser gives the place of the whole list.
        if !matches!(error.path().iter().next_back(), Some(Segment::Seq { .. })) {
            return problem;
        }
        problem.moved_to(&error.path().iter().fold(self.at.clone(), |path, step| match step {
            Segment::Seq { index } => path.join(index),
            step => path.join(step),
        }))
    }
}

/// The keys that a struct with a derived `Deserialize` takes. It tells them to any deserializer.
fn field_names<T: DeserializeOwned>() -> &'static [&'static str] {
    struct FieldNames<'a>(&'a mut &'static [&'static str]);

    impl<'de> de::Deserializer<'de> for FieldNames<'_> {
        type Error = de::value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom("only the names of the fields are wanted"))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &'static str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = fields;
            self.deserialize_any(visitor)
        }

        serde::forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut names: &[&str] = &[];
    let _ = T::deserialize(FieldNames(&mut names));
    names
}
