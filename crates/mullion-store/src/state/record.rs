//! One row of the state. The JSON of these types is part of the store's format.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::Arc;

use mullion_access::{Binding, Membership, Reach, Rule, Slug};
use serde::{Deserialize, Serialize};

use crate::{AppState, Error, Install, Key, PinnedTool, Result, RuleId, State, Touched};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StateRecord {
    Install(Slug, Reach, Install),
    Binding(Slug, Binding),
    Pin(Slug, Arc<[PinnedTool]>),
    FirstSeen(Slug, BTreeSet<String>),
    Membership(Membership),
    Rule(RuleId, Arc<Rule>),
    Key(Arc<Key>),
}

/// What a record is replaced and removed by.
pub(crate) enum RecordName<'a> {
    Install(&'a Slug, &'a Reach),
    Binding(&'a Slug, &'a Binding),
    Pin(&'a Slug),
    FirstSeen(&'a Slug),
    Membership(&'a Membership),
    Rule(RuleId),
    Key(&'a str),
}

impl RecordName<'_> {
    /// Validated names hold no tab, and free text is escaped, so two records never share a name.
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

impl StateRecord {
    pub fn decode(body: &str) -> Result<Self> {
        serde_json::from_str(body).map_err(Error::corrupt)
    }

    pub fn name(&self) -> RecordName<'_> {
        match self {
            Self::Install(app, reach, _) => RecordName::Install(app, reach),
            Self::Binding(app, binding) => RecordName::Binding(app, binding),
            Self::Pin(app, _) => RecordName::Pin(app),
            Self::FirstSeen(app, _) => RecordName::FirstSeen(app),
            Self::Membership(membership) => RecordName::Membership(membership),
            Self::Rule(id, _) => RecordName::Rule(*id),
            Self::Key(key) => RecordName::Key(&key.id),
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

    pub fn mark_in(&self, touched: &mut Touched) {
        match self {
            Self::Membership(_) => touched.groups = true,
            Self::Rule(..) => touched.rules = true,
            Self::Key(_) => touched.keys = true,
            _ => touched.apps.extend(self.app().cloned()),
        }
    }
}

impl State {
    pub(crate) fn insert(&mut self, record: StateRecord) {
        match record {
            StateRecord::Install(app, reach, install) => {
                _ = self.app_mut(app).installs.insert(reach, install)
            }
            StateRecord::Binding(app, binding) => _ = self.app_mut(app).bindings.insert(binding),
            StateRecord::Pin(app, tools) => self.app_mut(app).pin = Some(tools),
            StateRecord::FirstSeen(app, names) => self.app_mut(app).first_seen_read_only = Some(names),
            StateRecord::Membership(membership) => _ = self.memberships.insert(membership),
            StateRecord::Rule(id, rule) => _ = self.rules.insert(id, rule),
            StateRecord::Key(key) => _ = self.keys.insert(key.id.clone(), key),
        }
    }

    pub(crate) fn remove(&mut self, record: StateRecord) {
        let app = record.app().cloned();
        match record {
            StateRecord::Install(app, reach, _) => _ = self.app_mut(app).installs.remove(&reach),
            StateRecord::Binding(app, binding) => _ = self.app_mut(app).bindings.remove(&binding),
            StateRecord::Pin(app, _) => self.app_mut(app).pin = None,
            StateRecord::FirstSeen(app, _) => self.app_mut(app).first_seen_read_only = None,
            StateRecord::Membership(membership) => _ = self.memberships.remove(&membership),
            StateRecord::Rule(id, _) => _ = self.rules.remove(&id),
            StateRecord::Key(key) => _ = self.keys.remove(&key.id),
        }
        if let Some(emptied) = app.filter(|app| self.apps.get(app) == Some(&AppState::default())) {
            self.apps.remove(&emptied);
        }
    }

    fn app_mut(&mut self, app: Slug) -> &mut AppState {
        self.apps.entry(app).or_default()
    }
}
