//! What each stage of a ranking hands to the next.

pub(crate) struct Scores {
    /// Zero for a document that is hidden, or unrelated to the query.
    pub(crate) by_slot: Vec<f32>,
    /// Whether some document is likely to be what the query asks for.
    pub(crate) fits: bool,
}

impl Scores {
    pub(crate) fn highest(&self) -> f32 {
        self.by_slot.iter().copied().fold(0.0, f32::max)
    }

    pub(crate) fn update(&mut self, slot: usize, change: impl FnOnce(f32) -> f32) {
        if let Some(score) = self.by_slot.get_mut(slot) {
            *score = change(*score);
        }
    }

    /// The slots with the highest scores above zero, best first.
    pub(crate) fn best(&self, limit: usize) -> Vec<usize> {
        let order = |a: &(usize, f32), b: &(usize, f32)| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0));
        let (mut ranked, mut threshold) = (Vec::new(), 0.0);
        for (slot, &score) in self.by_slot.iter().enumerate() {
            if score <= threshold {
                continue;
            }
            ranked.push((slot, score));
            // A later score must beat the best one that is dropped here.
            if ranked.len() / 2 > limit {
                threshold = ranked.select_nth_unstable_by(limit, order).1.1;
                ranked.truncate(limit);
            }
        }
        ranked.sort_unstable_by(order);
        ranked.into_iter().take(limit).map(|(slot, _)| slot).collect()
    }
}
