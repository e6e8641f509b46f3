//! Finds the bindings or rules that count for a subject, at a cost that does not grow with their number.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::groups::Identity;
use crate::{Principal, Reach, Subject, Tenant};

/// Only ever used to skip work, so a collision costs a lookup and decides nothing.
pub(crate) fn fingerprint(principal: &Principal) -> u32 {
    FixedState::default().hash_one(principal) as u32
}

/// A binding or rule.
pub(crate) trait ForPrincipal {
    /// Whom it is for.
    fn who(&self) -> &Principal;
    /// Where it counts.
    fn reach(&self) -> &Reach;
}

/// Bindings or rules, by whom they are for.
#[derive(Debug)]
pub(crate) struct PrincipalMap<T> {
    /// A bit for each principal's fingerprint. A token can name 200 groups, of which few are in any one map,
    /// and this passes over the others without hashing their names.
    bloom_filter: Box<[u64]>,
    by_principal: HashMap<Principal, ByReach<T>>,
}

/// Kept apart by tenant, since one group's name may be used in thousands.
#[derive(Debug)]
struct ByReach<T> {
    cluster: Vec<T>,
    tenants: BTreeMap<Tenant, Vec<T>>,
}

impl<T> Default for PrincipalMap<T> {
    fn default() -> Self {
        Self { bloom_filter: Box::default(), by_principal: HashMap::default() }
    }
}

impl<T: ForPrincipal> FromIterator<T> for PrincipalMap<T> {
    /// Each list keeps the order of `values`.
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut by_principal = HashMap::default();
        for value in values {
            let (who, reach) = (value.who(), value.reach());
            let empty = || ByReach { cluster: Vec::new(), tenants: BTreeMap::new() };
            let lists = by_principal.entry(who.clone()).or_insert_with(empty);
            match reach {
                Reach::Cluster => lists.cluster.push(value),
                Reach::Tenant(tenant) => lists.tenants.entry(tenant.clone()).or_default().push(value),
            }
        }
        let mut bloom_filter = vec![0; by_principal.len().next_power_of_two()].into_boxed_slice();
        for who in by_principal.keys() {
            let (word, bit) = position(fingerprint(who), bloom_filter.len());
            if let Some(word) = bloom_filter.get_mut(word) {
                *word |= bit;
            }
        }
        Self { bloom_filter, by_principal }
    }
}

impl<T> PrincipalMap<T> {
    /// The lists that count for the subject in its tenant, nearest identity first.
    pub fn lists<'a>(&'a self, subject: &Subject) -> impl Iterator<Item = &'a [T]> {
        self.lists_of(subject.identities(), subject.tenant())
    }

    pub fn lists_of<'a>(&'a self, identities: &[Identity], tenant: &Tenant) -> impl Iterator<Item = &'a [T]> {
        let identities = if self.by_principal.is_empty() { &[] } else { identities };
        identities
            .iter()
            .filter(|identity| {
                let (word, bit) = position(identity.fingerprint, self.bloom_filter.len());
                self.bloom_filter.get(word).is_some_and(|word| word & bit != 0)
            })
            .filter_map(|identity| self.by_principal.get(&identity.principal))
            .flat_map(|lists| [&*lists.cluster, lists.tenants.get(tenant).map_or(&[], Vec::as_slice)])
            .filter(|list| !list.is_empty())
    }

    pub fn principals(&self) -> impl Iterator<Item = &Principal> {
        self.by_principal.keys()
    }
}

/// `words` is a power of two.
fn position(fingerprint: u32, words: usize) -> (usize, u64) {
    ((fingerprint >> 6) as usize & words.wrapping_sub(1), 1 << (fingerprint & 63))
}
