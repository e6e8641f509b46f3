//! The answer of the built-ins to a name that the caller does not have.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use mullion_surface::{ActionId, parse_name};

use crate::decision::AccessContext;

const MAX_NAMES: usize = 3;
/// In percent. A name that shares less with the given one is no help.
const MIN_LIKENESS: usize = 50;
/// How far behind the nearest name another may be.
const MAX_GAP: usize = 20;

/// `message`, and then the nearest names that the caller has.
///
/// It reads only the name and the caller's own actions, so it is the same for a withheld action as for an invented one.
pub(crate) fn with_nearest(access: &AccessContext, name: &str, message: String) -> String {
    let (given, apps) = (Spelling::of(name), access.all_allowed());
    let actions =
        apps.iter().flat_map(|(app, allowed)| allowed.ones().map(move |it| (app, ActionId::new(it))));
    let mut near: Vec<_> = actions
        .map(|(app, action)| {
            // Models often leave out the slug.
            let flat = app.catalog.flat_name(action);
            (given.likeness(flat).max(given.likeness(parse_name(flat).1)), flat)
        })
        .filter(|(likeness, _)| *likeness >= MIN_LIKENESS)
        .collect();
    near.sort_by_key(|(likeness, _)| Reverse(*likeness));
    let Some(&(best, _)) = near.first() else { return message };
    let close = near.iter().take(MAX_NAMES).filter(|(likeness, _)| likeness + MAX_GAP >= best);
    format!("{message}\nDid you mean: {}", close.map(|(_, flat)| *flat).collect::<Vec<_>>().join(", "))
}

/// A name as its pairs of adjacent letters. Unlike an edit distance, comparing those forgives words in another
/// order, and is quick enough for tens of thousands of names.
struct Spelling {
    pairs: FixedBitSet,
    count: usize,
}

impl Spelling {
    fn of(name: &str) -> Self {
        Self { pairs: pairs(name).collect(), count: pairs(name).count() }
    }

    /// The Sørensen-Dice coefficient, in percent.
    fn likeness(&self, name: &str) -> usize {
        let (mut shared, mut count) = (0, 0);
        for pair in pairs(name) {
            shared += usize::from(self.pairs.contains(pair));
            count += 1;
        }
        200 * shared.min(self.count) / (self.count + count).max(1)
    }
}

/// Case and separators do not count, and the first letter is a pair of its own.
fn pairs(name: &str) -> impl Iterator<Item = usize> {
    let letters = name.bytes().filter(|byte| !byte.is_ascii() || byte.is_ascii_alphanumeric());
    letters.map(|byte| byte.to_ascii_lowercase()).scan(0, |previous, byte| {
        Some(usize::from(u16::from_be_bytes([std::mem::replace(previous, byte), byte])))
    })
}
