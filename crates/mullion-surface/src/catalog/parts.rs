//! Dividing a large group into parts that clients take whole.
//!
//! A group is first divided as far as the `brief` form needs, and each part again as far as full definitions need.
//! A part is named after a leading word that its members share, or failing that after leading bits of a hash. So
//! its name holds no count, and nothing of an action in another part.

use foldhash::HashMap;
use indexmap::IndexMap;

use crate::{
    json::{Json, Object},
    names::stable_hash,
    options::PartLimits,
    render::{self, GroupHeader, Member, NamedAction},
    set::ActionId,
    text::utf16_length,
    view::Dialect,
};

/// Fewer actions than this are not worth a part named after their leading word.
const MIN_FAMILY: usize = 3;
/// How many words of an action's name are looked at.
const MAX_WORDS: usize = 4;

/// Some of a group's actions, in ascending order.
#[derive(Clone)]
pub(super) struct Part {
    pub members: Vec<ActionId>,
    /// The group's name and the words that the members share.
    stem: String,
    suffix: Suffix,
}

#[derive(Clone)]
enum Suffix {
    None,
    /// What is left when the largest families are taken out.
    Rest(&'static str),
    /// The bits of the hash that the members share, as `a` and `b`.
    Hash(String),
}

impl Part {
    pub fn new(name: &str, members: Vec<ActionId>) -> Self {
        Self { members, stem: name.to_owned(), suffix: Suffix::None }
    }

    /// Some of the members, with `word` added to the name.
    pub fn named(&self, word: &str, members: Vec<ActionId>) -> Self {
        Self::new(&join(&self.stem, word), members)
    }

    /// The name without the slug.
    pub fn name(&self) -> String {
        match &self.suffix {
            Suffix::None => self.stem.clone(),
            Suffix::Rest(word) => join(&self.stem, word),
            Suffix::Hash(bits) => join(&self.stem, bits),
        }
    }

    fn with(&self, suffix: Suffix, members: Vec<ActionId>) -> Self {
        Self { members, stem: self.stem.clone(), suffix }
    }
}

fn join(stem: &str, word: &str) -> String {
    if stem.is_empty() { word.to_owned() } else { format!("{stem}_{word}") }
}

/// How one group is listed. An action that has no place here is listed alone.
#[derive(Default)]
pub(super) struct Layout {
    /// The whole group, then its parts.
    pub parts: Vec<Part>,
    /// Each action with the index of its part in the `brief` form.
    pub brief: Vec<(ActionId, usize)>,
    /// The same for forms with full definitions.
    pub full: Vec<(ActionId, usize)>,
}

impl Layout {
    fn add(&mut self, part: Part) -> usize {
        self.parts.push(part);
        self.parts.len() - 1
    }
}

pub(super) fn lay_out(
    mut whole: Part,
    header: &GroupHeader<'_>,
    actions: &[NamedAction],
    limits: Option<PartLimits>,
) -> Layout {
    whole.members.retain(|id| !actions[id.0].action.needs_own_tool());
    let mut layout = Layout::default();
    if whole.members.is_empty() {
        return layout;
    }
    let sizes = Sizes::new(header, actions, &whole.members, limits);
    let brief = Divider { actions, fits: &|ids| sizes.fits_brief(ids), rest: "more" };
    let full = Divider { actions, fits: &|ids| sizes.fits_in_full(ids), rest: "other" };

    layout.add(whole.clone());
    let brief_parts = if sizes.fits_brief(&whole.members) {
        0..1
    } else {
        layout.parts.extend(brief.divide(whole));
        1..layout.parts.len()
    };
    for index in brief_parts {
        let mut part = layout.parts[index].clone();
        layout.brief.extend(part.members.iter().map(|&id| (id, index)));
        part.members.retain(|id| sizes.members.contains_key(id));
        let mut fits = sizes.fits_in_full(&part.members);
        if !fits {
            // Grouping an action that is too large by itself would only add to it.
            part.members.retain(|&id| sizes.fits_in_full(&[id]));
            fits = sizes.fits_in_full(&part.members);
        }
        if fits {
            layout.full.extend(part.members.iter().map(|&id| (id, index)));
            continue;
        }
        // An action that ends up alone is shorter, and better named, as its own tool.
        for smaller in full.divide(part).into_iter().filter(|smaller| smaller.members.len() > 1) {
            let (members, index) = (smaller.members.clone(), layout.add(smaller));
            layout.full.extend(members.into_iter().map(|id| (id, index)));
        }
    }
    layout
}

struct Divider<'a> {
    actions: &'a [NamedAction],
    fits: &'a dyn Fn(&[ActionId]) -> bool,
    /// Ends the name of what is left when families are taken out.
    rest: &'static str,
}

impl Divider<'_> {
    /// Divides a part that is too large. It takes out the largest families, as few as leave a rest that fits.
    fn divide(&self, part: Part) -> Vec<Part> {
        if let Suffix::Hash(bits) = &part.suffix {
            return self.halve(&part, bits);
        }
        let mut families = self.families(&part.members);
        let rest_without = |families: &[(String, Vec<ActionId>)]| {
            let taken: foldhash::HashSet<_> = families.iter().flat_map(|(_, members)| members).collect();
            part.members.iter().copied().filter(|id| !taken.contains(id)).collect::<Vec<_>>()
        };
        let counts: Vec<usize> = (1..=families.len()).collect();
        let too_few = counts.partition_point(|&count| !(self.fits)(&rest_without(&families[..count])));
        families.truncate(too_few + 1);

        let rest = part.with(Suffix::Rest(self.rest), rest_without(&families));
        let mut parts = Vec::new();
        for (word, members) in families {
            let family = part.named(&word, members);
            parts.extend(if (self.fits)(&family.members) { vec![family] } else { self.divide(family) });
        }
        parts.extend(if (self.fits)(&rest.members) { vec![rest] } else { self.halve(&rest, "") });
        parts.retain(|part| !part.members.is_empty());
        parts
    }

    /// The sets of members that share the first word on which not all agree, largest first.
    fn families(&self, members: &[ActionId]) -> Vec<(String, Vec<ActionId>)> {
        let words: Vec<_> = members.iter().map(|id| leading_words(&self.actions[id.0].selector)).collect();
        let differs =
            |position: &usize| words.windows(2).any(|two| two[0].get(*position) != two[1].get(*position));
        let Some(position) = (0..MAX_WORDS).find(differs) else { return Vec::new() };
        let mut families = IndexMap::<String, Vec<ActionId>>::new();
        for (&id, words) in members.iter().zip(words) {
            if let Some(word) = words.into_iter().nth(position) {
                families.entry(word).or_default().push(id);
            }
        }
        families.retain(|_, members| members.len() >= MIN_FAMILY);
        families.sort_unstable_by(|a, of_a, b, of_b| of_b.len().cmp(&of_a.len()).then(a.cmp(b)));
        families.into_iter().collect()
    }

    /// Divides a part by the next bit of its members' hashes, until each half fits.
    fn halve(&self, part: &Part, bits: &str) -> Vec<Part> {
        let is_first = |id: &ActionId| {
            let hash = stable_hash(self.actions[id.0].action.name(), 0);
            hash.checked_shr(bits.len() as u32).unwrap_or(0) & 1 == 0
        };
        let (first, second): (Vec<_>, Vec<_>) = part.members.iter().copied().partition(is_first);
        let mut parts = Vec::new();
        for (bit, members) in [('a', first), ('b', second)] {
            let bits = format!("{bits}{bit}");
            let half = part.with(Suffix::Hash(bits.clone()), members);
            match half.members.len() {
                0 => {}
                1 => parts.push(half),
                _ if bits.len() >= u64::BITS as usize || (self.fits)(&half.members) => parts.push(half),
                _ => parts.extend(self.halve(&half, &bits)),
            }
        }
        parts
    }
}

/// The first words of a name in any style, in lower case: `get_issue`, `get-issue` and `getIssue` have the same.
fn leading_words(name: &str) -> Vec<String> {
    let runs = name.as_bytes().split(|byte| !byte.is_ascii_alphanumeric());
    let words = runs.flat_map(|run| run.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())));
    words.take(MAX_WORDS).map(|word| String::from_utf8_lossy(word).to_lowercase()).collect()
}

/// Tells whether some of a group's actions make a tool that is within the limits.
struct Sizes<'a> {
    header: GroupHeader<'a>,
    actions: &'a [NamedAction],
    /// The actions whose definitions can be merged.
    members: HashMap<ActionId, Member<'a>>,
    limits: Option<PartLimits>,
}

impl<'a> Sizes<'a> {
    fn new(
        header: &GroupHeader<'a>,
        actions: &'a [NamedAction],
        ids: &[ActionId],
        limits: Option<PartLimits>,
    ) -> Self {
        // A character of the description's limit is up to three bytes.
        let may_fit = |id: &&ActionId| {
            limits.is_none_or(|it| {
                actions[id.0].action.least_bytes()
                    <= it.description.saturating_mul(3).saturating_add(it.schema)
            })
        };
        let members =
            ids.iter().filter(may_fit).filter_map(|&id| Some((id, Member::new(&actions[id.0], false)?)));
        // Every part repeats the group's own description. If that leaves no room, dividing cannot help with it.
        let leaves_room = |text: &&str| limits.is_some_and(|it| utf16_length(text) <= it.description / 4 * 3);
        let header = GroupHeader { description: header.description.filter(leaves_room), ..*header };
        Self { header, actions, members: members.collect(), limits }
    }

    fn fits_brief(&self, ids: &[ActionId]) -> bool {
        let Some(limits) = self.limits.filter(|_| ids.len() > 1) else { return true };
        // Each action takes at least its name, which saves rendering a large group.
        let least: usize = ids.iter().map(|id| utf16_length(&self.actions[id.0].selector)).sum();
        let members: Vec<_> = ids.iter().map(|id| &self.actions[id.0]).collect();
        least <= limits.description && is_within(&render::brief_group(&self.header, &members), limits)
    }

    fn fits_in_full(&self, ids: &[ActionId]) -> bool {
        let Some(limits) = self.limits.filter(|_| !ids.is_empty()) else { return true };
        let members = || ids.iter().filter_map(|id| self.members.get(id));
        let least: usize =
            members().map(|it| utf16_length(it.selector) + utf16_length(&it.description)).sum();
        // A request or a budget may ask for either notation.
        least <= limits.description
            && [false, true].into_iter().all(|toon| {
                let members = members().cloned().collect();
                is_within(&render::full_group(&self.header, members, toon, Dialect::default()), limits)
            })
    }
}

fn is_within(tool: &Object, limits: PartLimits) -> bool {
    let description = tool.get("description").and_then(Json::as_str).unwrap_or_default();
    utf16_length(description) <= limits.description
        && tool.get("inputSchema").is_none_or(|schema| schema.to_raw().get().len() <= limits.schema)
}
