//! Dividing a large group into parts that clients take whole.
//!
//! A part is named after what its members' names have in common: leading words, or failing that
//! leading bits of a hash. So its name holds no count, and nothing of an action in another part.

use indexmap::IndexMap;

use super::Group;
use crate::{ActionId, Catalog, PartLimits, names::stable_hash};

/// Fewer actions than this are not worth a part named after their first word.
const MIN_FAMILY: usize = 3;
/// How many leading words a part's name may take.
const MAX_WORDS: usize = 3;

impl Catalog {
    pub(super) fn divide(&self, group: Group, limits: PartLimits) -> Vec<Group> {
        let mut parts = Vec::new();
        self.divide_by_word(group, 0, limits, &mut parts);
        parts
    }

    fn divide_by_word(&self, group: Group, position: usize, limits: PartLimits, parts: &mut Vec<Group>) {
        if self.fits(&group, limits) {
            return parts.push(group);
        }
        let mut families = IndexMap::<Option<&str>, Vec<ActionId>>::new();
        for &id in &group.members {
            let words = self.entry(id).selector.split(|c: char| !c.is_ascii_alphanumeric());
            let word = words.filter(|word| !word.is_empty()).take(MAX_WORDS).nth(position);
            families.entry(word).or_default().push(id);
        }
        let mut rest = Vec::new();
        for (word, members) in families {
            match word.filter(|_| members.len() >= MIN_FAMILY) {
                Some(word) => self.divide_by_word(group.part(word, members), position + 1, limits, parts),
                None => rest.extend(members),
            }
        }
        rest.sort_unstable();
        self.divide_by_hash(&group, String::new(), rest, limits, parts);
    }

    fn divide_by_hash(
        &self,
        whole: &Group,
        path: String,
        members: Vec<ActionId>,
        limits: PartLimits,
        parts: &mut Vec<Group>,
    ) {
        if members.is_empty() {
            return;
        }
        let part = whole.part(&path, members);
        if path.len() == u64::BITS as usize || self.fits(&part, limits) {
            return parts.push(part);
        }
        let is_first = |id: &ActionId| stable_hash(self.action(*id).name(), 0) >> path.len() & 1 == 0;
        let (first, second) = part.members.into_iter().partition(is_first);
        self.divide_by_hash(whole, format!("{path}a"), first, limits, parts);
        self.divide_by_hash(whole, format!("{path}b"), second, limits, parts);
    }

    fn fits(&self, group: &Group, limits: PartLimits) -> bool {
        let within = |toon| {
            let (description, schema) = self.group_size(group, toon);
            description <= limits.description && schema <= limits.schema
        };
        // A request or a budget may choose either spelling.
        group.members.len() == 1 || (within(false) && within(true))
    }
}
