//! Finds what a subject's identities have in a map, at a cost that does not grow with the map.

use std::hash::BuildHasher;

use foldhash::HashMap;
use foldhash::quality::FixedState;

use crate::{Principal, Subject};

/// Only ever used to skip work, so a collision costs a lookup and decides nothing.
pub(crate) fn fingerprint(principal: &Principal) -> u32 {
    FixedState::default().hash_one(principal) as u32
}

/// Most of a subject's identities are in no given map. One bit, found from a fingerprint that the subject
/// already holds, says so without hashing a name.
#[derive(Debug)]
pub(crate) struct PrincipalMap<T> {
    present: Box<[u64]>,
    entries: HashMap<Principal, Box<[T]>>,
}

impl<T> Default for PrincipalMap<T> {
    fn default() -> Self {
        Self { present: Box::default(), entries: HashMap::default() }
    }
}

impl<T> FromIterator<(Principal, T)> for PrincipalMap<T> {
    /// Each principal's values keep their order.
    fn from_iter<I: IntoIterator<Item = (Principal, T)>>(pairs: I) -> Self {
        let mut lists = HashMap::<_, Vec<T>>::default();
        for (who, value) in pairs {
            lists.entry(who).or_insert_with(|| Vec::with_capacity(1)).push(value);
        }
        let mut present = vec![0; lists.len().next_power_of_two()].into_boxed_slice();
        for who in lists.keys() {
            let (word, bit) = position(fingerprint(who), present.len());
            if let Some(word) = present.get_mut(word) {
                *word |= bit;
            }
        }
        Self { present, entries: lists.into_iter().map(|(who, list)| (who, list.into())).collect() }
    }
}

impl<T> PrincipalMap<T> {
    /// The list of each of the subject's identities that has one, nearest identity first.
    pub fn lists<'a>(&'a self, subject: &Subject) -> impl Iterator<Item = &'a [T]> {
        let identities = if self.entries.is_empty() { &[] } else { &*subject.identities };
        identities
            .iter()
            .filter(|identity| {
                let (word, bit) = position(identity.fingerprint, self.present.len());
                self.present.get(word).is_some_and(|word| word & bit != 0)
            })
            .filter_map(|identity| self.entries.get(&identity.principal).map(|list| &**list))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.entries.values().flatten()
    }

    pub fn principals(&self) -> impl Iterator<Item = &Principal> {
        self.entries.keys()
    }
}

/// `words` is a power of two.
fn position(fingerprint: u32, words: usize) -> (usize, u64) {
    ((fingerprint >> 6) as usize & words.wrapping_sub(1), 1 << (fingerprint & 63))
}
