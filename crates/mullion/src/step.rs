//! A host's own steps on the path of every request.

use futures_util::future::BoxFuture;
use mullion_wire::{Json, Object, to_json};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::provider::Permit;

/// A step that a host adds to the path of every call, resource read, prompt, completion and task request.
///
/// Steps see only what the access decision has allowed, and cannot change who asks or what for. They run in the
/// order in which they were [added](crate::Settings::step), and in the opposite order on the way back.
///
/// ```
/// use mullion::{Call, Rejection, Step};
///
/// struct NoGuests;
///
/// impl Step for NoGuests {
///     async fn before(&self, call: &mut Call<'_>) -> Result<(), Rejection> {
///         match call.permit().caller().user() {
///             "guest" => Err(Rejection::new("Guests cannot call tools today.")),
///             _ => Ok(()),
///         }
///     }
/// }
/// ```
pub trait Step: Send + Sync + 'static {
    /// Runs after validation and before guards and quotas, on each round of a call. It can refuse, or change the arguments.
    fn before(&self, _call: &mut Call<'_>) -> impl Future<Output = Result<(), Rejection>> + Send {
        async { Ok(()) }
    }

    /// Runs on the finished `result`, also when a task delivers it. It can change or withhold it.
    fn after(
        &self,
        _call: &Call<'_>,
        _result: &mut Object,
    ) -> impl Future<Output = Result<(), Rejection>> + Send {
        async { Ok(()) }
    }
}

/// A request, as a [`Step`] sees it.
#[derive(Debug)]
pub struct Call<'a> {
    pub(crate) permit: &'a Permit,
    pub(crate) method: &'static str,
    pub(crate) meta: &'a Object,
    pub(crate) arguments: Option<&'a RawValue>,
    pub(crate) replacement: Option<Json>,
}

impl Call<'_> {
    /// Who asks for what, and why that is allowed.
    pub fn permit(&self) -> &Permit {
        self.permit
    }

    /// The protocol's method, such as `tools/call` or `resources/read`.
    pub fn method(&self) -> &str {
        self.method
    }

    /// A member of the request's `_meta`.
    pub fn meta(&self, key: &str) -> Option<&RawValue> {
        self.meta.get(key)
    }

    /// A tool's or a prompt's arguments, as earlier steps have left them.
    pub fn arguments(&self) -> Option<&RawValue> {
        self.replacement.as_deref().or(self.arguments)
    }

    /// Replaces a tool's or a prompt's arguments. A tool's are then validated again.
    pub fn set_arguments(&mut self, arguments: &impl Serialize) {
        self.replacement = Some(to_json(arguments));
    }
}

/// Why a [`Step`] stops a request. The caller reads the message, and the audit log records it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Rejection(pub(crate) String);

impl Rejection {
    /// A rejection with this message.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

/// [`Step`] as a trait object.
pub(crate) trait DynStep: Send + Sync {
    fn before<'a>(&'a self, call: &'a mut Call<'_>) -> BoxFuture<'a, Result<(), Rejection>>;
    fn after<'a>(
        &'a self,
        call: &'a Call<'_>,
        result: &'a mut Object,
    ) -> BoxFuture<'a, Result<(), Rejection>>;
}

impl<S: Step> DynStep for S {
    fn before<'a>(&'a self, call: &'a mut Call<'_>) -> BoxFuture<'a, Result<(), Rejection>> {
        Box::pin(Step::before(self, call))
    }

    fn after<'a>(
        &'a self,
        call: &'a Call<'_>,
        result: &'a mut Object,
    ) -> BoxFuture<'a, Result<(), Rejection>> {
        Box::pin(Step::after(self, call, result))
    }
}
