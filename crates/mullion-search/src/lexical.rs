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

/// One way to say a concept, and what it is worth among the allowed documents.
struct Wording {
    concept: u32,
    weight: f32,
    rarity: f32,
}

/// Each slot's score: roughly the share of the query that the document accounts for, rare words counting most.
/// It is zero if the document is hidden or has nothing in common with the query.
pub(crate) fn scores(concepts: &[Concept], scopes: &Scopes) -> Vec<f32> {
    let terms: Vec<_> = concepts.iter().flat_map(Concept::wordings).map(|(term, _)| term).collect();
    let found = scopes.look_up(&terms);
    let mut counts = vec![0; terms.len()];
    for found in &found {
        if let Some(count) = counts.get_mut(found.term) {
            *count += found.count();
        }
    }
    let (wordings, attainable) = weigh(concepts, counts, scopes.allowed_count());
    let scale = if attainable > 0.0 { 1.0 / attainable } else { 1.0 };

    // One scope at a time, so that the tallies stay in the processor's cache.
    let (mut scores, mut tallies) = (vec![0.0; scopes.slot_count()], Vec::new());
    for found in found.chunk_by(|a, b| std::ptr::eq(a.scope, b.scope)) {
        let Some(Found { scope, .. }) = found.first() else { continue };
        found.iter().for_each(Found::prefetch);
        tallies.resize(scope.index.len(), Tally::default());
        for (found, wording) in found.iter().filter_map(|found| Some((found, wordings.get(found.term)?))) {
            credit(&mut tallies, found, wording);
        }
        for (score, tally) in scores.iter_mut().skip(scope.first_slot).zip(tallies.drain(..)) {
            *score = tally.score() * scale;
        }
    }
    scores
}

/// The concepts' wordings, given how many documents have each, and the score of a document that is about them all.
fn weigh(concepts: &[Concept], counts: Vec<usize>, documents: usize) -> (Vec<Wording>, f32) {
    let rarity = |count: usize| ((documents as f32 + 1.0) / (count as f32 + 0.5)).ln();
    let (mut wordings, mut attainable, mut counts) = (Vec::new(), 0.0, counts.into_iter().peekable());
    for (number, concept) in (0..u32::MAX).zip(concepts) {
        let said = concept.said.and(counts.peek().copied());
        attainable += said.filter(|_| !concept.is_stop_word).map_or(0.0, rarity);
        wordings.extend(concept.wordings().zip(&mut counts).map(|((_, weight), count)| {
            // A rare synonym of a common word says no more than the word did.
            Wording { concept: number, weight, rarity: rarity(count.max(said.unwrap_or(0))) }
        }));
    }
    (wordings, attainable)
}

fn credit(tallies: &mut [Tally], found: &Found, &Wording { concept, weight, rarity }: &Wording) {
    for posting in found.postings() {
        if let Some(tally) = tallies.get_mut(posting.document as usize) {
            let score = weight * rarity * posting.strength.get();
            tally.offer(concept, Credit { score, name_share: weight * posting.name_share.get() });
        }
    }
}
