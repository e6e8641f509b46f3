//! Values that are written as strings or numbers, and mean more. No error here quotes the value.

use std::borrow::Cow;
use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::str::FromStr;
use std::time::Duration;

use mullion::store::Location;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Deserialize, Deserializer, Visitor};
use url::Url;

/// Reads a type through its `FromStr`, from a string or a number, and describes it as one of `$types`.
macro_rules! from_text {
    ($name:ident, $expecting:literal, $types:tt) => {
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = TextVisitor { expecting: $expecting, takes_numbers: $types.len() > 1 };
                deserializer.deserialize_any(text)?.parse().map_err(de::Error::custom)
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn inline_schema() -> bool {
                true
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": $types })
            }
        }
    };
}

struct TextVisitor {
    expecting: &'static str,
    takes_numbers: bool,
}

impl TextVisitor {
    fn number<E: de::Error>(self, number: impl ToString) -> Result<String, E> {
        if self.takes_numbers {
            Ok(number.to_string())
        } else {
            Err(E::custom(format!("expected {}", self.expecting)))
        }
    }
}

impl Visitor<'_> for TextVisitor {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expecting)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<String, E> {
        self.number(number)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<String, E> {
        self.number(number)
    }

    fn visit_bool<E: de::Error>(self, switch: bool) -> Result<String, E> {
        self.number(switch)
    }
}

/// Text that is never printed.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Secret(String);
from_text!(Secret, "a string", ["string"]);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl From<&Secret> for secrecy::SecretString {
    fn from(secret: &Secret) -> Self {
        secret.expose().into()
    }
}

impl FromStr for Secret {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.to_owned()))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

/// An argument, variable or header, which may be written as a number or boolean too.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Scalar(pub Secret);
from_text!(Scalar, "a string", ["string", "number", "boolean"]);

impl FromStr for Scalar {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Sha256(pub [u8; 32]);
from_text!(Sha256, "a string", ["string"]);

impl Sha256 {
    pub fn of(text: &str) -> Self {
        Self(mullion::store::Digest::of(text).0)
    }
}

impl FromStr for Sha256 {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text.trim()).map(Self).map_err(|_| "expected 64 hexadecimal digits")
    }
}

/// A length of time: seconds, or text such as `500ms`, `2m` or `90d`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct TimeSpan(pub Duration);
from_text!(TimeSpan, "a length of time", ["string", "number"]);

impl FromStr for TimeSpan {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Longer than anyone means, and short enough to add to any instant.
        const CENTURY: Duration = Duration::from_secs(36_500 * 24 * 60 * 60);
        let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let with_unit = || {
            let span: jiff::Span = text.to_lowercase().parse().ok()?;
            span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
        };
        let span = seconds.or_else(with_unit).filter(|span| *span <= CENTURY);
        span.map(Self).ok_or(r#"expected seconds, or a length of time such as "500ms", "30s", "2m" or "90d""#)
    }
}

/// A size: bytes, or text such as `64MiB`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Size(pub usize);
from_text!(Size, "a size", ["string", "integer"]);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
        let unit: Option<usize> = match unit.trim().to_lowercase().as_str() {
            "" | "b" => Some(1),
            "kb" => Some(1_000),
            "mb" => Some(1_000_000),
            "gb" => Some(1_000_000_000),
            "kib" => Some(1 << 10),
            "mib" => Some(1 << 20),
            "gib" => Some(1 << 30),
            _ => None,
        };
        let bytes = unit.and_then(|unit| unit.checked_mul(number.parse().ok()?)).filter(|bytes| *bytes > 0);
        bytes.map(Self).ok_or(r#"expected a number of bytes above zero, or a size such as "64MiB""#)
    }
}

/// An address to listen on. A port alone, or `localhost`, means the loopback address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Listen(pub SocketAddr);
from_text!(Listen, "an address", ["string", "integer"]);

impl FromStr for Listen {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let port = text.strip_prefix("localhost:").unwrap_or(text).parse::<u16>();
        let address = port.map(|port| (Ipv4Addr::LOCALHOST, port).into()).or_else(|_| text.parse());
        address
            .map(Self)
            .map_err(|_| r#"expected an IP address and port, such as "127.0.0.1:7420" or "[::]:7420""#)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct HttpUrl(pub Url);
from_text!(HttpUrl, "a URL", ["string"]);

impl FromStr for HttpUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Self).ok_or("expected a URL that starts with http:// or https://")
    }
}

/// Any other part may hold a token.
impl fmt::Debug for HttpUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.origin().ascii_serialization())
    }
}

#[derive(Debug, Clone)]
pub(crate) struct StoreAddress(pub Location);
from_text!(StoreAddress, "a store's address", ["string"]);

impl Default for StoreAddress {
    fn default() -> Self {
        Self(Location::Sqlite("mullion.db".into()))
    }
}

/// As displayed, so without the password.
impl PartialEq for StoreAddress {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_string() == other.0.to_string()
    }
}

impl FromStr for StoreAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self).map_err(|_| r#"expected "sqlite:PATH" or "postgres://…""#)
    }
}
