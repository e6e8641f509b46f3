//! Just enough of a browser: it keeps cookies, and follows no redirect.

use std::collections::BTreeMap;

use reqwest::header::{HeaderMap, SET_COOKIE};
use reqwest::{Method, RequestBuilder};

#[derive(Clone)]
pub struct Browser {
    pub origin: String,
    pub cookies: BTreeMap<String, String>,
    http: reqwest::Client,
}

pub struct Page {
    pub status: u16,
    pub headers: HeaderMap,
    pub html: String,
}

impl Browser {
    pub fn new(origin: &str) -> Self {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none());
        Self { origin: origin.to_owned(), cookies: BTreeMap::new(), http: http.build().unwrap() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let cookies: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let url = url::Url::parse(&self.origin).unwrap().join(path).unwrap();
        self.http.request(method, url).header("cookie", cookies.join("; "))
    }

    pub async fn send(&mut self, request: RequestBuilder) -> Page {
        let response = request.send().await.unwrap();
        for cookie in response.headers().get_all(SET_COOKIE) {
            assert!(cookie.len() <= 4096);
            let (name, value) = cookie.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.to_owned(), value.to_owned());
        }
        self.cookies.retain(|_, value| !value.is_empty());
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Page { status, headers, html: response.text().await.unwrap() }
    }

    pub async fn get(&mut self, path: &str) -> Page {
        self.send(self.request(Method::GET, path)).await
    }

    pub async fn post(&mut self, path: &str, fields: &[(&str, &str)]) -> Page {
        self.send(self.request(Method::POST, path).form(fields)).await
    }

    /// Sends a form with the hidden fields that `page` gives it.
    pub async fn submit_from(&mut self, page: &Page, path: &str, fields: &[(&str, &str)]) -> Page {
        let hidden = ["csrf", "once", "seen"].into_iter().filter_map(|name| Some((name, page.field(name)?)));
        self.post(path, &hidden.chain(fields.iter().copied()).collect::<Vec<_>>()).await
    }

    pub async fn submit(&mut self, path: &str, fields: &[(&str, &str)]) -> Page {
        let page = self.get(path).await;
        self.submit_from(&page, path, fields).await
    }

    /// The page that `answer` leads to, which is itself unless it is a redirect.
    pub async fn follow(&mut self, answer: Page) -> Page {
        if answer.status == 303 { self.get(answer.header("location")).await } else { answer }
    }

    /// Sends a page's form, and gives the page that a person then sees.
    pub async fn act(&mut self, path: &str, fields: &[(&str, &str)]) -> Page {
        let answer = self.submit(path, fields).await;
        self.follow(answer).await
    }

    pub async fn sign_in(&mut self, fields: &[(&str, &str)]) -> Page {
        self.submit("/console/sign-in", fields).await
    }

    pub async fn sign_out(&mut self) -> Page {
        let page = self.get("/console/client").await;
        self.submit_from(&page, "/console/sign-out", &[]).await
    }

    /// Another browser with the same cookies, at `origin`.
    pub fn copy_to(&self, origin: &str) -> Self {
        Self { origin: origin.to_owned(), ..self.clone() }
    }

    pub async fn is_signed_in(&mut self) -> bool {
        let page = self.get("/console/client").await;
        assert!(page.status == 200 || page.header("location").starts_with("/console/sign-in"));
        page.status == 200
    }
}

impl Page {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.html.split_once(&format!("name=\"{name}\" value=\""))?.1.split('"').next()
    }

    /// Where the first link with this text or label leads.
    #[track_caller]
    pub fn link(&self, name: &str) -> String {
        let mut links = self.html.split("<a ").skip(1).filter_map(|rest| rest.split("</a>").next());
        let link =
            links.find(|it| it.ends_with(&format!(">{name}")) || it.contains(&format!("label=\"{name}\"")));
        let link = link.unwrap_or_else(|| panic!("no link {name:?} in: {}", self.text()));
        link.split_once("href=\"").unwrap().1.split('"').next().unwrap().replace("&#38;", "&")
    }

    /// The words on the page, with one space between them.
    pub fn text(&self) -> String {
        let pieces = self.html.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
        let text = pieces.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
        let entities = [("&#34;", "\""), ("&#39;", "'"), ("&#60;", "<"), ("&#62;", ">"), ("&#38;", "&")];
        entities.iter().fold(text, |text, (entity, character)| text.replace(entity, character))
    }

    #[track_caller]
    pub fn is(&self, status: u16) -> &Self {
        assert_eq!(self.status, status, "{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(&self, words: &str) -> &Self {
        assert!(self.text().contains(words), "no {words:?} in: {}", self.text());
        self
    }

    #[track_caller]
    pub fn has(&self, markup: &str) -> &Self {
        assert!(self.html.contains(markup), "no {markup:?} in: {}", self.html);
        self
    }

    #[track_caller]
    pub fn lacks(&self, text: &str) -> &Self {
        assert!(!self.html.contains(text) && !self.text().contains(text), "{text:?} in: {}", self.text());
        self
    }
}
