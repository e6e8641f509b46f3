//! The documents that one search may see. Every ranking reads the indexes through here.

use fixedbitset::FixedBitSet;

use crate::index::{Index, Posting};
use crate::term::Term;

/// A document that was found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Hit {
    /// Its index's position among the scopes searched.
    pub scope: usize,
    /// Its position in that index.
    pub document: usize,
}

/// Several indexes end to end, so that each document has one number: its slot.
pub(crate) struct Scopes<'a>(Vec<Scope<'a>>);

pub(crate) struct Scope<'a> {
    pub(crate) index: &'a Index,
    allowed: &'a FixedBitSet,
    allowed_count: usize,
    pub(crate) first_slot: usize,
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

    /// The slots of the deprecated documents.
    pub(crate) fn deprecated(&self) -> impl Iterator<Item = usize> {
        self.iter()
            .flat_map(|scope| scope.index.deprecated.iter().map(|document| scope.first_slot + document))
    }

    /// Where `terms` are, by scope and then in their own order.
    ///
    /// With many indexes most of the time goes to cache misses, so each index is visited once.
    pub(crate) fn look_up(&self, terms: &[Term]) -> Vec<PostingList<'_>> {
        let mut lists = Vec::new();
        for scope in self.iter() {
            let all = terms.iter().map(|&term| scope.index.postings(term)).enumerate();
            let present = all.filter(|(_, postings)| !postings.is_empty());
            lists.extend(present.map(|(term, postings)| PostingList { scope, term, postings }));
        }
        lists
    }

    pub(crate) fn hit(&self, slot: usize) -> Option<Hit> {
        let scope = self.0.partition_point(|scope| scope.first_slot <= slot).checked_sub(1)?;
        Some(Hit { scope, document: slot - self.0.get(scope)?.first_slot })
    }
}

/// The allowed documents of one scope that have one term.
pub(crate) struct PostingList<'a> {
    pub(crate) scope: &'a Scope<'a>,
    /// The term's position among those looked up.
    pub(crate) term: usize,
    postings: &'a [Posting],
}

impl PostingList<'_> {
    pub(crate) fn count(&self) -> usize {
        if self.scope.hides_nothing() { self.postings.len() } else { self.postings().count() }
    }

    pub(crate) fn postings(&self) -> impl Iterator<Item = &Posting> {
        self.postings.iter().filter(|posting| self.scope.allows(posting))
    }

    /// Reads a posting in each cache line. Unlike scoring, this lets the processor fetch many lines at once.
    pub(crate) fn prefetch(&self) {
        const CACHE_LINE: usize = 64;
        let spread = self.postings.iter().step_by(CACHE_LINE / size_of::<Posting>());
        std::hint::black_box(spread.fold(0, |mixed, posting| mixed ^ posting.document));
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = usize> {
        self.postings().map(|posting| self.scope.first_slot + posting.document as usize)
    }
}
