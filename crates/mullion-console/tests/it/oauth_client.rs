//! An OAuth client of the authorization server, and the person who allows it.

use std::collections::HashMap;

use mullion::store::{AuditFilter, AuditRecord};
use mullion::{Caller, TokenError};
use mullion_oidc::{IssuerSettings, Issuers};
use reqwest::Method;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use crate::browser::{Browser, Page};
use crate::issuer::trusting;
use crate::server::Server;

pub const SECRET: &str = "a secret that all of the replicas share";
pub const CALLBACK: &str = "http://127.0.0.1:1/callback";
/// The pair of RFC 7636, appendix B.
pub const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";

pub fn signing_clients_in(settings: impl IntoIterator<Item = IssuerSettings>) -> Issuers {
    trusting(settings).with_authorization_server(Some(SECRET.as_bytes()))
}

#[derive(Clone)]
pub struct Client {
    pub origin: String,
    pub id: String,
}

#[derive(Clone, Debug)]
pub struct Tokens {
    pub access: String,
    pub refresh: String,
}

pub async fn register(origin: &str, metadata: Value) -> Page {
    let mut browser = Browser::new(origin);
    browser.send(browser.request(Method::POST, "/oauth/register").json(&metadata)).await
}

impl Client {
    pub async fn of(server: &Server) -> Self {
        let registered =
            register(&server.origin, json!({"client_name": "Editor", "redirect_uris": [CALLBACK]})).await;
        Self { origin: server.origin.clone(), id: registered.is(201).member("client_id") }
    }

    /// The path of its request. A change to "" leaves a parameter out.
    pub fn request(&self, changes: &[(&str, &str)]) -> String {
        let mut parameters = HashMap::from([
            ("response_type", "code"),
            ("client_id", &self.id),
            ("redirect_uri", CALLBACK),
            ("state", "a b&c"),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("resource", "http://localhost/mcp"),
        ]);
        parameters.extend(changes.iter().copied());
        format!(
            "/oauth/authorize?{}",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish()
        )
    }

    pub async fn consent_page(&self, browser: &mut Browser, key: &str) -> Page {
        let next = self.request(&[]);
        let form = browser.get(&next).await;
        browser.submit_from(&form, "/oauth/authorize", &[("key", key), ("next", &next)]).await
    }

    pub async fn leave_for(&self, browser: &mut Browser, issuer: &str) -> Page {
        let next = self.request(&[]);
        let form = browser.get(&next).await;
        browser.submit_from(&form, "/oauth/issuer", &[("url", issuer), ("next", &next)]).await
    }

    pub async fn consent_page_at(&self, browser: &mut Browser, issuer: &str) -> Page {
        let to_issuer = self.leave_for(browser, issuer).await;
        let back = Browser::new(issuer).get(to_issuer.is(303).header("location")).await;
        browser.get(back.header("location")).await
    }

    pub async fn code_for(&self, user: &str) -> String {
        let mut browser = Browser::new(&self.origin);
        let consent = self.consent_page(&mut browser, &format!("{user}-key")).await;
        answer(&mut browser, &consent, &[("answer", "allow")]).await.returned("code")
    }

    pub async fn tokens_for(&self, user: &str) -> Tokens {
        self.redeem(&self.code_for(user).await, &[]).await.tokens()
    }

    pub async fn tokens_at(&self, issuer: &str) -> Tokens {
        let mut browser = Browser::new(&self.origin);
        let consent = self.consent_page_at(&mut browser, issuer).await;
        let code = answer(&mut browser, &consent, &[("answer", "allow")]).await.returned("code");
        self.redeem(&code, &[]).await.tokens()
    }

    pub async fn redeem(&self, code: &str, changes: &[(&str, &str)]) -> Page {
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", VERIFIER),
            ("redirect_uri", CALLBACK),
        ];
        self.post("/oauth/token", &[&fields, changes].concat()).await
    }

    pub async fn refresh(&self, tokens: &Tokens) -> Page {
        self.post("/oauth/token", &[("grant_type", "refresh_token"), ("refresh_token", &tokens.refresh)])
            .await
    }

    /// Of two fields with one name, the later is sent.
    pub async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Page {
        let fields: HashMap<_, _> =
            [("client_id", self.id.as_str())].into_iter().chain(fields.iter().copied()).collect();
        Browser::new(&self.origin).post(path, &Vec::from_iter(fields)).await
    }
}

pub async fn answer(browser: &mut Browser, consent: &Page, fields: &[(&str, &str)]) -> Page {
    let ticket = [("ticket", consent.is(200).field("ticket").unwrap())];
    browser.submit_from(consent, "/oauth/consent", &[&ticket, fields].concat()).await
}

impl Page {
    #[track_caller]
    pub fn member(&self, name: &str) -> String {
        serde_json::from_str::<Value>(&self.html).unwrap()[name].as_str().expect(&self.html).to_owned()
    }

    #[track_caller]
    pub fn tokens(&self) -> Tokens {
        Tokens { access: self.member("access_token"), refresh: self.member("refresh_token") }
    }

    /// A parameter of the URL that the browser is sent back to.
    #[track_caller]
    pub fn returned(&self, name: &str) -> String {
        let url = Url::parse(self.is(303).header("location")).unwrap();
        url.query_pairs().find(|(key, _)| key == name).unwrap_or_else(|| panic!("{url}")).1.into_owned()
    }
}

impl Server {
    /// Waits for a record of `who` with this outcome or action.
    pub async fn recorded(&self, who: &str, what: &str) -> AuditRecord {
        let is_wanted = |it: &AuditRecord| {
            it.actor.who == who && (it.outcome.as_deref() == Some(what) || it.action == what)
        };
        for _ in 0..600 {
            let records = self.operator().audit(AuditFilter::default(), 100).await.unwrap();
            if let Some(record) = records.into_iter().find(is_wanted) {
                return record;
            }
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
        panic!("no {what} of {who:?}");
    }

    pub async fn holder_of(&self, tokens: &Tokens) -> Result<Caller, TokenError> {
        self.endpoint.sign_in(&tokens.access, None).await
    }
}
