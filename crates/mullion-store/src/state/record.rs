//! One row of the state. The JSON of these types is part of the store's format.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;

use mullion_access::{Binding, Membership, Reach, Rule, Slug};
use serde::{Deserialize, Serialize};

use crate::{AppState, Error, Install, Key, PinnedTool, Result, RuleId, State, Touched};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    Install(Slug, Reach, Install),
    Binding(Slug, Binding),
    Pin(Slug, Arc<[PinnedTool]>),
    FirstSeen(Slug, BTreeSet<String>),
    Membership(Membership),
    Rule(RuleId, Arc<Rule>),
    Key(Arc<Key>),
}

/// What an entry is replaced and removed by.
pub(crate) enum Name<'a> {
    Install(&'a Slug, &'a Reach),
    Binding(&'a Slug, &'a Binding),
    Pin(&'a Slug),
    FirstSeen(&'a Slug),
    Membership(&'a Membership),
    Rule(RuleId),
    Key(&'a str),
}

impl Name<'_> {
    /// Validated names hold no tab, and free text is escaped, so two entries never share a name.
    pub fn encode(&self) -> String {
        let escaped = |text: &str| serde_json::Value::from(text);
        let parts: &[&dyn Display] = match self {
            Self::Install(app, reach) => &[&"install", app, reach],
            Self::Binding(app, it) => &[&"binding", app, &it.reach, &it.who, &escaped(&it.role)],
            Self::Pin(app) => &[&"pin", app],
            Self::FirstSeen(app) => &[&"first_seen", app],
            Self::Membership(it) => &[&"membership", &it.reach, &it.group, &it.member],
            Self::Rule(id) => &[&"rule", id],
            Self::Key(id) => &[&"key", &escaped(id)],
        };
        parts.iter().map(ToString::to_string).collect::<Vec<_>>().join("\t")
    }
}

impl Entry {
    pub fn decode(body: &str) -> Result<Self> {
        serde_json::from_str(body).map_err(Error::corrupt)
    }

    pub fn name(&self) -> Name<'_> {
        match self {
            Self::Install(app, reach, _) => Name::Install(app, reach),
            Self::Binding(app, binding) => Name::Binding(app, binding),
            Self::Pin(app, _) => Name::Pin(app),
            Self::FirstSeen(app, _) => Name::FirstSeen(app),
            Self::Membership(membership) => Name::Membership(membership),
            Self::Rule(id, _) => Name::Rule(*id),
            Self::Key(key) => Name::Key(&key.id),
        }
    }

    pub fn app(&self) -> Option<&Slug> {
        match self {
            Self::Install(app, ..) | Self::Binding(app, _) | Self::Pin(app, _) | Self::FirstSeen(app, _) => {
                Some(app)
            }
            Self::Membership(_) | Self::Rule(..) | Self::Key(_) => None,
        }
    }

    pub fn mark(&self, touched: &mut Touched) {
        match self {
            Self::Membership(_) => touched.groups = true,
            Self::Rule(..) => touched.rules = true,
            Self::Key(_) => touched.keys = true,
            _ => touched.apps.extend(self.app().cloned()),
        }
    }
}

impl State {
    pub(crate) fn insert(&mut self, entry: Entry) {
        match entry {
            Entry::Install(app, reach, install) => _ = self.app_mut(app).installs.insert(reach, install),
            Entry::Binding(app, binding) => _ = self.app_mut(app).bindings.insert(binding),
            Entry::Pin(app, tools) => self.app_mut(app).pin = Some(tools),
            Entry::FirstSeen(app, names) => self.app_mut(app).first_seen_read_only = Some(names),
            Entry::Membership(membership) => _ = self.memberships.insert(membership),
            Entry::Rule(id, rule) => _ = self.rules.insert(id, rule),
            Entry::Key(key) => _ = self.keys.insert(key.id.clone(), key),
        }
    }

    pub(crate) fn remove(&mut self, entry: Entry) {
        let app = entry.app().cloned();
        match entry {
            Entry::Install(app, reach, _) => _ = self.app_mut(app).installs.remove(&reach),
            Entry::Binding(app, binding) => _ = self.app_mut(app).bindings.remove(&binding),
            Entry::Pin(app, _) => self.app_mut(app).pin = None,
            Entry::FirstSeen(app, _) => self.app_mut(app).first_seen_read_only = None,
            Entry::Membership(membership) => _ = self.memberships.remove(&membership),
            Entry::Rule(id, _) => _ = self.rules.remove(&id),
            Entry::Key(key) => _ = self.keys.remove(&key.id),
        }
        if let Some(emptied) = app.filter(|app| self.apps.get(app) == Some(&AppState::default())) {
            self.apps.remove(&emptied);
        }
    }

    fn app_mut(&mut self, app: Slug) -> &mut AppState {
        self.apps.entry(app).or_default()
    }
}
