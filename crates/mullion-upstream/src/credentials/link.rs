//! Connect links: sealed URLs that say whose account is to be connected to which app.

use mullion::Caller;
use mullion::access::{Principal, Slug, Tenant};
use mullion_wire::Seal;
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use url::Url;

use super::clock::unix_time;

/// How long a link lasts, and a login may take.
pub(super) const LIFETIME_SECONDS: u64 = 15 * 60;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Link {
    pub app: Slug,
    tenant: Tenant,
    user: Principal,
    /// Whether the account that is connected may list the tools for everyone.
    pub may_list_tools: bool,
    expires: u64,
}

impl Link {
    pub fn new(app: &Slug, user: &Caller) -> Self {
        let (tenant, user) = (user.tenant_id().clone(), user.principal().clone());
        Self {
            app: app.clone(),
            tenant,
            user,
            may_list_tools: false,
            expires: unix_time() + LIFETIME_SECONDS,
        }
    }

    pub fn renewed(&self) -> Self {
        Self { expires: unix_time() + LIFETIME_SECONDS, ..self.clone() }
    }

    pub fn user(&self) -> Caller {
        Caller::new(self.user.clone()).in_tenant(self.tenant.clone())
    }
}

/// A sealed link opens only where it was meant to be carried.
#[derive(Clone, Copy)]
pub(super) enum Carrier<'a> {
    Url,
    /// The cookie of the login that has this state.
    Cookie(&'a str),
}

impl Carrier<'_> {
    fn binding(self) -> String {
        match self {
            Self::Url => "link".to_owned(),
            Self::Cookie(state) => format!("callback {state}"),
        }
    }
}

/// Makes and opens links, and knows where the pages under `/connect` are.
pub(super) struct Links {
    seal: Seal,
    pub public_url: Mutex<Option<Url>>,
    pub console_url: Mutex<Option<Url>>,
    pub issuer_of: Mutex<Box<IssuerOf>>,
}

type IssuerOf = dyn Fn(&str) -> Option<String> + Send;

impl Links {
    pub fn new(secret: &SecretString) -> Self {
        let seal = Seal::new("mullion connect links", Some(secret.expose_secret().as_bytes()));
        Self {
            seal,
            public_url: Mutex::default(),
            console_url: Mutex::default(),
            issuer_of: Mutex::new(Box::new(|_| None)),
        }
    }

    pub fn seal(&self, link: &Link, carrier: Carrier<'_>) -> Option<String> {
        self.seal.close(carrier.binding().as_bytes(), link)
    }

    pub fn open(&self, sealed: &str, carrier: Carrier<'_>) -> Option<Link> {
        self.seal.open(carrier.binding().as_bytes(), sealed).filter(|link: &Link| link.expires > unix_time())
    }

    pub fn url(&self, link: &Link) -> Option<Url> {
        self.public_page(&[&self.seal(link, Carrier::Url)?])
    }

    /// Each app has its own, so that one app's authorization server cannot be handed a code of another's.
    pub fn callback_url(&self, app: &Slug) -> Option<Url> {
        self.public_page(&[app.as_str(), "callback"])
    }

    pub fn client_metadata_url(&self, app: &Slug) -> Option<Url> {
        self.public_page(&[app.as_str(), "client.json"])
    }

    pub fn console_page(&self, name: &str) -> Option<Url> {
        let mut url = self.console_url.lock().clone()?;
        url.path_segments_mut().ok()?.pop_if_empty().push(name);
        Some(url)
    }

    fn public_page(&self, path: &[&str]) -> Option<Url> {
        let mut url = self.public_url.lock().clone()?;
        url.path_segments_mut().ok()?.pop_if_empty().push("connect").extend(path);
        Some(url)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_opens_only_in_time_in_its_carrier_and_under_its_secret() {
        let links = Links::new(&"one".into());
        let mut link = Link::new(&"app".parse().unwrap(), &Caller::default());
        let sealed = links.seal(&link, Carrier::Cookie("a")).unwrap();
        assert!(links.open(&sealed, Carrier::Cookie("a")).is_some());
        assert!(links.open(&sealed, Carrier::Cookie("b")).or(links.open(&sealed, Carrier::Url)).is_none());
        assert!(Links::new(&"two".into()).open(&sealed, Carrier::Cookie("a")).is_none());
        link.expires = unix_time();
        assert!(links.open(&links.seal(&link, Carrier::Url).unwrap(), Carrier::Url).is_none());
    }
}
