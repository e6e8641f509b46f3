//! The parameters of a client's message, with their `_meta` opened in the same pass.
//!
//! A stateless request's `_meta` is most of its bytes, and to keep it raw first would parse it twice more.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::json::members::{Members, Text, USUAL_MEMBERS};
use crate::rpc::error::RpcError;
use crate::rpc::message::{Malformed, Message};

pub(crate) type ClientMessage<'a> = Message<'a, Params<'a>>;

#[derive(Debug, Default)]
pub(crate) struct Params<'a> {
    /// All but `_meta`.
    pub members: Members<'a>,
    pub meta: Members<'a>,
}

pub(crate) fn parse_message(bytes: &[u8], max_depth: usize) -> Result<ClientMessage<'_>, Malformed<'_>> {
    Message::parse_with_params(bytes, max_depth).map_err(|malformed| match Message::parse(bytes, max_depth) {
        Ok(_) => Malformed { error: RpcError::invalid_params("_meta must be an object"), ..malformed },
        Err(malformed) => malformed,
    })
}

impl<'de: 'a, 'a> Deserialize<'de> for Params<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Opening;

        impl<'de> Visitor<'de> for Opening {
            type Value = Params<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let (mut members, mut meta) = (Vec::with_capacity(USUAL_MEMBERS), None);
                while let Some(Text(name)) = map.next_key()? {
                    match &*name {
                        "_meta" => meta = map.next_value()?,
                        _ => members.push((name, map.next_value()?)),
                    }
                }
                Ok(Params { members: Members(members), meta: meta.unwrap_or_default() })
            }
        }

        deserializer.deserialize_map(Opening)
    }
}
