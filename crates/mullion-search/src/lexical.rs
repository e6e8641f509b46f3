//! Scores documents by the words that they share with a query.

use crate::query::Concept;
use crate::scopes::{PostingList, Scopes};
use crate::scores::Scores;

/// The bonus, as a share of its score, of an action whose whole name the query mentions. It puts
/// `create_issue` ahead of `create_issue_link` for "create an issue".
const NAME_BONUS: f32 = 0.3;
/// A document is about a term of this strength, which takes a place in its name, title or summary, or much repeating.
const SUBJECT_STRENGTH: f32 = 0.38;
/// With a lower best score, nothing fits the query.
const FITTING_SCORE: f32 = 0.2;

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
    /// The inverse document frequency among the allowed documents, times the concept's importance.
    idf: f32,
}

/// Each slot's score: roughly the share of the query that the document accounts for, rare words counting most.
pub(crate) fn scores(concepts: &[Concept], scopes: &Scopes) -> Scores {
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
    let mut scores = Scores { by_slot: scores, fits: false };
    scores.fits = scores.highest() >= FITTING_SCORE && is_mostly_covered(concepts, &terms, &lists);
    scores
}

/// Whether most of the query's words are what some document is about. "Send an email" is not, if no action is about
/// email, however well one of them matches "send".
fn is_mostly_covered(concepts: &[Concept], terms: &[WeightedTerm], lists: &[PostingList]) -> bool {
    let mut covered = vec![false; concepts.len()];
    for list in lists {
        let term = terms.get(list.term);
        if let Some(covered @ false) = term.and_then(|term| covered.get_mut(term.concept as usize)) {
            *covered = list.postings().any(|posting| posting.strength.get() >= SUBJECT_STRENGTH);
        }
    }
    let votes = concepts.iter().zip(covered).filter(|(concept, _)| !concept.is_stop_word);
    let balance = votes.map(|(concept, is_covered)| match is_covered {
        true => concept.importance,
        false if concept.may_be_value || concept.literal.is_none() => 0.0,
        false => -concept.importance,
    });
    balance.sum::<f32>() > 0.0
}

/// The concepts' terms, given how many documents have each, and the score of a document that matches every concept.
fn weigh(concepts: &[Concept], counts: Vec<usize>, documents: usize) -> (Vec<WeightedTerm>, f32) {
    let idf = |count: usize| ((documents as f32 + 1.0) / (count as f32 + 0.5)).ln();
    let (mut terms, mut best_possible, mut counts) = (Vec::new(), 0.0, counts.into_iter().peekable());
    for (number, concept) in (0..u32::MAX).zip(concepts) {
        let literal_count = concept.literal.and(counts.peek().copied());
        best_possible +=
            literal_count.filter(|_| !concept.is_stop_word).map_or(0.0, idf) * concept.importance;
        terms.extend(concept.terms().zip(&mut counts).map(|((_, weight), count)| {
            // A rare synonym of a common word must not score higher than the word.
            let idf = idf(count.max(literal_count.unwrap_or(0))) * concept.importance;
            WeightedTerm { concept: number, weight, idf }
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
