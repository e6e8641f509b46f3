//! A gateway with a vault, and a browser for it.

use std::ops::Deref;
use std::path::Path;

use http::request::Parts;
use mullion::access::Slug;
use mullion::store::{Actor, Store};
use mullion::{Endpoint, Settings};
use mullion_upstream::Upstream;
use mullion_upstream::credentials::{Error, Needs, Vault};
use reqwest::{RequestBuilder, Response};
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use crate::gateway::*;
use crate::mock::Era;

pub const SECRET: &str = "a-secret-of-thirty-two-characters";

pub fn slug() -> Slug {
    "app".parse().unwrap()
}

pub fn operator() -> Actor {
    Actor::new("operator", "test")
}

pub struct Replica {
    gateway: Gateway,
    pub vault: Vault,
    pub url: String,
}

impl Deref for Replica {
    type Target = Gateway;

    fn deref(&self) -> &Gateway {
        &self.gateway
    }
}

impl Replica {
    pub async fn new(folder: &Path, upstream: Upstream, needs: Needs) -> Self {
        Self::with_secrets(folder, upstream, needs, &[SECRET]).await
    }

    /// The first of `secrets` is the server's, and the others are old.
    pub async fn with_secrets(folder: &Path, upstream: Upstream, needs: Needs, secrets: &[&str]) -> Self {
        let store = Store::open(&format!("sqlite:{}", folder.join("store.db").display())).await.unwrap();
        let secrets: Vec<_> = secrets.iter().map(|&secret| secret.into()).collect();
        let vault = Vault::open(&store, secrets.first(), &secrets[1..]).await.unwrap();
        vault.reseal().await.unwrap();
        let settings = Settings::new().app(app("app", vault.attach(slug(), upstream, needs).unwrap()));
        let endpoint = Endpoint::builder(settings).store(store).start().await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        vault.set_public_url(url.parse().unwrap());
        // A user's key is its name, and so is the console's cookie. Only `roamer` may choose a tenant.
        let router: axum::Router = vault.router(async |request: Parts| {
            let shown = request.headers.get("authorization").or(request.headers.get("cookie"))?;
            let name = shown.to_str().unwrap().rsplit([' ', '=']).next()?;
            let chosen = request.headers.get("mullion-tenant").filter(|_| name == "roamer");
            Some(caller(&chosen.map_or(name.to_owned(), |it| format!("{name}@{}", it.to_str().unwrap()))))
        });
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { gateway: Gateway(endpoint), vault, url }
    }

    /// A user, once the app has tools.
    pub async fn served(&self, name: &str) -> User {
        let mut user = self.user(name, Era::Stateless).await;
        eventually("the tools", async || user.tools().await.pop()).await;
        user
    }

    pub async fn link(&self, name: &str) -> String {
        self.vault.connections(&caller(name)).await.unwrap().remove(0).link.unwrap().into()
    }

    pub async fn operators_link(&self, name: &str) -> String {
        self.vault.operators_connections(&caller(name)).await.unwrap().remove(0).link.unwrap().into()
    }

    pub async fn is_connected(&self, name: &str) -> bool {
        self.vault.connections(&caller(name)).await.unwrap()[0].connected
    }

    pub async fn set(&self, name: &str, value: &str) -> Result<(), Error> {
        self.vault.set_secret(&slug(), "token", &caller(name), &value.into(), &operator()).await
    }

    /// Runs `login`, with a browser that signs in as `account` and is then sent on as `tamper` has it.
    pub async fn try_login(
        &self,
        name: &str,
        account: Option<&str>,
        tamper: fn(String) -> String,
    ) -> Result<(), Error> {
        let (shown, page) = oneshot::channel();
        let (app, whose, by) = (slug(), caller(name), operator());
        let browse = async {
            let page: String = page.await.ok()?;
            let callback = sign_in(&page, account).await;
            assert_eq!(visit(get(&callback.replace("state=", "state=x"))).await.0, 400);
            Some(visit(get(&tamper(callback))).await.0)
        };
        let (outcome, status) = tokio::join!(
            self.vault.login(&app, &whose, &by, |url| drop(shown.send(url.to_string()))),
            browse
        );
        assert_eq!(outcome.is_ok(), status == Some(200));
        outcome
    }

    pub async fn login(&self, name: &str, account: &str) {
        self.try_login(name, Some(account), |callback| callback).await.unwrap();
    }
}

fn browser() -> reqwest::Client {
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap()
}

pub fn get(url: &str) -> RequestBuilder {
    browser().get(url)
}

pub fn submit(link: &str, fields: &[(&str, &str)]) -> RequestBuilder {
    browser().post(link).form(fields)
}

pub async fn visit(request: RequestBuilder) -> (u16, String) {
    let response = request.send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

fn header(response: &Response, name: &str) -> String {
    response
        .headers()
        .get(name)
        .unwrap_or_else(|| panic!("no {name} in {response:?}"))
        .to_str()
        .unwrap()
        .to_owned()
}

/// Where the authorization server sends the browser back to.
pub async fn sign_in(page: &str, account: Option<&str>) -> String {
    let account: Vec<_> = account.map(|account| ("account", account)).into_iter().collect();
    header(&get(page).query(&account).send().await.unwrap(), "location")
}

/// The authorization server's page that a link leads to, and the cookie that the browser gets.
pub async fn begin(link: &str, key: &str) -> (String, String) {
    let response = submit(link, &[("mullion:key", key)]).send().await.unwrap();
    (header(&response, "location"), header(&response, "set-cookie").split(';').next().unwrap().to_owned())
}

/// The same, with the way back in place of the page.
pub async fn follow(link: &str, key: &str, account: &str) -> (String, String) {
    let (page, cookie) = begin(link, key).await;
    (sign_in(&page, Some(account)).await, cookie)
}

pub fn link_in(advice: &str) -> &str {
    advice.split(' ').find(|word| word.starts_with("http")).unwrap_or_else(|| panic!("no link in: {advice}"))
}

/// The bytes of the database and its write-ahead log.
pub fn stored(folder: &Path) -> String {
    let files = ["store.db", "store.db-wal"].map(|name| std::fs::read(folder.join(name)).unwrap_or_default());
    String::from_utf8_lossy(&files.concat()).into_owned()
}
