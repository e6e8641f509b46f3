//! The clients that may ask for a grant: those that register (RFC 7591), and those whose id is a document's URL.

mod document;
mod rate_limit;
pub(crate) mod redirect_uri;

use jiff::Timestamp;
use mullion::Address;
use mullion::store::{Digest, Store};
use serde::{Deserialize, Serialize};
use url::Url;

use self::document::Documents;
pub(super) use self::document::is_document_url;
use self::rate_limit::RateLimit;
use super::error::OAuthError;
use super::secrets::random_hex;

pub(super) const AUTH_METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];
const MAX_NAME_CHARS: usize = 100;
const MAX_REDIRECT_URIS: usize = 16;
const MAX_REDIRECT_BYTES: usize = 4096;

/// What a client says of itself, as far as it is read.
#[derive(Deserialize)]
struct ClientMetadata {
    client_id: Option<String>,
    client_name: Option<String>,
    redirect_uris: Option<Vec<String>>,
    grant_types: Option<Vec<String>>,
    token_endpoint_auth_method: Option<String>,
    token_endpoint_auth_methods_supported: Option<Vec<String>>,
}

/// A client whose metadata has been checked. Its JSON is part of the store's format.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Client {
    pub name: String,
    redirect_uris: Vec<String>,
    secret: Option<Digest>,
}

#[derive(Serialize)]
pub(super) struct Registration {
    client_id: String,
    client_id_issued_at: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    client_secret: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    client_secret_expires_at: Option<i64>,
    client_name: String,
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: String,
    grant_types: [&'static str; 2],
    response_types: [&'static str; 1],
}

#[derive(Default)]
pub(super) struct Clients {
    registrations: RateLimit,
    pub documents: Documents,
}

impl Clients {
    pub async fn register(
        &self,
        store: &Store,
        body: &[u8],
        from: Address,
    ) -> Result<Registration, OAuthError> {
        let metadata: ClientMetadata = serde_json::from_slice(body)
            .map_err(|error| invalid_metadata(format!("the metadata cannot be read: {error}")))?;
        let method = metadata.token_endpoint_auth_method.clone().unwrap_or_else(|| "none".to_owned());
        if !AUTH_METHODS.contains(&method.as_str()) {
            return Err(invalid_metadata(format!(
                "the token_endpoint_auth_method must be one of {}",
                AUTH_METHODS.join(", ")
            )));
        }
        let mut client = Client::new(metadata)?;
        if !self.registrations.admits(from) {
            return Err(OAuthError::too_many("too many clients are registering: try again shortly"));
        }

        let (id, secret) = (random_hex::<16>()?, (method != "none").then(random_hex::<32>).transpose()?);
        client.secret = secret.as_ref().map(Digest::of);
        store.register_client(&id, &serde_json::to_string(&client).map_err(OAuthError::failed)?).await?;
        Ok(Registration {
            client_id: id,
            client_id_issued_at: Timestamp::now().as_second(),
            client_secret_expires_at: secret.is_some().then_some(0),
            client_secret: secret,
            client_name: client.name,
            redirect_uris: client.redirect_uris,
            token_endpoint_auth_method: method,
            grant_types: ["authorization_code", "refresh_token"],
            response_types: ["code"],
        })
    }
}

impl Client {
    pub async fn registered(store: &Store, id: &str) -> Result<Self, OAuthError> {
        let advice = "the client is not registered here: remove this server from it, and add it again";
        // No id has any other character, and PostgreSQL takes no NUL.
        let stored = match id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            true => store.registered_client(id).await?,
            false => None,
        };
        serde_json::from_str(&stored.ok_or_else(|| OAuthError::invalid_client(advice))?)
            .map_err(OAuthError::failed)
    }

    /// A client with a document has no secret, so its document is not needed.
    pub async fn authenticate(store: &Store, id: &str, secret: Option<&str>) -> Result<(), OAuthError> {
        if is_document_url(id) {
            return Ok(());
        }
        match Self::registered(store, id).await?.secret {
            Some(known) if Some(known) != secret.map(Digest::of) => {
                Err(OAuthError::invalid_client("the client_secret is missing or wrong"))
            }
            _ => Ok(()),
        }
    }

    fn new(metadata: ClientMetadata) -> Result<Self, OAuthError> {
        let invalid_uri = |why: String| OAuthError::new("invalid_redirect_uri", why);
        let redirect_uris = metadata.redirect_uris.unwrap_or_default();
        if !(1..=MAX_REDIRECT_URIS).contains(&redirect_uris.len())
            || redirect_uris.concat().len() > MAX_REDIRECT_BYTES
        {
            return Err(invalid_uri(format!(
                "a client has 1 to {MAX_REDIRECT_URIS} redirect_uris, of {MAX_REDIRECT_BYTES} bytes in all"
            )));
        }
        for uri in &redirect_uris {
            redirect_uri::parse(uri).map_err(|why| invalid_uri(format!("a redirect URI {why}")))?;
        }
        if metadata.grant_types.is_some_and(|types| !types.iter().any(|it| it == "authorization_code")) {
            return Err(invalid_metadata("the grant_types must include authorization_code".to_owned()));
        }
        let words = metadata
            .client_name
            .iter()
            .flat_map(|name| name.split(|it: char| it.is_whitespace() || it.is_control()));
        let name: String = words
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
            .chars()
            .take(MAX_NAME_CHARS)
            .collect();
        // Invisible characters could turn the words around the name on the consent page.
        let name =
            if name.is_empty() { "An unnamed client".to_owned() } else { mullion::wire::visible(&name) };
        Ok(Self { name, redirect_uris, secret: None })
    }

    /// The redirect URI of a request that names `asked`, as text and parsed.
    pub fn redirect(&self, asked: Option<&str>) -> Result<(String, Url), OAuthError> {
        let uri = match (asked, self.redirect_uris.as_slice()) {
            (None, [only]) => Some(only.as_str()),
            (asked, known) => {
                asked.filter(|asked| known.iter().any(|known| redirect_uri::matches(known, asked)))
            }
        };
        let parsed = uri.and_then(|uri| Some((uri.to_owned(), redirect_uri::parse(uri).ok()?)));
        parsed.ok_or_else(|| {
            OAuthError::invalid_request("the redirect_uri is not one that the client has registered")
        })
    }
}

fn invalid_metadata(why: String) -> OAuthError {
    OAuthError::new("invalid_client_metadata", why)
}
