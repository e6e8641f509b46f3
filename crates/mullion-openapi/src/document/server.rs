//! Where a document says that its API is.

use url::Url;

use super::{Document, Node, Version};

const MAX_URL_BYTES: usize = 8192;

impl Document {
    /// Its first server, with the variables' defaults. It is relative if the document names no host.
    pub fn server(&self, fetched_from: Option<&Url>) -> String {
        let root = self.root();
        if self.version != Version::Swagger2 {
            let server = self.member(root, "servers").items().first().unwrap_or(&Node::Null);
            let url = server.get("url").to_text().unwrap_or_else(|| "/".to_owned());
            return fill(&url, server.get("variables")).unwrap_or(url);
        }
        let path = format!("/{}", root.get("basePath").to_text().unwrap_or_default().trim_start_matches('/'));
        let Some(host) = root.get("host").to_text() else { return path };
        let host = host.trim_end_matches('/');
        if host.contains("://") {
            return format!("{host}{path}");
        }
        let schemes: Vec<_> = root.get("schemes").items().iter().filter_map(Node::as_str).collect();
        let is_offered = |scheme: &&str| schemes.is_empty() || schemes.contains(scheme);
        let scheme = fetched_from.map(Url::scheme).into_iter().chain(["https"]).find(is_offered);
        format!("{}://{host}{path}", scheme.unwrap_or("http"))
    }

    /// That server as a whole URL.
    pub fn server_url(&self, fetched_from: Option<&Url>) -> Option<Url> {
        let server = Some(self.server(fetched_from)).filter(|server| !server.contains('{'))?;
        let url = Url::options().base_url(fetched_from).parse(&server).ok()?;
        matches!(url.scheme(), "http" | "https").then_some(url)
    }
}

/// `url` with each variable's default, or else its first choice. `None` if one has neither.
fn fill(url: &str, variables: &Node) -> Option<String> {
    let mut pieces = url.split('{');
    let mut filled = pieces.next()?.to_owned();
    for piece in pieces {
        let (name, after) = piece.split_once('}').filter(|_| filled.len() < MAX_URL_BYTES)?;
        let variable = variables.get(name);
        let value = if variable.has("default") {
            variable.get("default")
        } else {
            variable.get("enum").items().first()?
        };
        filled.extend([&value.to_text().unwrap_or_default(), after]);
    }
    Some(filled)
}
