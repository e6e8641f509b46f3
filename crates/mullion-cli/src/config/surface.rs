//! The keys that decide how tools are shown. `[surface]` has them, and so has each app.

use std::borrow::Cow;
use std::num::NonZeroUsize;

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use mullion::surface::{Form, Names, Options, PartLimits, Split};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, Deserializer};

use super::table::TableReader;
use crate::output::listed;
use crate::source::{KeyPath, Problem};

/// How tools are shown. Each key but `budget` can be set on an app too.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SurfaceConfig {
    /// Tokens that a caller's tool list may take. Apps are shown in cheaper forms to fit.
    pub budget: Option<NonZeroUsize>,
    #[serde(skip)]
    #[schemars(!skip, flatten)]
    pub keys: SurfaceKeys,
}

impl SurfaceConfig {
    pub(super) fn read(mut table: TableReader<'_>) -> Result<Self, Problem> {
        let surface = Self { keys: table.take()?, ..table.take()? };
        table.finish()?;
        Ok(surface)
    }
}

// The keys that `[surface]`, an app and the command line all have.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema, Args)]
#[serde(default)]
pub(crate) struct SurfaceKeys {
    /// How actions are laid out as tools. The default is "authored".
    #[arg(long, value_parser = Keyword::<Form>::parser(), ignore_case = true)]
    pub form: Option<Keyword<Form>>,
    /// Whether a group's table of actions is written in TOON.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub toon: Option<bool>,
    /// "safety" makes a reading and a writing tool of each group. It is the default for a client's list.
    #[arg(long, value_parser = Keyword::<Split>::parser(), ignore_case = true)]
    pub split: Option<Keyword<Split>>,
    /// Joins a namespace and an action in a flat name. The default is "_".
    #[arg(long, value_parser = name_part, allow_hyphen_values = true)]
    pub separator: Option<String>,
    /// The field of a grouped tool that selects the action. The default is "action".
    #[arg(long, value_parser = name_part, value_name = "FIELD")]
    pub discriminator: Option<String>,
    /// "exact" keeps the dots in names.
    #[arg(long, value_parser = Keyword::<Names>::parser(), ignore_case = true)]
    pub names: Option<Keyword<Names>>,
    /// Longer names are shortened. The default is 64.
    #[arg(long, value_name = "CHARACTERS")]
    pub max_name_length: Option<NonZeroUsize>,
    /// Whether a large group is divided into parts that known clients take whole.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    pub parts: Option<bool>,
    /// Divides a group whose description has more characters than this.
    #[arg(long, value_name = "CHARACTERS")]
    pub max_description_length: Option<NonZeroUsize>,
    /// Divides a group whose schema has more bytes than this.
    #[arg(long, value_name = "BYTES")]
    pub max_schema_bytes: Option<NonZeroUsize>,
}

/// A separator or discriminator.
fn name_part(text: &str) -> Result<String, &'static str> {
    let is_valid = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    is_valid.then(|| text.to_owned()).ok_or("expected letters, digits, `_`, `-` or `.`")
}

impl SurfaceKeys {
    /// What is wrong with these keys of the table at `at`.
    pub fn problems(&self, at: &KeyPath) -> Vec<Problem> {
        [("separator", &self.separator), ("discriminator", &self.discriminator)]
            .into_iter()
            .filter_map(|(key, value)| {
                Some(Problem::at_value(&at.join(key), name_part(value.as_ref()?).err()?))
            })
            .collect()
    }

    /// `options` with these keys in place of its own.
    pub fn over(&self, mut options: Options) -> Options {
        options.form = self.form.map_or(options.form, |form| form.0);
        options.toon = self.toon.unwrap_or(options.toon);
        options.split = self.split.map_or(options.split, |split| split.0);
        options.names = self.names.map_or(options.names, |names| names.0);
        options.separator = self.separator.clone().unwrap_or(options.separator);
        options.discriminator = self.discriminator.clone().unwrap_or(options.discriminator);
        options.max_name_length = self.max_name_length.map_or(options.max_name_length, NonZeroUsize::get);

        let has_limit = self.max_description_length.is_some() || self.max_schema_bytes.is_some();
        let inherited = options.parts.unwrap_or_default();
        options.parts = self.parts.unwrap_or(has_limit || options.parts.is_some()).then(|| {
            PartLimits::new(
                self.max_description_length.map_or(inherited.description, NonZeroUsize::get),
                self.max_schema_bytes.map_or(inherited.schema, NonZeroUsize::get),
            )
        });
        options
    }
}

/// A type whose values are written as words.
pub(crate) trait Keywords: Copy + Send + Sync + 'static {
    const ALL: &'static [Self];
    const WORD: fn(Self) -> &'static str;
}

impl Keywords for Form {
    const ALL: &'static [Self] = Self::ALL;
    const WORD: fn(Self) -> &'static str = Self::as_str;
}

impl Keywords for Split {
    const ALL: &'static [Self] = Self::ALL;
    const WORD: fn(Self) -> &'static str = Self::as_str;
}

impl Keywords for Names {
    const ALL: &'static [Self] = Self::ALL;
    const WORD: fn(Self) -> &'static str = Self::as_str;
}

/// One of the words of `T`, in any letter case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Keyword<T>(pub T);

impl<T: Keywords> Keyword<T> {
    fn words() -> impl Iterator<Item = &'static str> {
        T::ALL.iter().copied().map(T::WORD)
    }

    fn parse(given: String) -> Result<Self, String> {
        let found = T::ALL.iter().copied().find(|value| T::WORD(*value).eq_ignore_ascii_case(&given));
        found.map(Self).ok_or_else(|| {
            let words = listed(Self::words().map(|word| format!("`{word}`")));
            format!("unknown variant `{given}`, expected one of {words}")
        })
    }

    fn parser() -> impl TypedValueParser<Value = Self> {
        PossibleValuesParser::new(Self::words()).try_map(Self::parse)
    }
}

impl<'de, T: Keywords> Deserialize<'de> for Keyword<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(String::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl<T: Keywords> JsonSchema for Keyword<T> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<T>().into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": Self::words().collect::<Vec<_>>() })
    }
}
