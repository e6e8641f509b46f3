//! A page's URL: reading its query, and making links from it.

use std::convert::Infallible;
use std::fmt::{self, Display};
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::Redirect;
use url::form_urlencoded;

use crate::problem::Problem;

/// A path and its query. A blank parameter counts as absent, since forms send their empty fields.
#[derive(Clone)]
pub(crate) struct PageUrl {
    path: String,
    query: Vec<(String, String)>,
}

impl PageUrl {
    pub fn new(path: impl Display) -> Self {
        Self { path: path.to_string(), query: Vec::new() }
    }

    pub fn of(request: &Parts) -> Self {
        let pairs = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
        let query = pairs.map(|(name, value)| (name.into_owned(), value.trim().to_owned()));
        Self {
            path: request.uri.path().to_owned(),
            query: query.filter(|(_, value)| !value.is_empty()).collect(),
        }
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn get(&self, name: &str) -> &str {
        self.query.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, Problem> {
        let given = Some(self.get(name)).filter(|value| !value.is_empty());
        given.map(str::parse).transpose().map_err(|error| Problem::invalid(format!("{name}: {error}")))
    }

    /// A predicate: whether each word of the parameter is in one of the texts, in any letter case.
    pub fn search(&self, name: &str) -> impl Fn(&[&str]) -> bool + use<> {
        let words: Vec<_> = self.get(name).split_whitespace().map(str::to_lowercase).collect();
        move |texts| words.iter().all(|word| texts.iter().any(|text| contains_in_any_case(text, word)))
    }

    pub fn with(&self, name: &str, value: impl Display) -> Self {
        let (mut url, value) = (self.without(name), value.to_string());
        if !value.is_empty() {
            url.query.push((name.to_owned(), value));
        }
        url
    }

    pub fn without(&self, name: &str) -> Self {
        let mut url = self.clone();
        url.query.retain(|(key, _)| key != name);
        url
    }

    /// The same address with only these parameters, at another path.
    pub fn keeping(&self, path: &str, names: &[&str]) -> Self {
        let query = self.query.iter().filter(|(name, _)| names.contains(&name.as_str())).cloned().collect();
        Self { path: path.to_owned(), query }
    }

    pub fn redirect(&self) -> Redirect {
        Redirect::to(&self.to_string())
    }
}

/// `word` is in lower case. Plain text is not copied, since one search may pass over 100,000 names.
fn contains_in_any_case(text: &str, word: &str) -> bool {
    if text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return text.contains(word);
    }
    text.to_lowercase().contains(word)
}

impl Display for PageUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        write!(f, "{}{}{query}", self.path, if query.is_empty() { "" } else { "?" })
    }
}

impl<S: Sync> FromRequestParts<S> for PageUrl {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(request))
    }
}
