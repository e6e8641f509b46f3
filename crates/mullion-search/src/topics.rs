//! Says what an app is for from its actions' names alone.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};

use crate::english::{is_generic, is_stop_word};
use crate::term::Term;
use crate::words::{Compounds, words};

/// The words of `names` that say most about `app`, the commonest first.
///
/// Words that any app could have, such as "get", are given only if there are no others.
pub fn topics(app: &str, names: &[&str]) -> Vec<String> {
    let own: HashSet<_> = words(app, Compounds::PartsOnly).iter().map(|word| Term::word(word)).collect();
    let (mut counted, mut positions) = (Vec::<(String, usize)>::new(), HashMap::default());
    for word in names.iter().flat_map(|name| words(name, Compounds::PartsOnly)) {
        let term = Term::word(&word);
        if is_stop_word(&word) || own.contains(&term) || word.contains(char::is_numeric) {
            continue;
        }
        let position = *positions.entry(term).or_insert(counted.len());
        match counted.get_mut(position) {
            Some((_, count)) => *count += 1,
            None => counted.push((word, 1)),
        }
    }
    counted.sort_by_key(|(_, count)| Reverse(*count));
    let (generic, specific): (Vec<_>, _) =
        counted.into_iter().map(|(word, _)| word).partition(|word| is_generic(word));
    if specific.is_empty() { generic } else { specific }
}
