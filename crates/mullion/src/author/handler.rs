//! Plain async functions as handlers, and the parameters that they can take.

use std::any::{TypeId, type_name};
use std::ops::Deref;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use mullion_wire::Json;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::context::Context;
use super::error::ToolError;
use super::schema;

/// An async function of up to five [`Parameter`]s, in any order.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a handler",
    note = "a handler is an async function; its input derives `Deserialize` and `JsonSchema`, and its other \
            parameters are `Context`, `State<T>`, `Common<T>` or `Arguments`"
)]
pub trait Handler<Parameters>: Send + Sync + 'static {
    /// What the function returns.
    type Output;

    #[doc(hidden)]
    fn call(
        &self,
        context: &Context,
    ) -> Result<impl Future<Output = Self::Output> + Send + 'static, ToolError>;

    #[doc(hidden)]
    fn needs() -> Needs;
}

/// What a handler can take: its typed input, or one of [`Context`], [`State`], [`Common`] and [`Arguments`].
///
/// It is not for implementing elsewhere: its methods are no part of the API.
pub trait Parameter<Kind>: Sized {
    #[doc(hidden)]
    fn extract(context: &Context) -> Result<Self, ToolError>;

    #[doc(hidden)]
    fn declare(_needs: &mut Needs) {}
}

/// What a handler can return, where a `T` is wanted. A `Result` of any of them is one too.
pub trait Respond<T> {
    /// Makes the response.
    fn respond(self) -> Result<T, ToolError>;

    /// The schema of its structured content, if its type fixes one.
    fn schema() -> Option<Schema> {
        None
    }
}

impl<T, R: Respond<T>, E: Into<ToolError>> Respond<T> for Result<R, E> {
    fn respond(self) -> Result<T, ToolError> {
        self.map_err(Into::into)?.respond()
    }

    fn schema() -> Option<Schema> {
        R::schema()
    }
}

/// What a handler's parameters ask for.
#[derive(Debug, Clone, Default)]
pub struct Needs {
    pub(crate) inputs: Vec<Schema>,
    pub(crate) takes_raw_arguments: bool,
    pub(crate) states: Vec<(TypeId, &'static str)>,
}

pub(crate) type Run<T> = Arc<dyn Fn(Context) -> BoxFuture<'static, Result<T, ToolError>> + Send + Sync>;

pub(crate) fn erase<T, P, H>(handler: H) -> Run<T>
where
    H: Handler<P, Output: Respond<T>>,
    P: 'static,
    T: 'static,
{
    Arc::new(move |context| {
        let started = handler.call(&context);
        Box::pin(async move { started?.await.respond() })
    })
}

macro_rules! handler {
    ($($parameter:ident $kind:ident),*) => {
        impl<F, Fut, $($parameter, $kind),*> Handler<($(($parameter, $kind),)*)> for F
        where
            F: Fn($($parameter),*) -> Fut + Send + Sync + 'static,
            Fut: Future + Send + 'static,
            $($parameter: Parameter<$kind> + 'static, $kind: 'static,)*
        {
            type Output = Fut::Output;

            fn call(&self, _context: &Context) -> Result<impl Future<Output = Fut::Output> + Send + 'static, ToolError> {
                Ok(self($($parameter::extract(_context)?),*))
            }

            fn needs() -> Needs {
                let mut _needs = Needs::default();
                $($parameter::declare(&mut _needs);)*
                _needs
            }
        }
    };
}

handler!();
handler!(A Ka);
handler!(A Ka, B Kb);
handler!(A Ka, B Kb, C Kc);
handler!(A Ka, B Kb, C Kc, D Kd);
handler!(A Ka, B Kb, C Kc, D Kd, E Ke);

/// Keeps the blanket implementation for inputs apart from the others.
pub enum Input {}

impl<T: DeserializeOwned + JsonSchema> Parameter<Input> for T {
    fn extract(context: &Context) -> Result<Self, ToolError> {
        read(context.own_arguments())
    }

    fn declare(needs: &mut Needs) {
        needs.inputs.push(schema::input::<T>());
    }
}

impl Parameter<()> for Context {
    fn extract(context: &Context) -> Result<Self, ToolError> {
        Ok(context.clone())
    }
}

/// The value of type `T` that was given to [`Registry::state`](crate::Registry::state).
#[derive(Debug)]
pub struct State<T>(pub Arc<T>);

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: Send + Sync + 'static> Parameter<()> for State<T> {
    fn extract(context: &Context) -> Result<Self, ToolError> {
        let missing = || format!("the registry has no state of type {}", type_name::<T>()).into();
        context.state().map(State).ok_or_else(missing)
    }

    fn declare(needs: &mut Needs) {
        needs.states.push((TypeId::of::<T>(), type_name::<T>()));
    }
}

/// The fields that [`Router::common`](crate::Router::common) gave to each of a router's actions.
#[derive(Debug)]
pub struct Common<T>(pub T);

impl<T: DeserializeOwned> Parameter<()> for Common<T> {
    fn extract(context: &Context) -> Result<Self, ToolError> {
        read(context.common_arguments()).map(Common)
    }
}

/// The arguments as they arrived, validated, with every digit and key in place.
#[derive(Debug)]
pub struct Arguments(pub Json);

impl Parameter<()> for Arguments {
    fn extract(context: &Context) -> Result<Self, ToolError> {
        Ok(Self(context.arguments().to_owned()))
    }

    fn declare(needs: &mut Needs) {
        needs.takes_raw_arguments = true;
    }
}

/// A type can be stricter than its schema, so valid arguments can still fail here.
fn read<T: DeserializeOwned>(arguments: &RawValue) -> Result<T, ToolError> {
    serde_json::from_str(arguments.get()).or_else(|_| {
        // Tracking the path costs an allocation a key, so only a failure pays for it.
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(arguments.get()))
            .map_err(|error| ToolError::new(format!("Invalid arguments: {error}")))
    })
}
