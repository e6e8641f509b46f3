//! Scores documents by the words that they share with a query.

use crate::query::Concept;
use crate::scopes::{PostingList, Scopes};

/// The bonus, as a share of its score, of an action whose whole name the query mentions. It puts
/// `create_issue` ahead of `create_issue_link` for "create an issue".
const NAME_BONUS: f32 = 0.3;

#[derive(Clone, Copy, Default)]
struct Score {
    relevance: f32,
    /// How much of the document's name was matched.
    name_share: f32,
}

/// A document's score so far, and how much of it came from the current concept.
#[derive(Clone, Copy, Default)]
struct Accumulator {
    total: Score,
    concept: u32,
    from_concept: Score,
}

impl Accumulator {
    /// Adds a term's score. Of the terms of one concept, only the best counts.
    fn add(&mut self, concept: u32, score: Score) {
        let before = if self.concept == concept { self.from_concept } else { Score::default() };
        let best = Score {
            relevance: before.relevance.max(score.relevance),
            name_share: before.name_share.max(score.name_share),
        };
        self.total.relevance += best.relevance - before.relevance;
        self.total.name_share += best.name_share - before.name_share;
        (self.concept, self.from_concept) = (concept, best);
    }

    fn finish(&self) -> f32 {
        self.total.relevance * (1.0 + NAME_BONUS * self.total.name_share.min(1.0))
    }
}

/// One term of a concept.
struct WeightedTerm {
    concept: u32,
    weight: f32,
    /// The inverse document frequency, among the allowed documents.
    idf: f32,
}

/// Each slot's score: roughly the share of the query that the document accounts for, rare words counting most.
/// It is zero if the document is hidden or has nothing in common with the query.
pub(crate) fn scores(concepts: &[Concept], scopes: &Scopes) -> Vec<f32> {
    let terms: Vec<_> = concepts.iter().flat_map(Concept::terms).map(|(term, _)| term).collect();
    let lists = scopes.look_up(&terms);
    let mut counts = vec![0; terms.len()];
    for list in &lists {
        if let Some(count) = counts.get_mut(list.term) {
            *count += list.count();
        }
    }
    let (terms, best_possible) = weigh(concepts, counts, scopes.allowed_count());
    let scale = if best_possible > 0.0 { 1.0 / best_possible } else { 1.0 };

    // One scope at a time, so that the accumulators stay in the processor's cache.
    let (mut scores, mut accumulators) = (vec![0.0; scopes.slot_count()], Vec::new());
    for lists in lists.chunk_by(|a, b| std::ptr::eq(a.scope, b.scope)) {
        let Some(PostingList { scope, .. }) = lists.first() else { continue };
        lists.iter().for_each(PostingList::prefetch);
        accumulators.resize(scope.index.len(), Accumulator::default());
        for list in lists {
            if let Some(term) = terms.get(list.term) {
                accumulate(&mut accumulators, list, term);
            }
        }
        for (score, accumulator) in scores.iter_mut().skip(scope.first_slot).zip(accumulators.drain(..)) {
            *score = accumulator.finish() * scale;
        }
    }
    scores
}

/// The concepts' terms, given how many documents have each, and the score of a document that matches every concept.
fn weigh(concepts: &[Concept], counts: Vec<usize>, documents: usize) -> (Vec<WeightedTerm>, f32) {
    let idf = |count: usize| ((documents as f32 + 1.0) / (count as f32 + 0.5)).ln();
    let (mut terms, mut best_possible, mut counts) = (Vec::new(), 0.0, counts.into_iter().peekable());
    for (number, concept) in (0..u32::MAX).zip(concepts) {
        let literal_count = concept.literal.and(counts.peek().copied());
        best_possible += literal_count.filter(|_| !concept.is_stop_word).map_or(0.0, idf);
        terms.extend(concept.terms().zip(&mut counts).map(|((_, weight), count)| {
            // A rare synonym of a common word must not score higher than the word.
            WeightedTerm { concept: number, weight, idf: idf(count.max(literal_count.unwrap_or(0))) }
        }));
    }
    (terms, best_possible)
}

fn accumulate(accumulators: &mut [Accumulator], list: &PostingList, term: &WeightedTerm) {
    let &WeightedTerm { concept, weight, idf } = term;
    for posting in list.postings() {
        if let Some(accumulator) = accumulators.get_mut(posting.document as usize) {
            let relevance = weight * idf * posting.strength.get();
            accumulator.add(concept, Score { relevance, name_share: weight * posting.name_share.get() });
        }
    }
}
