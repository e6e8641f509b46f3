//! The store of a build that has none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_access::{Membership, Rule, Slug};
use mullion_wire::ServerOptions;

use super::Touched;
use crate::catalogue::{KeyRing, StoredApp};
use crate::flow::FlowKey;

pub(crate) type StoreError = std::convert::Infallible;

#[derive(Clone, Default)]
pub(crate) struct Backing {}

impl Backing {
    pub async fn with_secret(&self, options: ServerOptions) -> Result<ServerOptions, StoreError> {
        Ok(options)
    }

    pub async fn flow(&self, _: &FlowKey) -> Option<Result<Option<String>, StoreError>> {
        None
    }

    pub async fn swap_flow(&self, _: &FlowKey, _: Option<&str>, _: &str) -> Option<Result<bool, StoreError>> {
        None
    }
}

pub(crate) struct Stored {}

impl Stored {
    pub async fn load(_: &Backing) -> Result<Self, StoreError> {
        Ok(Self {})
    }

    pub async fn record_first_seen(
        &mut self,
        _: BTreeMap<Slug, BTreeSet<String>>,
        _: &mut Touched,
    ) -> Result<bool, StoreError> {
        Ok(false)
    }

    pub fn app(&self, _: &Slug) -> StoredApp {
        StoredApp::default()
    }

    pub fn revision(&self) -> i64 {
        0
    }

    pub fn memberships(&self) -> impl Iterator<Item = Membership> {
        std::iter::empty()
    }

    pub fn rules(&self) -> impl Iterator<Item = Arc<Rule>> {
        std::iter::empty()
    }

    pub fn keys(&self) -> KeyRing {
        KeyRing::default()
    }
}
