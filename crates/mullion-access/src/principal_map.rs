//! Finds what a subject's identities have in a map, at a cost that does not grow with the map.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::{Principal, Reach, Subject, Tenant};

/// Only ever used to skip work, so a collision costs a lookup and decides nothing.
pub(crate) fn fingerprint(principal: &Principal) -> u32 {
    FixedState::default().hash_one(principal) as u32
}

/// A binding or rule.
pub(crate) trait Held {
    /// Whom it is for, and where it counts.
    fn holder(&self) -> (&Principal, &Reach);
}

/// Most of a subject's identities are in no given map. One bit, found from a fingerprint that the subject
/// already holds, says so without hashing a name.
#[derive(Debug)]
pub(crate) struct PrincipalMap<T> {
    present: Box<[u64]>,
    entries: HashMap<Principal, ByReach<T>>,
}

/// Kept apart by tenant, since one group's name may be used in thousands.
#[derive(Debug)]
struct ByReach<T> {
    cluster: Vec<T>,
    tenants: BTreeMap<Tenant, Vec<T>>,
}

impl<T> Default for PrincipalMap<T> {
    fn default() -> Self {
        Self { present: Box::default(), entries: HashMap::default() }
    }
}

impl<T: Held> FromIterator<T> for PrincipalMap<T> {
    /// Each list keeps the order of `values`.
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut entries = HashMap::default();
        for value in values {
            let (who, reach) = value.holder();
            let empty = || ByReach { cluster: Vec::new(), tenants: BTreeMap::new() };
            let entry = entries.entry(who.clone()).or_insert_with(empty);
            match reach {
                Reach::Cluster => entry.cluster.push(value),
                Reach::Tenant(tenant) => entry.tenants.entry(tenant.clone()).or_default().push(value),
            }
        }
        let mut present = vec![0; entries.len().next_power_of_two()].into_boxed_slice();
        for who in entries.keys() {
            let (word, bit) = position(fingerprint(who), present.len());
            if let Some(word) = present.get_mut(word) {
                *word |= bit;
            }
        }
        Self { present, entries }
    }
}

impl<T> PrincipalMap<T> {
    /// The lists that count for the subject in its tenant, nearest identity first.
    pub fn lists<'a>(&'a self, subject: &Subject) -> impl Iterator<Item = &'a [T]> {
        let identities = if self.entries.is_empty() { &[] } else { &*subject.identities };
        identities
            .iter()
            .filter(|identity| {
                let (word, bit) = position(identity.fingerprint, self.present.len());
                self.present.get(word).is_some_and(|word| word & bit != 0)
            })
            .filter_map(|identity| self.entries.get(&identity.principal))
            .flat_map(|entry| {
                [&*entry.cluster, entry.tenants.get(subject.tenant()).map_or(&[], Vec::as_slice)]
            })
            .filter(|list| !list.is_empty())
    }

    pub fn principals(&self) -> impl Iterator<Item = &Principal> {
        self.entries.keys()
    }
}

/// `words` is a power of two.
fn position(fingerprint: u32, words: usize) -> (usize, u64) {
    ((fingerprint >> 6) as usize & words.wrapping_sub(1), 1 << (fingerprint & 63))
}
