//! People: listing them, and removing all that is theirs.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use mullion_access::{Authority, Binding, Membership, Principal, Reach, Rule, Slug, Tenant};
use mullion_store::Change;
use serde::Serialize;

use super::{Admin, AdminError, GrantInfo, KeyInfo, Listed, Result};
use crate::{Caller, Endpoint};

/// A user, with all that names it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Person {
    /// The user id.
    pub id: Principal,
    /// What an issuer calls the person, while it is signed in.
    pub name: Option<String>,
    /// Where it comes from.
    pub source: PersonSource,
    /// The tenant that it acts in, if that is known.
    pub tenant: Option<Tenant>,
    /// The other tenants that it is in.
    pub tenants: BTreeSet<Tenant>,
    /// The groups that it is in there, directly or not. Those of a token are not known.
    pub groups: Vec<Principal>,
    /// Its stored keys.
    pub keys: Vec<KeyInfo>,
    /// Its grants and sessions.
    pub grants: Vec<GrantInfo>,
    /// The memberships that name it.
    pub memberships: Vec<Listed<Membership>>,
    /// The bindings that name it, by app.
    pub bindings: BTreeMap<Slug, Vec<Listed<Binding>>>,
    /// The rules that name it.
    pub rules: Vec<Listed<Rule>>,
    /// The apps for which it has stored a credential.
    pub credentials: BTreeSet<Slug>,
}

/// Where a [`Person`] comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PersonSource {
    /// The settings declare it.
    Config,
    /// Something that is stored names it.
    Store,
    /// A configuration declared it, and this one does not. Its stored keys are refused here.
    Suspended,
}

impl Endpoint {
    /// When a person with the caller's id was last removed from its tenant. A session that began earlier has ended.
    pub fn removed_at(&self, caller: &Caller) -> Option<Timestamp> {
        self.runtime.snapshot.load().users.removed_at(caller.principal(), caller.tenant_id())
    }

    /// Deletes what providers keep for `user` outside the store.
    pub(super) async fn purge_user(&self, reach: &Reach, user: &Principal) -> Result<()> {
        let snapshot = self.runtime.snapshot.load_full();
        for provider in snapshot.apps.values().flat_map(|record| &record.app.providers) {
            let failed =
                |why| AdminError::Invalid(format!("some data of {user} could not be deleted: {why}"));
            provider.purge(reach, Some(user)).await.map_err(failed)?;
        }
        Ok(())
    }
}

impl Admin {
    /// Everyone within reach whom the settings or the store name, in the order of their ids.
    pub async fn people(&self) -> Result<Vec<Person>> {
        let view = self.view()?;
        let mut people = People { admin: self, view: &view, by_id: BTreeMap::new() };
        let suspended = view.snapshot.users.undeclared.iter().filter(|_| self.reach.tenant().is_none());
        for id in self.users()?.iter().chain(suspended) {
            people.get(id);
        }
        for key in self.keys().await? {
            people.get(&key.user).keys.push(key);
        }
        for grant in self.grants().await? {
            let person = people.get(&grant.user);
            person.name = person.name.take().or_else(|| grant.name.clone());
            person.grants.push(grant);
        }
        for membership in self.memberships().await? {
            people.get(&membership.item.member).memberships.push(membership);
        }
        for app in view.snapshot.apps.keys() {
            for binding in self.bindings(app)? {
                people.get(&binding.item.who).bindings.entry(app.clone()).or_default().push(binding);
            }
        }
        for rule in self.rules().await? {
            people.get(&rule.item.who).rules.push(rule);
        }
        for (user, tenant, app) in self.store.users_with_secrets().await? {
            if self.reach.includes(&tenant) && view.shows_app(&app) {
                people.get(&user).credentials.insert(app);
            }
        }
        let is_listed = |person: &Person| person.id.is_user() && !view.hides_user(&person.id);
        Ok(people.by_id.into_values().filter(is_listed).collect())
    }

    /// One of the [`people`](Self::people).
    pub async fn person(&self, id: &Principal) -> Result<Person> {
        let person = self.people().await?.into_iter().find(|person| person.id == *id);
        person.ok_or_else(|| AdminError::UnknownUser(id.clone()))
    }

    /// Removes a user's keys, grants, sessions, memberships, bindings, rules, credentials, workflow states and files within reach.
    /// A later user of that id inherits nothing.
    ///
    /// A user whom the settings declare is removed by taking it out of them.
    pub async fn remove_user(&self, id: &Principal) -> Result<()> {
        let verifier = self.snapshot()?.host.verifier.clone();
        if verifier.is_some_and(|verifier| verifier.owns(id)) {
            return self.remove_token_user(id).await;
        }
        let person = self.person(id).await?;
        if person.source == PersonSource::Config {
            return Err(AdminError::Invalid(format!(
                "the configuration declares {id}, and is read-only here: take the user out of it"
            )));
        }
        self.commit([Change::RemoveUser { user: person.id, reach: self.reach.clone(), keep_denies: false }])
            .await?;
        self.endpoint.purge_user(&self.reach, id).await
    }

    /// As [`remove_user`](Self::remove_user), for a user who signs in with a token. Nothing need be stored of it.
    ///
    /// Its denies stay, since the same person can sign in again for as long as the issuer allows.
    pub async fn remove_token_user(&self, id: &Principal) -> Result<()> {
        if !id.is_user() || self.view()?.hides_user(id) {
            return Err(AdminError::UnknownUser(id.clone()));
        }
        self.commit([Change::RemoveUser { user: id.clone(), reach: self.reach.clone(), keep_denies: true }])
            .await?;
        self.endpoint.purge_user(&self.reach, id).await
    }
}

struct People<'a> {
    admin: &'a Admin,
    view: &'a super::view::View,
    by_id: BTreeMap<Principal, Person>,
}

impl People<'_> {
    fn get(&mut self, id: &Principal) -> &mut Person {
        let (reach, snapshot) = (&self.admin.reach, &self.view.snapshot);
        let users = &snapshot.users;
        self.by_id.entry(id.clone()).or_insert_with(|| {
            let by_token = snapshot.host.verifier.as_ref().and_then(|verifier| verifier.tenant_of(id));
            let tenant = reach.tenant().or(by_token.as_ref()).or(users.tenant_of(id)).cloned();
            let others = users.tenants_of(id).filter(|other| Some(*other) != tenant.as_ref());
            let subject = snapshot.policy.subject(id.clone(), tenant.clone().unwrap_or_default(), []);
            Person {
                id: id.clone(),
                name: None,
                source: match (users.is_declared(id), users.undeclared.contains(id)) {
                    (true, _) => PersonSource::Config,
                    (false, true) => PersonSource::Suspended,
                    (false, false) => PersonSource::Store,
                },
                tenants: others.filter(|_| self.admin.authority == Authority::Cluster).cloned().collect(),
                tenant,
                groups: subject.groups().cloned().collect(),
                keys: Vec::new(),
                grants: Vec::new(),
                memberships: Vec::new(),
                bindings: BTreeMap::new(),
                rules: Vec::new(),
                credentials: BTreeSet::new(),
            }
        })
    }
}
