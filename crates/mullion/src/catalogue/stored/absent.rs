//! The stored state of a build that has no store.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_access::{Membership, Rule, Slug};

use super::Stale;
use crate::backend::{Backend, StoreError};
use crate::catalogue::keys::KeyTable;
use crate::catalogue::record::StoredApp;
use crate::catalogue::users::Users;

pub(crate) struct StoredState {}

impl StoredState {
    pub async fn load(_: &Backend) -> Result<Self, StoreError> {
        Ok(Self {})
    }

    pub async fn record_first_seen(
        &mut self,
        _: BTreeMap<Slug, BTreeSet<String>>,
        _: &mut Stale,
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

    pub fn ended_grants(&self) -> impl Iterator<Item = String> {
        std::iter::empty()
    }

    pub fn add_users(&self, declared: Users) -> Users {
        declared
    }

    pub fn keys(&self, _: &Users) -> KeyTable {
        KeyTable::default()
    }
}
