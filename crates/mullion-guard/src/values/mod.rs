//! The kinds of value that conditions are about, and how each is compared.

mod decimal;
mod folder;
mod host;
mod json;
mod pattern;

pub(crate) use decimal::Decimal;
pub use folder::Folder;
pub use host::HostPattern;
pub use json::canonical;
pub(crate) use json::{equals, folded, items, members, text};
pub use pattern::WholeMatch;

/// Gives a type that has `FromStr` and `Display` the same form in serde.
macro_rules! serde_as_text {
    ($name:ty) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use serde_as_text;

pub(crate) fn listed<T: ToString>(all: &[T], separator: &str) -> String {
    all.iter().map(T::to_string).collect::<Vec<_>>().join(separator)
}
