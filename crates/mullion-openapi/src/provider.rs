//! A REST API, as the endpoint sees it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use futures_util::{StreamExt, stream};
use mullion::Caller;
use mullion::access::Tenant;
use mullion::provider::{
    BoxFuture, BoxStream, Health, Json, Method, Object, Offer, Peer, Permit, Provider, Reply, Request,
    RpcError,
};
use mullion_upstream::secrets::Masker;
use mullion_upstream::{HttpApi, Upstream};
use serde_json::value::RawValue;
use tokio::sync::Notify;
use url::Url;

use crate::document::{Document, Node};
use crate::follow::{Follower, Source, blocking};
use crate::request::HttpRequest;
use crate::response::tool_result;
use crate::selection::Selection;
use crate::tools::{Options, Tools};

/// A REST API, as a [`Provider`].
///
/// Nothing is read until it is started. It follows its document, and keeps the last good version after a bad one.
pub struct OpenApi {
    shared: Arc<Shared>,
    settings: Settings,
}

#[derive(Clone)]
struct Settings {
    source: Source,
    options: Options,
    uses_document_server: bool,
    refresh: Duration,
}

struct Shared {
    api: HttpApi,
    current: ArcSwapOption<Loaded>,
    /// Why the latest version of the document is not in use.
    rejection: ArcSwapOption<String>,
    fetch_requested: Arc<Notify>,
}

/// One version of the document.
struct Loaded {
    tools: Tools,
    /// Where requests go, in place of the upstream's URL.
    server: Option<Url>,
}

impl OpenApi {
    /// Stands for the URL of an API that has no credentials, and goes by its [document's server](Self::document_server).
    pub const NO_URL: &str = "http://openapi.invalid/";

    /// The API that `source` describes, below the URL of `upstream`.
    ///
    /// It takes that upstream's name, headers, templates, credentials, choice of tools and limits.
    pub fn new(source: Source, upstream: Upstream) -> Self {
        let api = HttpApi::new(upstream);
        let options = Options {
            by_name: api.selection().clone(),
            configured_names: api.configured_names(),
            ..Options::default()
        };
        Self {
            shared: Arc::new(Shared {
                api,
                current: ArcSwapOption::empty(),
                rejection: ArcSwapOption::empty(),
                fetch_requested: Arc::default(),
            }),
            settings: Settings {
                source,
                options,
                uses_document_server: false,
                refresh: Duration::from_secs(30),
            },
        }
    }

    /// Sends requests to the document's first server. With credentials, that must be on the upstream's origin.
    #[must_use]
    pub fn document_server(mut self, uses: bool) -> Self {
        self.settings.uses_document_server = uses;
        self
    }

    /// Serves only some operations.
    #[must_use]
    pub fn select(mut self, selection: Selection) -> Self {
        self.settings.options.selection = selection;
        self
    }

    /// Whether tools list an `outputSchema`. A client then refuses a reply that breaks it, as real APIs' do.
    #[must_use]
    pub fn output_schemas(mut self, lists: bool) -> Self {
        self.settings.options.lists_output_schemas = lists;
        self
    }

    /// How often a document at a URL is fetched. The default is 30 seconds.
    #[must_use]
    pub fn refresh_every(mut self, interval: Duration) -> Self {
        self.settings.refresh = interval;
        self
    }

    async fn call(
        &self,
        permit: &Permit,
        name: &str,
        arguments: Option<&RawValue>,
        peer: &Peer,
    ) -> Result<Object, String> {
        let loaded = self.shared.current.load_full();
        let tool = loaded.as_ref().and_then(|loaded| loaded.tools.get(name));
        // The endpoint decides by the last version that it has compiled, which may be the one before this.
        let tool = tool.filter(|tool| permit.definition().is_some_and(|allowed| tool.is_defined_by(allowed)));
        let (Some(loaded), Some(tool)) = (&loaded, tool) else {
            return Err("This operation has just changed. The call did not run.".to_owned());
        };
        let session = self.shared.api.session(permit).await?;
        let base = loaded.server.as_ref().unwrap_or(session.url());
        let HttpRequest { url, headers, body } =
            HttpRequest::new(&loaded.tools, &tool.operation, base, arguments)
                .map_err(|why| format!("Invalid arguments for {name}: {why}."))?;
        let reply = session.send(tool.operation.method.clone(), url.clone(), headers, body, peer).await?;
        let mut result = tool_result(tool, &url, &reply);
        session.masker().object(&mut result);
        Ok(result)
    }
}

impl Shared {
    /// Puts the next version of the document in use, and gives its offer.
    async fn load(&self, follower: &mut Follower, settings: &Settings) -> Result<Offer, String> {
        let document = follower.next(&self.api).await?;
        let server = settings.uses_document_server.then(|| document.server_url(settings.source.url()));
        let server =
            server.map(|it| it.ok_or("it names no server that can be reached, so set `url`")).transpose()?;
        let session = self.api.listing_session().await?;
        if let Some(origin) = server.as_ref().map(Url::origin)
            && self.api.has_credentials()
            && origin != session.url().origin()
        {
            let origin = origin.ascii_serialization();
            return Err(format!("its server is {origin}, which gets no credentials unless `url` names it"));
        }
        let (options, warning) = (settings.options.clone(), own_servers(&document));
        let (tools, mut offer) = blocking(move || Tools::new(&document, &options)).await??;
        offer.warnings.extend(warning);
        if settings.source.url().is_some() {
            // A server can write the key that fetched its document into it.
            mask(&mut offer, &session.masker());
        }
        self.api.set_server(server.as_ref().unwrap_or(session.url()));
        self.current.store(Some(Arc::new(Loaded { tools, server })));
        Ok(offer)
    }
}

fn mask(offer: &mut Offer, masker: &Masker) {
    offer.tools.iter_mut().for_each(|tool| masker.json(tool));
    let texts = offer.tag_descriptions.values_mut().chain(&mut offer.description).chain(&mut offer.warnings);
    texts.for_each(|text| masker.string(text));
}

fn own_servers(document: &Document) -> Option<String> {
    let endpoints = document.endpoints(&mut Vec::new()).ok()?;
    let first_url = |node: &Node| node.get("servers").items().first()?.get("url").to_text();
    let common = first_url(document.root());
    let first = endpoints.iter().find(|it| {
        first_url(it.operation).or_else(|| first_url(it.item)).is_some_and(|own| Some(own) != common)
    })?;
    Some(format!("{} {} has servers of its own, which are not used", first.method, first.path))
}

impl Provider for OpenApi {
    fn leaves_out(&self, definition: &RawValue) -> bool {
        self.settings.options.selection.leaves_out(definition)
    }

    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        let (shared, Settings { source, refresh, .. }) = (self.shared.clone(), &self.settings);
        let follower = Follower::new(source.clone(), *refresh, shared.fetch_requested.clone());
        let state = (shared.clone(), self.settings.clone(), follower, false);
        let offers = stream::unfold(state, async |(shared, settings, mut follower, mut has_offered)| {
            let item = match shared.load(&mut follower, &settings).await {
                Ok(offer) => {
                    shared.api.report_recovery();
                    shared.rejection.store(None);
                    has_offered = true;
                    Some(Ok(offer))
                }
                Err(why) => {
                    let why =
                        shared.api.report_failure(&format!("{} cannot be used: {why}", settings.source));
                    shared.rejection.store(Some(why.clone().into()));
                    // An earlier offer stands.
                    (!has_offered).then_some(Err(why))
                }
            };
            Some((stream::iter(item), (shared, settings, follower, has_offered)))
        });
        offers.flatten().take_until(async move { shared.api.monitor().await }).boxed()
    }

    fn serve(&self, permit: Permit, request: Request, peer: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        Box::pin(async move {
            let Method::CallTool { name, arguments } = &request.method else {
                return Err(RpcError::internal("A REST API has only tools."));
            };
            let result = self.call(&permit, name, arguments.as_deref(), &peer).await;
            Ok(result.map_or_else(|why| Reply::tool_error(&why), Reply::Complete))
        })
    }

    fn relist(&self) -> BoxFuture<'_, Result<Option<Offer>, String>> {
        Box::pin(async move {
            let Self { shared, settings } = self;
            let mut follower = Follower::new(settings.source.clone(), settings.refresh, Arc::default());
            let loaded = shared.load(&mut follower, settings).await;
            let failed =
                |why| shared.api.report_failure(&format!("{} cannot be used: {why}", settings.source));
            loaded.map(Some).map_err(failed)
        })
    }

    fn separation(&self) -> mullion::provider::Separation {
        self.shared.api.separation()
    }

    fn serves_every_tenant(&self) -> bool {
        self.shared.api.serves_every_tenant()
    }

    /// A new pin may be of a version that has not been fetched yet.
    fn refresh(&self) {
        self.shared.fetch_requested.notify_one();
    }

    fn release(&self, tenant: &Tenant) {
        self.shared.api.release(tenant);
    }

    fn is_down(&self, tenant: Option<&Tenant>) -> bool {
        self.shared.api.is_down(tenant)
    }

    fn mask(&self, caller: &Caller, json: &mut Json) {
        self.shared.api.masker_for(caller).json(json);
    }

    fn health(&self) -> Health {
        let mut health = self.shared.api.health();
        // One call that fails must not hide that the document is out of date.
        if let Some(why) = self.shared.rejection.load_full().filter(|_| !self.is_down(None)) {
            health.last_error = Some(Arc::unwrap_or_clone(why));
        }
        health
    }
}

impl fmt::Debug for OpenApi {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("OpenApi").field("source", &self.settings.source).finish_non_exhaustive()
    }
}
