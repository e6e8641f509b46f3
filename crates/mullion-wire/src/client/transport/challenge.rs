//! What a server says when it refuses a credential.

use http::header::WWW_AUTHENTICATE;
use http::{HeaderMap, StatusCode};

/// The `WWW-Authenticate` header of a 401 or 403, with the parameters of its `Bearer` challenge.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Challenge {
    /// 401 or 403.
    pub status: u16,
    /// The whole header. Several are joined by commas.
    pub header: String,
    /// Such as `invalid_token` or `insufficient_scope`.
    pub error: Option<String>,
    /// The server's own words.
    pub error_description: Option<String>,
    /// The scopes that the request needs, parted by spaces.
    pub scope: Option<String>,
    /// The URL of the server's protected resource metadata.
    pub resource_metadata: Option<String>,
}

impl Challenge {
    /// The challenge of a response, if it is a 401 or 403 and has one.
    pub fn of(status: StatusCode, headers: &HeaderMap) -> Option<Self> {
        if !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return None;
        }
        let values = headers.get_all(WWW_AUTHENTICATE).iter();
        let values: Vec<_> = values.map(|value| String::from_utf8_lossy(value.as_bytes())).collect();
        let header = Some(values.join(", ")).filter(|header| !header.is_empty())?;
        let parameters = bearer_parameters(&header);
        let get = |wanted: &str| {
            let found = parameters.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.clone())
        };
        Some(Self {
            status: status.as_u16(),
            error: get("error"),
            error_description: get("error_description"),
            scope: get("scope"),
            resource_metadata: get("resource_metadata"),
            header,
        })
    }

    /// Whether the credential is good, but lacks a scope.
    pub fn is_insufficient_scope(&self) -> bool {
        self.error.as_deref() == Some("insufficient_scope")
    }
}

/// More lenient than RFC 9110, since servers leave out commas, and the quotes around URLs.
fn bearer_parameters(mut rest: &str) -> Vec<(&str, String)> {
    let mut parameters = Vec::new();
    let mut in_bearer = false;
    loop {
        rest = rest.trim_start_matches([' ', '\t', ',', '=']);
        if rest.is_empty() {
            return parameters;
        }
        let (word, after) = rest.split_at(rest.find([' ', '\t', ',', '=']).unwrap_or(rest.len()));
        match after.trim_start().strip_prefix('=') {
            Some(after) => {
                let value;
                (value, rest) = split_value(after.trim_start());
                parameters.extend(in_bearer.then_some((word, value)));
            }
            None => (in_bearer, rest) = (word.eq_ignore_ascii_case("bearer"), after),
        }
    }
}

/// The value that `text` begins with, quoted or not, and what follows it.
fn split_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find([' ', '\t', ',']).unwrap_or(text.len()));
        return (value.to_owned(), rest);
    };
    let (mut value, mut characters) = (String::new(), quoted.chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => break,
            '\\' => value.extend(characters.next()),
            _ => value.push(character),
        }
    }
    (value, characters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_bearer_challenge_is_read_however_it_is_written() {
        for header in [
            r#"Bearer error="insufficient_scope", scope="a b", resource_metadata="https://x.example/m?a=1""#,
            r#"bearer Error = insufficient_scope scope="a b",resource_metadata=https://x.example/m?a=1"#,
            r#"Basic realm="a, Bearer scope=\"c\"", scope="c", Negotiate YQ==, Bearer error="insufficient_scope",
               scope="a\ b", resource_metadata="https://x.example/m?a=1", DPoP scope="d""#,
        ] {
            let headers =
                HeaderMap::from_iter([(WWW_AUTHENTICATE, header.replace('\n', "").parse().unwrap())]);
            let challenge = Challenge::of(StatusCode::FORBIDDEN, &headers).unwrap();
            assert!(challenge.is_insufficient_scope(), "{header}");
            assert_eq!(challenge.scope.as_deref(), Some("a b"));
            assert_eq!(challenge.resource_metadata.as_deref(), Some("https://x.example/m?a=1"));
            assert_eq!(Challenge::of(StatusCode::BAD_REQUEST, &headers), None);
        }
    }
}
