//! A document's security schemes.

use indexmap::IndexMap;

use super::{Document, Endpoint, Node, Version};

/// Where in a request a value goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Place {
    /// In the path.
    Path,
    /// In a header.
    Header,
    /// In a cookie.
    Cookie,
    /// In the query.
    Query,
}

impl Place {
    /// By the word that a document has under `in`.
    pub(crate) fn named(word: &str) -> Option<Self> {
        let all = [Self::Path, Self::Header, Self::Cookie, Self::Query];
        all.into_iter().find(|place| place.as_str().eq_ignore_ascii_case(word))
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Header => "header",
            Self::Cookie => "cookie",
            Self::Query => "query",
        }
    }
}

/// What one security scheme has a request carry.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Credential {
    /// Where it goes.
    pub place: Place,
    /// The name of its header, cookie or query parameter.
    pub name: String,
    /// What stands before the secret, such as `Bearer `.
    pub prefix: String,
    /// What the document says of it.
    pub description: Option<String>,
    /// Where a client gets the token with its own id and secret, if that is the scheme's only OAuth flow.
    pub token_url: Option<String>,
    /// The scopes of that flow.
    pub scopes: Vec<String>,
}

impl Credential {
    fn of(scheme: &Node) -> Option<Self> {
        let authorization = |word: &str| (Place::Header, "Authorization".to_owned(), format!("{word} "));
        let (place, name, prefix) = match scheme.get("type").as_str()?.to_ascii_lowercase().as_str() {
            "apikey" => {
                (Place::named(scheme.get("in").as_str()?)?, scheme.get("name").to_text()?, String::new())
            }
            "basic" => authorization("Basic"),
            "oauth2" | "openidconnect" => authorization("Bearer"),
            "http" => match scheme.get("scheme").as_str()? {
                word if word.eq_ignore_ascii_case("basic") => authorization("Basic"),
                word if word.eq_ignore_ascii_case("bearer") => authorization("Bearer"),
                word => authorization(word),
            },
            _ => return None,
        };
        let flows = scheme.get("flows");
        let flow = match scheme.get("flow").as_str() {
            Some("application") => scheme,
            _ if flows.members().count() == 1 => flows.get("clientCredentials"),
            _ => &Node::Null,
        };
        Some(Self {
            place,
            name,
            prefix,
            description: scheme.get("description").to_text(),
            token_url: flow.get("tokenUrl").to_text(),
            scopes: flow.get("scopes").members().map(|(scope, _)| scope.to_owned()).collect(),
        })
    }

    fn has_slot_of(&self, other: &Self) -> bool {
        self.place == other.place && self.name.eq_ignore_ascii_case(&other.name)
    }

    /// Less is better: a token before a password, and a header before a URL, which servers log.
    fn rank(&self) -> (Place, bool) {
        (self.place, self.prefix == "Basic ")
    }
}

impl Document {
    /// Each security scheme that a header, a cookie or the query carries, by its name.
    pub fn security_schemes(&self) -> IndexMap<&str, Credential> {
        let schemes = match self.version {
            Version::Swagger2 => self.member(self.root(), "securityDefinitions"),
            _ => self.member(self.member(self.root(), "components"), "securitySchemes"),
        };
        let known = |(name, scheme)| Some((name, Credential::of(self.resolve(scheme).ok()?)?));
        schemes.members().filter_map(known).collect()
    }

    /// Few credentials that between them let every operation be called, as far as one request can carry them.
    pub fn needed_credentials(&self, endpoints: &[Endpoint<'_>]) -> Vec<Credential> {
        let schemes = self.security_schemes();
        let (mut chosen, mut is_any_required) = (Vec::<&Credential>::new(), false);
        for Endpoint { operation, .. } in endpoints {
            let declaring = if operation.has("security") { operation } else { self.root() };
            let alternatives = declaring.get("security").items().iter().filter_map(|all| {
                let all = all.members().map(|(name, _)| schemes.get(name)).collect::<Option<Vec<_>>>();
                all.filter(|all| !all.is_empty())
            });
            let is_new = |one: &&Credential| !chosen.iter().any(|known| known.has_slot_of(one));
            let missing = alternatives.map(|all| all.into_iter().filter(is_new).collect::<Vec<_>>());
            if let Some(best) = missing.min_by_key(|all| (all.len(), all.iter().map(|one| one.rank()).max()))
            {
                is_any_required = true;
                chosen.extend(best);
            }
        }
        // Many documents declare a scheme, and forget to require it.
        if !is_any_required {
            chosen.extend(schemes.values().min_by_key(|one| one.rank()));
        }
        chosen.into_iter().cloned().collect()
    }
}
