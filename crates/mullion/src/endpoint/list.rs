//! A caller's lists, and the form in which each app appears in them.

use std::collections::HashSet;
use std::sync::Arc;

use mullion_surface::{ActionSet, Dialect, View};
use mullion_wire::{Introduction, List, Revision, RpcError};

use super::pieces::{Piece, join};
use super::standing::Standing;
use crate::builtins::Need;
use crate::catalogue::{Condition, Gate, Served};

/// One app, or one slug's built-ins, as a caller is shown it.
#[derive(Clone)]
pub(crate) struct Shown {
    pub served: Arc<Served>,
    pub actions: ActionSet,
    pub view: View,
}

impl Standing {
    /// Gives the caller's apps their bounded time to start, since some clients list only once.
    pub async fn settled(self) -> Result<Self, RpcError> {
        let is_waiting =
            |standing: &Self| standing.snapshot.starting && standing.conditions().any(Condition::is_starting);
        if !is_waiting(&self) {
            return Ok(self);
        }
        let deadline = self.core.started.checked_add(self.snapshot.host.first_list_wait);
        self.core.wait_until(deadline, |_| !self.renew().is_ok_and(|now| is_waiting(&now))).await;
        self.renew().inspect(|now| {
            if is_waiting(now) {
                now.core.slow_start_warning.call_once(|| now.warn_of_slow_start());
            }
        })
    }

    fn warn_of_slow_start(&self) {
        let starting = self.snapshot.apps.iter().filter(|(_, entry)| entry.condition.is_starting());
        let apps: Vec<_> = starting.map(|(slug, _)| slug.as_str()).collect();
        tracing::warn!(
            ?apps,
            "answered without apps that are still starting; for a client that lists only once, raise `first_list_wait`"
        );
    }

    pub async fn list(&self, list: List, revision: Revision) -> Result<Vec<Piece>, RpcError> {
        let mut pieces = Vec::new();
        if list == List::Tools {
            for Shown { served, actions, view } in self.shown(revision).await? {
                pieces.push(self.core.pieces.get(&served, actions, view));
            }
        } else {
            // Of two apps that list one URI, the first has it.
            let mut seen = HashSet::new();
            let items = self.content_apps().filter_map(|served| served.content.items(list)).flatten();
            let entries = items.filter(|(key, _)| seen.insert(*key)).map(|(_, item)| item.listed.as_str());
            pieces.push(join(entries));
        }
        pieces.retain(|piece| !piece.is_empty());
        Ok(pieces)
    }

    /// A number that changes when the list does.
    pub async fn digest(&self, list: List, revision: Revision) -> Result<u64, RpcError> {
        let pieces = &self.core.pieces;
        if list != List::Tools {
            return Ok(pieces.hash(self.list(list, revision).await?));
        }
        let shown = self.shown(revision).await?.into_iter();
        let digests =
            shown.filter_map(|Shown { served, actions, view }| pieces.digest(&served, actions, view));
        Ok(pieces.hash(digests.collect::<Vec<_>>()))
    }

    pub fn content_apps(&self) -> impl Iterator<Item = &Arc<Served>> {
        self.apps().filter(|served| self.has_content_of(served))
    }

    pub fn introduce(&self) -> Introduction {
        let instructions = self.content_apps().filter_map(|served| {
            let text = served.content.instructions.as_ref()?;
            Some(served.slug.as_ref().map_or_else(|| text.clone(), |slug| format!("# {slug}\n{text}")))
        });
        let alone = self.snapshot.alone.as_ref().and_then(Condition::served);
        let mut introduction = Introduction::default();
        introduction.instructions = instructions.reduce(|all, text| all + "\n\n" + &text);
        // An app with prompts can be installed at any time, and a handshake happens once.
        introduction.beyond_tools =
            !self.snapshot.apps.is_empty() || alone.is_none_or(|served| !served.content.is_empty());
        introduction.tasks = self.apps().any(|served| served.has_tasks);
        introduction
    }

    /// What the caller's tool list is compiled from: apps in slug order, then built-ins.
    pub async fn shown(&self, revision: Revision) -> Result<Vec<Shown>, RpcError> {
        let dialect = if revision.has_handshake() { Dialect::Handshake } else { Dialect::Stateless };
        let mut apps = Vec::new();
        for served in self.apps().collect::<Vec<_>>() {
            let (form, toon) = self.form_of(served);
            let view = View::new(form).with_toon(toon).with_dialect(dialect);
            let mut shown = Shown { served: served.clone(), actions: self.allowed(served), view };
            if !served.steps.is_empty() && revision.lists_may_follow_calls() {
                Box::pin(self.follow_workflows(&mut shown)).await;
            }
            apps.extend((!shown.actions.is_empty()).then_some(shown));
        }
        #[cfg(feature = "tokens")]
        if let Some(budget) = self.snapshot.host.budget {
            apps = self.fit(apps, budget, dialect).await?;
        }
        let on_demand =
            apps.iter().any(|shown| shown.view.form.is_on_demand()) || self.defaults_to_on_demand();
        apps.extend(self.builtins(on_demand, dialect));
        Ok(apps)
    }

    pub(super) fn builtins(&self, on_demand: bool, dialect: Dialect) -> impl Iterator<Item = Shown> {
        self.snapshot.builtins.values().filter_map(move |served| {
            let Gate::Needs(needs) = &served.gate else { return None };
            // A group's actions stand together, and share a need.
            let mut last = (Need::OnDemandForm, on_demand);
            let mut shown = |need: Need| {
                if need != last.0 {
                    last = (need, if need == Need::OnDemandForm { on_demand } else { self.meets(need) });
                }
                last.1
            };
            let ids = served.catalog.actions().map(|(id, _)| id);
            let actions = ids.zip(needs).filter(|(_, need)| shown(**need)).map(|(id, _)| id).collect();
            Some(Shown { served: served.clone(), actions, view: served.catalog.view().with_dialect(dialect) })
        })
    }

    /// Takes out the actions that the caller's state forbids, and shortens those of a workflow not yet begun.
    async fn follow_workflows(&self, shown: &mut Shown) {
        let mut states = std::collections::HashMap::new();
        for (action, step) in &shown.served.steps {
            if !shown.actions.contains(*action) {
                continue;
            }
            let workflow = &step.workflow;
            if !states.contains_key(&workflow.name) {
                let state = self.core.flows.state(&self.asker.caller, &shown.served, workflow).await;
                states.insert(
                    &workflow.name,
                    state
                        .inspect_err(|error| tracing::error!(%error, "could not read a workflow's state"))
                        .ok(),
                );
            }
            match states.get(&workflow.name).and_then(Option::as_ref).filter(|state| step.allows(state)) {
                None => shown.actions.remove(*action),
                Some(state) if *state == workflow.initial => shown.view.compact.insert(*action),
                Some(_) => {}
            }
        }
    }
}
