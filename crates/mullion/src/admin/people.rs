//! People: listing them, and removing all that is theirs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashSet;
use jiff::Timestamp;
use mullion_access::{Authority, Binding, Membership, Principal, Reach, Rule, Slug, Tenant};
use mullion_store::Change;
use serde::Serialize;

use super::access::{memberships, rules};
use super::view::View;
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
        self.runtime.snapshot.load().users.removed_at(caller.principal(), caller.tenant_id())?.try_into().ok()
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
        let mut people = self.gather(None).await?;
        people.add_credentials(None).await?;
        Ok(people.listed())
    }

    /// The ids of the [`people`](Self::people), less those who belong to other tenants. They are much quicker to get.
    pub async fn people_ids(&self) -> Result<Vec<Principal>> {
        let view = self.view()?;
        let recorded = self.store.users_with_records(self.reach.tenant()).await?;
        let mut others: Vec<_> = {
            let writer = self.endpoint.runtime.writer.lock().await;
            // What holds for the whole cluster does not make a user of one tenant a person of another.
            // This rules out nearly every mention, so it is asked first.
            let brings_in = |id: &Principal, reach: &Reach| {
                id.is_user() && (reach.tenant().is_some() || view.snapshot.users.tenant_of(id).is_none())
            };
            let bindings = view.snapshot.apps.values().flat_map(|record| record.bindings());
            let bound = bindings.map(|it| (&it.who, &it.reach));
            let members = memberships(&writer).map(|(it, _)| (&it.member, &it.reach));
            let ruled = rules(&writer).filter(|(it, _)| brings_in(&it.who, &it.reach) && view.shows_rule(it));
            let mentions =
                bound.chain(members).filter(|(id, reach)| brings_in(id, reach) && view.shows(id, reach));
            let suspended = view.snapshot.users.undeclared.iter().filter(|_| self.reach.tenant().is_none());
            let named = mentions
                .map(|(id, _)| id)
                .chain(ruled.map(|(it, _)| &it.who))
                .chain(suspended)
                .chain(&recorded);
            named
                .filter(|id| id.is_user() && !self.knows_user(&view, id) && !view.hides_user(id))
                .cloned()
                .collect()
        };
        others.sort_unstable();
        others.dedup();
        let mut ids: Vec<_> = self.users_in(&view).cloned().collect();
        if !others.is_empty() {
            ids.extend(others);
            // The stable sort merges the two runs.
            ids.sort();
        }
        Ok(ids)
    }

    /// Those of the [`people`](Self::people) who have these ids, without their [`credentials`](Person::credentials).
    pub async fn people_among(&self, ids: &[Principal]) -> Result<Vec<Person>> {
        Ok(self.gather(Some(ids)).await?.listed())
    }

    /// One of the [`people`](Self::people), or anyone who signs in with a token.
    pub async fn person(&self, id: &Principal) -> Result<Person> {
        let mut people = self.gather(Some(std::slice::from_ref(id))).await?;
        people.add_credentials(Some(id)).await?;
        if people.view.snapshot.host.verifier.as_ref().is_some_and(|verifier| verifier.owns(id)) {
            people.get(id);
        }
        people.listed().pop().ok_or_else(|| AdminError::UnknownUser(id.clone()))
    }

    /// All that names those with these `ids`, or anyone.
    async fn gather(&self, ids: Option<&[Principal]>) -> Result<People<'_>> {
        let view = self.view()?;
        let wanted: Option<HashSet<_>> = ids.map(|ids| ids.iter().collect());
        let is_wanted = |id: &Principal| wanted.as_ref().is_none_or(|wanted| wanted.contains(id));
        let mut people = People { admin: self, view: view.clone(), by_id: BTreeMap::new() };
        let users = &view.snapshot.users;
        let suspended = users.undeclared.iter().filter(|id| is_wanted(id) && self.reach.tenant().is_none());
        for id in ids
            .unwrap_or_else(|| users.sorted_ids())
            .iter()
            .filter(|id| self.knows_user(&view, id))
            .chain(suspended)
        {
            people.get(id);
        }
        for key in self.keys_where(|key| is_wanted(&key.user)).await? {
            people.get(&key.user).keys.push(key);
        }
        let owners: Vec<_> = ids.map_or_else(|| vec![None], |ids| ids.iter().map(Some).collect());
        for owner in owners {
            for grant in self.grants_of(owner).await? {
                let person = people.get(&grant.user);
                person.name = person.name.take().or_else(|| grant.name.clone());
                person.grants.push(grant);
            }
        }
        for membership in self.memberships_where(|it| is_wanted(&it.member)).await? {
            people.get(&membership.item.member).memberships.push(membership);
        }
        for (app, record) in view.snapshot.apps.iter() {
            for binding in self.bindings_where(&view, record, |it| is_wanted(&it.who)) {
                people.get(&binding.item.who).bindings.entry(app.clone()).or_default().push(binding);
            }
        }
        for rule in self.rules_where(|rule| is_wanted(&rule.who)).await? {
            people.get(&rule.item.who).rules.push(rule);
        }
        Ok(people)
    }

    /// Removes a user's keys, grants, sessions, memberships, bindings, rules, credentials, workflow states and files within reach.
    /// A later user of that id inherits nothing.
    ///
    /// A user whom the settings declare is removed by taking it out of them. The removal is refused while a key that
    /// the user made for another would lose a deny or a guard by it.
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
        if self.has_key_from_outside(id).await {
            return Err(AdminError::Invalid(format!(
                "{id} has a key of another tenant that can act in this one: off-board the user, or deny it everything"
            )));
        }
        self.refuse_if_keys_are_freed(id, false).await?;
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
        self.refuse_if_keys_are_freed(id, true).await?;
        self.commit([Change::RemoveUser { user: id.clone(), reach: self.reach.clone(), keep_denies: true }])
            .await?;
        self.endpoint.purge_user(&self.reach, id).await
    }
}

struct People<'a> {
    admin: &'a Admin,
    view: Arc<View>,
    by_id: BTreeMap<Principal, Person>,
}

impl People<'_> {
    /// Adds the credentials of `user`, or of all.
    async fn add_credentials(&mut self, user: Option<&Principal>) -> Result<()> {
        for (user, tenant, app) in self.admin.store.users_with_secrets(user).await? {
            if self.admin.reach.includes(&tenant) && self.view.shows_app(&app) {
                self.get(&user).credentials.insert(app);
            }
        }
        Ok(())
    }

    fn listed(self) -> Vec<Person> {
        self.by_id.into_values().filter(|it| it.id.is_user() && !self.view.hides_user(&it.id)).collect()
    }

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
