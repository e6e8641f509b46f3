//! Routers: what the actions of one namespace share.

use std::panic::Location;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use schemars::{JsonSchema, Schema};

use super::action::Action;
use super::context::Context;
use super::error::ToolError;
use super::handler::Run;
use super::output::Output;
use super::schema;

/// Starts a router, whose actions all lie in `namespace`.
#[track_caller]
pub fn router(namespace: impl Into<String>) -> Router {
    Router {
        namespace: namespace.into(),
        place: Location::caller(),
        description: None,
        discriminator: None,
        toon: false,
        tags: Vec::new(),
        common: None,
        middleware: Vec::new(),
        actions: Vec::new(),
    }
}

type Middleware = Arc<dyn Fn(Context, Next) -> BoxFuture<'static, Result<Output, ToolError>> + Send + Sync>;

/// Actions under one namespace. Its settings reach all its actions, whether they were added before or after.
#[derive(Clone)]
#[must_use = "a router does nothing until a registry has it"]
pub struct Router {
    pub(crate) namespace: String,
    pub(crate) place: &'static Location<'static>,
    pub(crate) description: Option<String>,
    pub(crate) discriminator: Option<String>,
    pub(crate) toon: bool,
    pub(crate) tags: Vec<String>,
    pub(crate) common: Option<Schema>,
    middleware: Vec<Middleware>,
    pub(crate) actions: Vec<Action>,
}

impl Router {
    /// Describes the namespace. A grouped tool's text starts with this.
    pub fn describe(mut self, description: impl Into<String>) -> Self {
        self.description = Some(description.into());
        self
    }

    /// Names the field that chooses the action, for this namespace alone.
    pub fn discriminator(mut self, name: impl Into<String>) -> Self {
        self.discriminator = Some(name.into());
        self
    }

    /// Writes this namespace's action table in TOON.
    pub fn toon_description(mut self) -> Self {
        self.toon = true;
        self
    }

    /// Adds tags to each action.
    pub fn tags(mut self, tags: impl IntoIterator<Item: Into<String>>) -> Self {
        self.tags.extend(tags.into_iter().map(Into::into));
        self
    }

    /// Adds `T`'s fields to each action's input. A handler reads them with [`Common`](crate::Common).
    pub fn common<T: JsonSchema>(mut self) -> Self {
        self.common = Some(schema::input::<T>());
        self
    }

    /// Wraps each handler. The first middleware is the outermost; all run after validation.
    pub fn middleware<F, Fut>(mut self, middleware: F) -> Self
    where
        F: AsyncFn(Context, Next) -> Fut::Output
            + FnOnce(Context, Next) -> Fut
            + Clone
            + Send
            + Sync
            + 'static,
        Fut: Future<Output = Result<Output, ToolError>> + Send + 'static,
    {
        self.middleware.push(Arc::new(move |context, next| Box::pin(middleware.clone()(context, next))));
        self
    }

    /// Adds an action.
    #[expect(clippy::should_implement_trait, reason = "a builder step, not arithmetic")]
    pub fn add(mut self, action: Action) -> Self {
        self.actions.push(action);
        self
    }

    pub(crate) fn wrap(&self, run: Run<Output>) -> Run<Output> {
        self.middleware.iter().rev().cloned().fold(run, |inner, middleware| {
            Arc::new(move |context: Context| {
                middleware(context.clone(), Next { context, inner: inner.clone() })
            })
        })
    }
}

/// The rest of a call, as a middleware sees it.
pub struct Next {
    context: Context,
    inner: Run<Output>,
}

impl Next {
    /// Runs the inner middleware and the handler.
    pub async fn run(self) -> Result<Output, ToolError> {
        (self.inner)(self.context).await
    }
}
