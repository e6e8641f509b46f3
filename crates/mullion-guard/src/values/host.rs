//! URLs, and the hosts that they may be on.

use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

use crate::ConditionError;

/// A host, such as `example.com`, or all the hosts below one: `*.example.com`. With a port, only that port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPattern {
    host: Host,
    is_wildcard: bool,
    port: Option<u16>,
}

impl HostPattern {
    /// Whether `text` is an http or https URL on one of `patterns`, for every parser.
    pub(crate) fn any_matches(patterns: &[Self], text: &str) -> bool {
        let Ok(url) = Url::parse(text) else { return false };
        // Parsers disagree on where the host ends once a URL has any of these.
        let authority = text.split_once("://").and_then(|(scheme, rest)| {
            let authority = rest.split(['/', '?', '#']).next()?;
            scheme.eq_ignore_ascii_case(url.scheme()).then_some(authority)
        });
        let is_plain = authority
            .is_some_and(|it| !it.is_empty() && it.is_ascii() && !it.contains(['@', '\\', '%', ' ']))
            && !text.contains(char::is_control);
        is_plain
            && matches!(url.scheme(), "http" | "https")
            && patterns.iter().any(|pattern| pattern.matches(&url))
    }

    fn matches(&self, url: &Url) -> bool {
        let is_host = match (&self.host, url.host()) {
            (Host::Domain(own), Some(Host::Domain(given))) => {
                let below = given.strip_suffix('.').unwrap_or(given).strip_suffix(own.as_str());
                below.is_some_and(|below| {
                    if self.is_wildcard { below.len() > 1 && below.ends_with('.') } else { below.is_empty() }
                })
            }
            (own, given) => given.is_some_and(|given| given == *own),
        };
        is_host && self.port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }
}

impl FromStr for HostPattern {
    type Err = ConditionError;

    fn from_str(text: &str) -> Result<Self, ConditionError> {
        let invalid = || {
            ConditionError(format!(
                "{text:?} is no host: write one such as `example.com` or `*.example.com`, with no scheme or path"
            ))
        };
        let name = text.strip_prefix("*.").unwrap_or(text);
        let is_wildcard = name.len() != text.len();
        let (name, port) = match name.rsplit_once(':').filter(|_| !name.ends_with(']')) {
            Some((name, port)) => (name, Some(port.parse().map_err(|_| invalid())?)),
            None => (name, None),
        };
        let host = Host::parse(name.trim_end_matches('.')).map_err(|_| invalid())?;
        if name.contains('*') || is_wildcard && !matches!(host, Host::Domain(_)) {
            return Err(invalid());
        }
        Ok(Self { host, is_wildcard, port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", if self.is_wildcard { "*." } else { "" }, self.host)?;
        self.port.map_or(Ok(()), |port| write!(formatter, ":{port}"))
    }
}

super::serde_as_text!(HostPattern);
