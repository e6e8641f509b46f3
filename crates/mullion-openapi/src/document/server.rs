//! Where a document says that its API is.

use url::Url;

use super::{Document, Node, Version};

impl Document {
    /// Its first server, with the variables' defaults. It is relative if the document names no host.
    pub fn server(&self, fetched_from: Option<&Url>) -> String {
        let root = self.root();
        if self.version != Version::Swagger2 {
            let server = root.get("servers").items().first().unwrap_or(&Node::Null);
            let mut url = server.get("url").to_text().unwrap_or_else(|| "/".to_owned());
            for (name, variable) in server.get("variables").members() {
                let value = variable.get("default").to_text().unwrap_or_default();
                url = url.replacen(&format!("{{{name}}}"), &value, 1);
            }
            return url;
        }
        let path = format!("/{}", root.get("basePath").to_text().unwrap_or_default().trim_start_matches('/'));
        let Some(host) = root.get("host").to_text() else { return path };
        let schemes: Vec<_> = root.get("schemes").items().iter().filter_map(Node::as_str).collect();
        let is_offered = |scheme: &&str| schemes.is_empty() || schemes.contains(scheme);
        let scheme = fetched_from.map(Url::scheme).into_iter().chain(["https"]).find(is_offered);
        format!("{}://{}{path}", scheme.unwrap_or("http"), host.trim_end_matches('/'))
    }

    /// That server as a whole URL.
    pub fn server_url(&self, fetched_from: Option<&Url>) -> Option<Url> {
        let server = Some(self.server(fetched_from)).filter(|server| !server.contains('{'))?;
        let url = Url::options().base_url(fetched_from).parse(&server).ok()?;
        matches!(url.scheme(), "http" | "https").then_some(url)
    }
}
