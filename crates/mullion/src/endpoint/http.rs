//! Serving over Streamable HTTP: who sent a request, and what its URL asks of the view.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::HeaderValue;
use http::header::{AUTHORIZATION, HOST};
use http::request::Parts;
use mullion_access::Tenant;
use mullion_surface::Filter;
use mullion_wire::{Authenticate, HttpOptions, HttpService, Refusal};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::Endpoint;
use super::client::Client;
use super::service::WireService;
use super::sign_in_attempt::SignInAttempt;
use crate::address::Address;
use crate::caller::Caller;
use crate::decision::{Requester, ViewOptions};
use crate::runtime::lease::LAPSED;
use crate::verifier::TokenError;

static TENANT_HEADER: http::HeaderName = http::HeaderName::from_static("mullion-tenant");
static TRACEPARENT: http::HeaderName = http::HeaderName::from_static("traceparent");

/// An endpoint over Streamable HTTP.
///
/// A request signs in with `Authorization: Bearer`, unless the host's own middleware has put a [`Caller`]
/// into its extensions.
#[must_use]
pub struct Http {
    endpoint: Endpoint,
    options: HttpOptions,
    fixed: Option<Caller>,
}

impl Endpoint {
    /// Prepares to serve over Streamable HTTP, under the loopback names.
    pub fn http(&self) -> Http {
        Http { endpoint: self.clone(), options: HttpOptions::default(), fixed: None }
    }
}

impl Client {
    /// Applies the host's [request filter](crate::Settings::filter_requests), for a page that lists or calls
    /// tools on behalf of `request`.
    pub fn for_request(self, request: &Parts) -> Self {
        match self.endpoint.runtime.snapshot.load_full().host.filter_hook.as_ref() {
            Some(hook) => {
                let filter = hook(&self.requester.caller, request);
                self.filter(filter)
            }
            None => self,
        }
    }
}

impl Http {
    /// Also accepts these `Host` headers: `name` on any port, `name:port`, or `*` for all.
    pub fn hosts(mut self, hosts: impl IntoIterator<Item: Into<String>>) -> Self {
        self.options.hosts.extend(hosts.into_iter().map(Into::into));
        self
    }

    /// Also accepts these `Origin` headers, such as `https://app.example.com`.
    pub fn origins(mut self, origins: impl IntoIterator<Item: Into<String>>) -> Self {
        self.options.origins.extend(origins.into_iter().map(Into::into));
        self
    }

    /// Has [`Self::serve`] speak TLS.
    #[doc(hidden)]
    pub fn tls(mut self, tls: Arc<dyn mullion_wire::Tls>) -> Self {
        self.options.tls = Some(tls);
        self
    }

    /// Asks for no credential, and takes every request as `caller`'s. Use it on loopback only.
    pub fn as_caller(mut self, caller: Caller) -> Self {
        self.fixed = Some(caller);
        self
    }

    /// A router that serves `/mcp`, to be merged or nested into the host's own.
    ///
    /// [`Endpoint::shutdown`] ends its notification streams, which a graceful shutdown would else wait for.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        Router::new().route_service("/mcp", self.service())
    }

    /// Serves `/mcp`, and `fallback` at every other path, until `shutdown` resolves and calls have drained.
    pub async fn serve(self, listener: TcpListener, fallback: Router, shutdown: impl Future<Output = ()>) {
        let stop = CancellationToken::new();
        tokio::join!(self.serving(listener, fallback, stop.clone()), shutdown.map(|()| stop.cancel()));
    }

    /// Boxed, so that the server is compiled once, here, rather than in each program that serves.
    #[inline(never)]
    fn serving(
        self,
        listener: TcpListener,
        fallback: Router,
        stop: CancellationToken,
    ) -> BoxFuture<'static, ()> {
        mullion_wire::serve(listener, self.service(), fallback, stop.cancelled_owned()).boxed()
    }

    fn service(self) -> HttpService<WireService> {
        self.endpoint
            .server(WireService { fixed: self.fixed, ..WireService::new(&self.endpoint.runtime) })
            .http(self.options)
    }
}

impl Authenticate for WireService {
    async fn authenticate(&self, request: &Parts, peer: Option<IpAddr>) -> Result<Requester, Refusal> {
        let attempt =
            SignInAttempt { runtime: &self.runtime, request, address: Address::with_peer(request, peer) };
        let caller = match self.fixed.as_ref().or_else(|| request.extensions.get()) {
            Some(caller) => caller.clone(),
            None => self.sign_in(&attempt).await?,
        };
        let caller = caller.with_address(attempt.address);
        let snapshot = self.runtime.snapshot.load();
        let mut view = request.uri.query().map(read_query).transpose()?;
        if let Some(hook) = &snapshot.host.filter_hook {
            view.get_or_insert_default().filters.push(hook(&caller, request));
        }
        let traceparent = request.headers.get(&TRACEPARENT).and_then(|value| value.to_str().ok());
        Ok(Requester { caller, view: view.map(Arc::new), traceparent: traceparent.map(Arc::from) })
    }

    fn advice(&self, requester: &Requester) -> Option<HeaderValue> {
        let description = error_description(requester.caller.warning()?);
        format!(r#"Bearer realm="mullion", error_description="{description}""#).try_into().ok()
    }

    fn note_refusal(&self, request: &Parts, peer: Option<IpAddr>, refusal: &Refusal) {
        let attempt =
            SignInAttempt { runtime: &self.runtime, request, address: Address::with_peer(request, peer) };
        attempt.refuse("other_origin", &refusal.to_string());
    }
}

impl WireService {
    async fn sign_in(&self, attempt: &SignInAttempt<'_>) -> Result<Caller, Refusal> {
        let request = attempt.request;
        if self.runtime.snapshot.load().is_open() {
            return Ok(Caller::default());
        }
        let mut credentials = request.headers.get_all(AUTHORIZATION).iter();
        let Some(credential) = credentials.next() else {
            // A browser's preflight never has one.
            if request.method != http::Method::OPTIONS {
                attempt.refuse("no_credential", "the request has no credential");
            }
            return Err(self.unauthorized(request, None));
        };
        let split = credential.to_str().ok().and_then(|credential| credential.split_once(' '));
        let bearer =
            split.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer") && credentials.next().is_none());
        let Some((_, token)) = bearer else {
            attempt.refuse("invalid_credential", "the Authorization header is not one bearer token");
            let advice = "send one Authorization header, with the scheme Bearer";
            return Err(self.unauthorized(request, Some(("invalid_request", advice))));
        };
        let tenant = request.headers.get(&TENANT_HEADER).map(|value| {
            let tenant = String::from_utf8_lossy(value.as_bytes()).parse::<Tenant>();
            tenant.map_err(|error| Refusal::BadRequest(format!("Mullion-Tenant: {error}")))
        });
        attempt.with(token.trim(), tenant.transpose()?.as_ref()).await.map_err(|error| match error {
            TokenError::Invalid(cause) => {
                tracing::debug!(cause, "refused a credential");
                self.unauthorized(request, Some(("invalid_token", &cause)))
            }
            TokenError::OtherTenant => Refusal::Forbidden(error.to_string()),
            TokenError::Unavailable(cause) if cause == LAPSED => Refusal::Unavailable(cause),
            TokenError::Unavailable(cause) => {
                crate::log::warning!(cause, "could not check a token");
                Refusal::Unavailable("The token cannot be checked just now. Try again shortly.".to_owned())
            }
        })
    }

    /// `error` is a code and its description.
    fn unauthorized(&self, request: &Parts, error: Option<(&str, &str)>) -> Refusal {
        let mut parameters = vec![("realm", "mullion".to_owned())];
        parameters.extend(error.map(|(code, _)| ("error", code.to_owned())));
        if let Some(verifier) = &self.runtime.snapshot.load().host.verifier {
            let host = request.headers.get(HOST).and_then(|host| host.to_str().ok());
            parameters.extend(verifier.challenge_at(host.unwrap_or_default()));
        }
        parameters.extend(error.map(|(_, text)| ("error_description", error_description(text))));
        let quoted = |(name, value): &(&str, String)| {
            format!("{name}=\"{}\"", value.replace('\\', r"\\").replace('"', "\\\""))
        };
        Refusal::Unauthorized {
            challenge: format!("Bearer {}", parameters.iter().map(quoted).collect::<Vec<_>>().join(", ")),
        }
    }
}

/// In the characters that RFC 6750 allows, and with no `=`, so that it cannot confuse a client's simple parser.
fn error_description(text: &str) -> String {
    text.replace(|character| !matches!(character, ' '..='~') || "\"\\=".contains(character), "?")
}

/// Other parameters are the host's own, and are left alone.
fn read_query(query: &str) -> Result<ViewOptions, Refusal> {
    let (mut view, mut filter) = (ViewOptions::default(), Filter::default());
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        let bad = |cause: &dyn std::fmt::Display| {
            Refusal::BadRequest(format!("The URL parameter `{name}`: {cause}"))
        };
        let tags = value.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(str::to_owned);
        match &*name.to_ascii_lowercase() {
            "form" => view.form = Some(value.parse().map_err(|error| bad(&error))?),
            "toon" => view.toon = Some(value.to_ascii_lowercase().parse().map_err(|error| bad(&error))?),
            "tags" => filter.tags.extend(tags),
            "any_tag" => filter.any_tag.extend(tags),
            "exclude" => filter.exclude.extend(tags),
            _ => {}
        }
    }
    view.filters.push(filter);
    Ok(view)
}
