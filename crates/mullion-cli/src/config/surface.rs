//! The keys that decide how tools are shown. `[surface]` has them, and so has each app.

use std::borrow::Cow;
use std::fmt::Display;
use std::num::NonZeroUsize;

use mullion::surface::{Form, Names, Options, PartLimits, Split};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, Deserializer};

/// Declares a table with the surface's keys after its own. Serde's `flatten` would lose each key's line.
macro_rules! with_surface_keys {
    ($(#[$meta:meta])* struct $name:ident { $($own:tt)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Default, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub(crate) struct $name {
            $($own)*
            /// How actions are laid out as tools. The default is "authored".
            pub form: Option<$crate::config::surface::Word<mullion::surface::Form>>,
            /// Whether a group's table of actions is written in TOON.
            pub toon: Option<bool>,
            /// "safety" makes a reading and a writing tool of each group.
            pub split: Option<$crate::config::surface::Word<mullion::surface::Split>>,
            /// Joins a namespace and an action in a flat name. The default is "_".
            pub separator: Option<String>,
            /// The field of a grouped tool that selects the action. The default is "action".
            pub discriminator: Option<String>,
            /// "exact" keeps the dots in names.
            pub names: Option<$crate::config::surface::Word<mullion::surface::Names>>,
            /// Longer names are shortened. The default is 64.
            pub max_name_length: Option<std::num::NonZeroUsize>,
            /// Whether a large group is divided into parts that known clients take whole.
            pub parts: Option<bool>,
            /// Divides a group whose description has more characters than this.
            pub max_description_length: Option<std::num::NonZeroUsize>,
            /// Divides a group whose schema has more bytes than this.
            pub max_schema_bytes: Option<std::num::NonZeroUsize>,
        }

        impl $name {
            pub fn surface_keys(&self) -> $crate::config::surface::Keys<'_> {
                $crate::config::surface::Keys {
                    form: self.form.map(|word| word.0),
                    toon: self.toon,
                    split: self.split.map(|word| word.0),
                    separator: self.separator.as_deref(),
                    discriminator: self.discriminator.as_deref(),
                    names: self.names.map(|word| word.0),
                    max_name_length: self.max_name_length,
                    parts: self.parts,
                    max_description_length: self.max_description_length,
                    max_schema_bytes: self.max_schema_bytes,
                }
            }
        }
    };
}
pub(super) use with_surface_keys;

with_surface_keys! {
    /// How tools are shown. Each key but `budget` can be set on an app too.
    struct SurfaceConfig {
        /// Tokens that a caller's tool list may take. Apps are shown in cheaper forms to fit.
        pub budget: Option<NonZeroUsize>,
    }
}

/// What one table, or the command line, sets.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Keys<'a> {
    pub form: Option<Form>,
    pub toon: Option<bool>,
    pub split: Option<Split>,
    pub separator: Option<&'a str>,
    pub discriminator: Option<&'a str>,
    pub names: Option<Names>,
    pub max_name_length: Option<NonZeroUsize>,
    pub parts: Option<bool>,
    pub max_description_length: Option<NonZeroUsize>,
    pub max_schema_bytes: Option<NonZeroUsize>,
}

impl Keys<'_> {
    /// `options` with these keys in place of its own.
    pub fn over(&self, mut options: Options) -> Options {
        options.form = self.form.unwrap_or(options.form);
        options.toon = self.toon.unwrap_or(options.toon);
        options.split = self.split.unwrap_or(options.split);
        options.names = self.names.unwrap_or(options.names);
        options.separator = self.separator.map_or(options.separator, str::to_owned);
        options.discriminator = self.discriminator.map_or(options.discriminator, str::to_owned);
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
pub(crate) trait Words: Copy + Display + 'static {
    const ALL: &'static [Self];
}

impl Words for Form {
    const ALL: &'static [Self] = Self::ALL;
}

impl Words for Split {
    const ALL: &'static [Self] = Self::ALL;
}

impl Words for Names {
    const ALL: &'static [Self] = Self::ALL;
}

/// One of the words of `T`, in any letter case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Word<T>(pub T);

impl<'de, T: Words> Deserialize<'de> for Word<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = String::deserialize(deserializer)?;
        T::ALL
            .iter()
            .copied()
            .find(|word| word.to_string().eq_ignore_ascii_case(&given))
            .map(Self)
            .ok_or_else(|| {
                let words = crate::output::listed(T::ALL.iter().map(|word| format!("`{word}`")));
                de::Error::custom(format!("unknown variant `{given}`, expected one of {words}"))
            })
    }
}

impl<T: Words> JsonSchema for Word<T> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<T>().into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": T::ALL.iter().map(T::to_string).collect::<Vec<_>>() })
    }
}
