//! Plain async functions as handlers, and the parameters that they can take.

use std::any::type_name;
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
use super::states::StateType;

/// An async function or closure of up to five [`Parameter`]s, in any order.
///
/// Each call gets a clone of a closure, so keep what is large, or changes, in an `Arc` or in a [`State`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a handler",
    note = "a handler is an `async fn` or an `async` closure, of at most five parameters"
)]
pub trait Handler<Signature>: Send + Sync + 'static {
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

// With one implementation, the compiler reports the bound that fails, and not only that this one does.
impl<F, P, Kinds> Handler<(P, Kinds)> for F
where
    F: AsyncFunction<P> + Clone + Send + Sync + 'static,
    F::Future: Send + 'static,
    P: Parameters<Kinds>,
{
    type Output = <F::Future as Future>::Output;

    fn call(
        &self,
        context: &Context,
    ) -> Result<impl Future<Output = Self::Output> + Send + 'static, ToolError> {
        Ok(self.clone().start(P::extract(context)?))
    }

    fn needs() -> Needs {
        P::needs()
    }
}

/// An async function whose parameters are the tuple `P`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an async function",
    label = "write `async fn`, or `async |…|`",
    note = "a handler is an `async fn` or an `async` closure, of at most five parameters"
)]
pub trait AsyncFunction<P> {
    type Future: Future;

    fn start(self, parameters: P) -> Self::Future;
}

/// A tuple of [`Parameter`]s.
pub trait Parameters<Kinds>: Sized {
    fn extract(context: &Context) -> Result<Self, ToolError>;

    fn needs() -> Needs;
}

/// What a handler can take: its typed input, or one of [`Context`], [`State`], [`Common`] and [`Arguments`].
///
/// It is not for implementing elsewhere: its methods are no part of the API.
#[diagnostic::on_unimplemented(
    message = "a handler cannot take `{Self}`",
    label = "not an input, nor a parameter that Mullion supplies",
    note = "an input is an owned struct with `#[derive(serde::Deserialize, schemars::JsonSchema)]`",
    note = "a shared value is given to `Registry::state`, and taken as `State<{Self}>`"
)]
pub trait Parameter<Kind>: Sized {
    #[doc(hidden)]
    fn extract(context: &Context) -> Result<Self, ToolError>;

    #[doc(hidden)]
    fn declare(_needs: &mut Needs) {}
}

/// What a handler can return, where a `T` is wanted. A `Result` of any of them, with the error `E`, is one too.
#[diagnostic::on_unimplemented(
    message = "a handler cannot return `{Self}`",
    label = "not something that can be sent to a client",
    note = "to return data, derive `Serialize` and `JsonSchema` for it, and wrap it: `Structured(value)`",
    note = "any handler can return a string; an action also `()`, `Content` or `Output`, a resource `Contents`, \
            and a prompt `Vec<Message>`"
)]
pub trait Respond<T, E = ToolError> {
    /// Makes the response.
    fn respond(self) -> Result<T, ToolError>;

    /// The schema of its structured content, if its type fixes one.
    fn schema() -> Option<Schema> {
        None
    }
}

impl<T, R: Respond<T>, E: Into<ToolError>> Respond<T, E> for Result<R, E> {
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
    pub(crate) states: Vec<StateType>,
}

pub(crate) type Run<T> = Arc<dyn Fn(Context) -> BoxFuture<'static, Result<T, ToolError>> + Send + Sync>;

pub(crate) fn erase<T, P, H, E>(handler: H) -> Run<T>
where
    H: Handler<P, Output: Respond<T, E>>,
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
        // A future that borrows from its closure cannot be asked to be `Send`, so a clone is called once.
        // `AsyncFn` refuses a closure that changes what it holds, since the change would be lost with the clone.
        impl<F, Fut: Future, $($parameter),*> AsyncFunction<($($parameter,)*)> for F
        where
            F: AsyncFn($($parameter),*) -> Fut::Output + FnOnce($($parameter),*) -> Fut,
        {
            type Future = Fut;

            #[allow(non_snake_case, reason = "each value is named as its type is")]
            fn start(self, ($($parameter,)*): ($($parameter,)*)) -> Fut {
                self($($parameter),*)
            }
        }

        impl<$($parameter: Parameter<$kind>, $kind),*> Parameters<($($kind,)*)> for ($($parameter,)*) {
            fn extract(_context: &Context) -> Result<Self, ToolError> {
                Ok(($($parameter::extract(_context)?,)*))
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

#[diagnostic::do_not_recommend]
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

/// The `T` or `Arc<T>` that was given to [`Registry::state`](crate::Registry::state).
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
        needs.states.push(StateType::of::<T>());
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
