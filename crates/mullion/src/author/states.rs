//! The values that a registry shares with its handlers.

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::sync::Arc;

type Value = Arc<dyn Any + Send + Sync>;

/// A value is found as a `T` and as an `Arc<T>`, whichever way it was given.
#[derive(Clone, Default)]
pub(crate) struct States {
    given: HashMap<TypeId, (Value, &'static str)>,
    /// Each of those once more, by the type of its `Arc`.
    shared: HashMap<TypeId, Value>,
}

/// The `T` of a handler's `State<T>`.
#[derive(Debug, Clone, Copy)]
pub(crate) struct StateType {
    pub name: &'static str,
    pub is_in: fn(&States) -> bool,
}

impl StateType {
    pub fn of<T: Send + Sync + 'static>() -> Self {
        Self { name: type_name::<T>(), is_in: |states| states.get::<T>().is_some() }
    }
}

impl States {
    pub fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        let value = Arc::new(value);
        self.shared.insert(TypeId::of::<Arc<T>>(), Arc::new(value.clone()));
        self.given.insert(TypeId::of::<T>(), (value, type_name::<T>()));
    }

    pub fn extend(&mut self, other: Self) {
        self.given.extend(other.given);
        self.shared.extend(other.shared);
    }

    pub fn get<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        let given = |id| self.given.get(&id).map(|(value, _)| value);
        match given(TypeId::of::<T>()).or_else(|| self.shared.get(&TypeId::of::<T>())) {
            Some(value) => value.clone().downcast().ok(),
            None => given(TypeId::of::<Arc<T>>())?.downcast_ref().cloned(),
        }
    }

    /// The types that were given, in order.
    pub fn names(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.given.values().map(|(_, name)| *name).collect();
        names.sort_unstable();
        names
    }
}
