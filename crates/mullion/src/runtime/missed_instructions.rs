//! Which callers connected while an app was still starting, and so lack its instructions.

use std::collections::{HashMap, HashSet};

use mullion_access::Slug;
use parking_lot::RwLock;

use crate::caller::Caller;

/// Callers' identities, by app. It is empty unless an app started late.
#[derive(Default)]
pub(crate) struct MissedInstructions(RwLock<HashMap<Slug, HashSet<String>>>);

impl MissedInstructions {
    pub fn insert(&self, app: &Slug, caller: &Caller) {
        self.0.write().entry(app.clone()).or_default().insert(caller.identity().to_owned());
    }

    pub fn contains(&self, app: &Slug, caller: &Caller) -> bool {
        self.0.read().get(app).is_some_and(|callers| callers.contains(caller.identity()))
    }

    /// Gives whether the caller had missed them. Of several calls at once, only one is told so.
    pub fn remove(&self, app: &Slug, caller: &Caller) -> bool {
        self.contains(app, caller)
            && self.0.write().get_mut(app).is_some_and(|callers| callers.remove(caller.identity()))
    }
}
