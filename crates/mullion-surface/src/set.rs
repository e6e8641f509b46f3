//! Addressing a catalog's actions.

use std::hash::{Hash, Hasher};

use fixedbitset::FixedBitSet;

/// An action's position in the list that its [`Catalog`](crate::Catalog) was made from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ActionId(pub(crate) usize);

impl ActionId {
    /// The id of the action at `index`.
    pub const fn new(index: usize) -> Self {
        Self(index)
    }

    /// The action's position.
    pub const fn index(self) -> usize {
        self.0
    }
}

/// Some of one catalog's actions. Sets with the same members are equal and hash alike.
#[derive(Debug, Clone, Default)]
pub struct ActionSet(FixedBitSet);

impl ActionSet {
    /// An empty set.
    pub const fn new() -> Self {
        Self(FixedBitSet::new())
    }

    /// Adds an action.
    pub fn insert(&mut self, id: ActionId) {
        self.0.grow_and_insert(id.0);
    }

    /// Takes an action out.
    pub fn remove(&mut self, id: ActionId) {
        if self.contains(id) {
            self.0.remove(id.0);
        }
    }

    /// Whether the action is in the set.
    pub fn contains(&self, id: ActionId) -> bool {
        self.0.contains(id.0)
    }

    /// How many actions the set holds.
    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    /// Whether the set holds nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_clear()
    }

    /// The members, in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = ActionId> + '_ {
        self.0.ones().map(ActionId)
    }

    /// The bits without trailing zeros, which depend on what the set held before.
    fn blocks(&self) -> &[usize] {
        let mut blocks = self.0.as_slice();
        while let [rest @ .., 0] = blocks {
            blocks = rest;
        }
        blocks
    }
}

impl PartialEq for ActionSet {
    fn eq(&self, other: &Self) -> bool {
        self.blocks() == other.blocks()
    }
}

impl Eq for ActionSet {}

impl Hash for ActionSet {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.blocks().hash(state);
    }
}

impl From<ActionSet> for FixedBitSet {
    fn from(set: ActionSet) -> Self {
        set.0
    }
}

impl Extend<ActionId> for ActionSet {
    fn extend<I: IntoIterator<Item = ActionId>>(&mut self, ids: I) {
        ids.into_iter().for_each(|id| self.insert(id));
    }
}

impl FromIterator<ActionId> for ActionSet {
    fn from_iter<I: IntoIterator<Item = ActionId>>(ids: I) -> Self {
        let mut set = Self::new();
        set.extend(ids);
        set
    }
}
