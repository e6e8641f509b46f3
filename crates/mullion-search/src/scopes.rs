//! The documents that one search may see. Every ranking reads the indexes through here.

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};

use crate::index::{Index, Posting};
use crate::rank::Hit;
use crate::term::Term;

/// Several indexes end to end, so that each document has one number: its slot.
pub(crate) struct Scopes<'a>(Vec<Scope<'a>>);

pub(crate) struct Scope<'a> {
    pub(crate) index: &'a Index,
    allowed: &'a FixedBitSet,
    allowed_count: usize,
    first_slot: usize,
}

impl Scope<'_> {
    fn hides_nothing(&self) -> bool {
        self.allowed_count == self.index.len()
    }

    fn allows(&self, posting: &Posting) -> bool {
        self.hides_nothing() || self.allowed.contains(posting.document as usize)
    }

    /// The number and the slot of each allowed document.
    #[cfg(feature = "embeddings")]
    pub(crate) fn allowed(&self) -> impl Iterator<Item = (usize, usize)> {
        let documents = self.allowed.ones().take_while(|&document| document < self.index.len());
        documents.map(|document| (document, self.first_slot + document))
    }
}

impl<'a> Scopes<'a> {
    pub(crate) fn new(scopes: &[(&'a Index, &'a FixedBitSet)]) -> Self {
        let mut next_slot = 0;
        let scopes = scopes.iter().map(|&(index, allowed)| {
            let first_slot = next_slot;
            next_slot += index.len();
            let allowed_count = allowed.count_ones(..index.len().min(allowed.len()));
            Scope { index, allowed, allowed_count, first_slot }
        });
        Self(scopes.collect())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Scope<'a>> {
        self.0.iter()
    }

    pub(crate) fn slot_count(&self) -> usize {
        self.0.last().map_or(0, |scope| scope.first_slot + scope.index.len())
    }

    pub(crate) fn allowed_count(&self) -> usize {
        self.iter().map(|scope| scope.allowed_count).sum()
    }

    /// Looks up all of `terms`, one index at a time: with many indexes, the time goes in reaching each one's memory.
    pub(crate) fn look_up(&self, terms: impl IntoIterator<Item = Term>) -> Found<'_> {
        let terms: HashSet<Term> = terms.into_iter().collect();
        let mut lists: Vec<_> = terms.into_iter().map(|term| (term, Vec::new())).collect();
        for scope in self.iter() {
            for (term, list) in &mut lists {
                let postings = scope.index.postings(*term);
                list.extend((!postings.is_empty()).then_some((scope, postings)));
            }
        }
        Found(lists.into_iter().collect())
    }

    pub(crate) fn hit(&self, slot: usize) -> Option<Hit> {
        let scope = self.0.partition_point(|scope| scope.first_slot <= slot).checked_sub(1)?;
        Some(Hit { scope, document: slot - self.0.get(scope)?.first_slot })
    }
}

/// Where some terms are.
pub(crate) struct Found<'a>(HashMap<Term, Vec<(&'a Scope<'a>, &'a [Posting])>>);

impl Found<'_> {
    /// How many allowed documents have `term`.
    pub(crate) fn count(&self, term: Term) -> usize {
        let count = |(scope, postings): &(&Scope, &[Posting])| match scope.hides_nothing() {
            true => postings.len(),
            false => postings.iter().filter(|posting| scope.allows(posting)).count(),
        };
        self.0.get(&term).into_iter().flatten().map(count).sum()
    }

    /// The slot and the posting of each allowed document that has `term`.
    pub(crate) fn postings(&self, term: Term) -> impl Iterator<Item = (usize, &Posting)> {
        self.0.get(&term).into_iter().flatten().flat_map(|(scope, postings)| {
            let allowed = postings.iter().filter(|posting| scope.allows(posting));
            allowed.map(|posting| (scope.first_slot + posting.document as usize, posting))
        })
    }
}
