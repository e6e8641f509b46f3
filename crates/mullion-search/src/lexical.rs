//! Scores documents by the words that they share with a query.

use crate::query::Concept;
use crate::scopes::{Found, Scopes};

/// The bonus, as a share of its score, of an action whose whole name the query mentions. It puts
/// `create_issue` ahead of `create_issue_link` for "create an issue".
const NAME_BONUS: f32 = 0.3;

#[derive(Clone, Copy, Default)]
struct Credit {
    score: f32,
    name_share: f32,
}

/// A document's credit so far, and how much of that the current concept gave.
#[derive(Clone, Copy, Default)]
struct Tally {
    total: Credit,
    concept: u32,
    from_concept: Credit,
}

impl Tally {
    /// Keeps the best that any wording of the concept offers.
    fn offer(&mut self, concept: u32, offer: Credit) {
        let before = if self.concept == concept { self.from_concept } else { Credit::default() };
        let best = Credit {
            score: before.score.max(offer.score),
            name_share: before.name_share.max(offer.name_share),
        };
        self.total.score += best.score - before.score;
        self.total.name_share += best.name_share - before.name_share;
        (self.concept, self.from_concept) = (concept, best);
    }

    fn score(&self) -> f32 {
        self.total.score * (1.0 + NAME_BONUS * self.total.name_share.min(1.0))
    }
}

/// Each slot's score: roughly the share of the query that the document accounts for, rare words counting most.
/// It is zero if the document is hidden or has nothing in common with the query.
pub(crate) fn scores(concepts: &[Concept], scopes: &Scopes, found: &Found) -> Vec<f32> {
    let documents = scopes.allowed_count() as f32;
    let rarity = |found: usize| ((documents + 1.0) / (found as f32 + 0.5)).ln();
    let mut tallies = vec![Tally::default(); scopes.slot_count()];
    let mut attainable = 0.0;

    for (number, concept) in (0..u32::MAX).zip(concepts) {
        let mut credit = |term, weight: f32, rarity: f32| {
            found.postings(term).for_each(|(slot, posting)| {
                if let Some(tally) = tallies.get_mut(slot) {
                    let score = weight * rarity * posting.strength.get();
                    tally.offer(number, Credit { score, name_share: weight * posting.name_share.get() });
                }
            });
        };
        let said = concept.said.map_or(0, |term| found.count(term));
        if let Some(term) = concept.said {
            credit(term, 1.0, rarity(said));
            attainable += if concept.is_stop_word { 0.0 } else { rarity(said) };
        }
        for &(term, weight) in &concept.alternatives {
            // A rare synonym of a common word says no more than the word did.
            credit(term, weight, rarity(found.count(term).max(said)));
        }
    }
    let scale = if attainable > 0.0 { 1.0 / attainable } else { 1.0 };
    tallies.iter().map(|tally| tally.score() * scale).collect()
}
