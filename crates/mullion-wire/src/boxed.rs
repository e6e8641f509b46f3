//! Boxes the futures on a call's path.

use std::pin::Pin;

/// `Box::pin(make())`, but made in its box. Otherwise kilobytes of state that is not yet in use would be copied there.
#[doc(hidden)]
pub fn boxed_in_place<F>(make: impl FnOnce() -> F) -> Pin<Box<F>> {
    Box::into_pin(Box::write(Box::new_uninit(), make()))
}
