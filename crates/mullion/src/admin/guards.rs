//! Guards, and the calls that they have made wait.

use std::collections::BTreeSet;
use std::sync::Arc;

use mullion_access::{Pattern, Principal, Reach, Slug};
use mullion_guard::{Approval, Guard, argument_names};
use mullion_store::{ApprovalRequest, Change, Outcome, RuleId};

use super::{Admin, AdminError, Listed, Result};
use crate::caller::Caller;
use crate::catalogue::{AppGuards, input_schema};
use crate::endpoint::approvals::MAX_LISTED;

impl Admin {
    /// The guards that count within reach.
    pub async fn guards(&self) -> Result<Vec<Listed<Guard>>> {
        let view = self.view()?;
        let writer = self.endpoint.runtime.writer.lock().await;
        let declared = writer.settings.guards.iter().map(|guard| (guard, None));
        let stored = writer.stored.state.apps.values().flat_map(|app| &app.guards);
        let all = declared.chain(stored.map(|(id, (guard, set_by))| (guard, Some((*id, *set_by)))));
        let is_shown = |guard: &Guard| {
            view.shows_app(&guard.app)
                && view.shows(guard.who.as_ref().unwrap_or(&Principal::everyone()), &guard.reach)
        };
        let listed = all.filter(|(guard, _)| is_shown(guard)).map(|(guard, stored)| {
            let mut guard = Guard::clone(guard);
            guard.except.retain(|who| view.shows_name(who));
            if let Some(Approval::Approvers(approvers)) = &mut guard.approval {
                approvers.retain(|who| view.shows_name(who));
            }
            let reach = guard.reach.clone();
            Listed {
                id: stored.map(|(id, _)| id),
                ..self.listed(guard, &reach, stored.map(|(_, set_by)| set_by))
            }
        });
        Ok(listed.collect())
    }

    /// Those of the [guards](Self::guards) that cover `caller`.
    pub async fn guards_of(&self, caller: &Caller) -> Result<Vec<Listed<Guard>>> {
        let (snapshot, shown) = (self.snapshot()?, self.guards().await?);
        let subject = snapshot.subject(caller);
        Ok(shown.into_iter().filter(|guard| guard.item.covers(&subject)).collect())
    }

    /// Stores a guard, and gives its number. One for the whole cluster counts within reach.
    ///
    /// One that names a tool or an argument that its ready app lacks is refused, with the name that was probably meant.
    pub async fn add_guard(&self, guard: Guard) -> Result<RuleId> {
        match self.commit([Change::AddGuard(self.checked_guard(guard).await?)]).await?.pop() {
            Some(Outcome::RuleAdded(id)) => Ok(id),
            _ => Err(AdminError::Invalid("the guard was not stored".to_owned())),
        }
    }

    /// `guard` as this admin would store it, if it may.
    pub(super) async fn checked_guard(&self, guard: Guard) -> Result<Guard> {
        let guard = if guard.reach == Reach::Cluster { guard.within(self.reach.clone()) } else { guard };
        self.require(&guard.reach)?;
        guard.validate().map_err(|error| AdminError::Invalid(error.to_string()))?;
        let approvers =
            if let Some(Approval::Approvers(approvers)) = &guard.approval { &approvers[..] } else { &[] };
        for who in guard.who.iter().chain(&guard.except).chain(approvers).filter(|who| !who.is_everyone()) {
            self.check_principal(who).await?;
        }
        if let Some(app) = self.record(&guard.app)?.readiness.ready()
            && let Some(problem) = AppGuards::new(app, [Arc::new(guard.clone())])
                .all()
                .iter()
                .find_map(|it| it.problems().next())
        {
            return Err(AdminError::Invalid(problem));
        }
        Ok(guard)
    }

    /// The stored guard with this number.
    pub async fn guard(&self, id: RuleId) -> Result<Listed<Guard>> {
        let guard = self.guards().await?.into_iter().find(|guard| guard.id == Some(id));
        Ok(guard.ok_or_else(|| mullion_store::Error::NotFound(format!("guard {id}")))?)
    }

    /// Removes a stored guard.
    pub async fn remove_guard(&self, id: RuleId) -> Result<bool> {
        let guard = self.guard(id).await?.item;
        self.require(&guard.reach)?;
        self.change([Change::RemoveGuard(id)]).await
    }

    /// The arguments that a guard on these `tools` of the app, or on all, can name.
    pub fn argument_names(&self, app: &Slug, tools: Option<&[Pattern]>) -> Result<BTreeSet<String>> {
        let record = self.record(app)?;
        let actions = record.readiness.ready().into_iter().flat_map(|app| app.catalog.actions());
        let covered = actions.filter(|(_, it)| {
            tools.is_none_or(|tools| tools.iter().any(|tool| it.names().any(|name| tool.matches(name))))
        });
        Ok(covered.flat_map(|(_, action)| argument_names(&input_schema(action))).collect())
    }

    /// The actions that the app's guards withhold, and the arguments that look like guarded ones but are not checked.
    pub fn guard_warnings(&self, app: &Slug) -> Result<Vec<String>> {
        self.require(&Reach::Cluster)?;
        Ok(self.snapshot()?.guards.get(app).map(|guards| guards.warnings()).unwrap_or_default())
    }

    /// The [warnings](Self::guard_warnings) that `guard` alone gives.
    pub fn warnings_of_guard(&self, guard: &Guard) -> Result<Vec<String>> {
        self.require(&Reach::Cluster)?;
        let record = self.record(&guard.app)?;
        let fitted = record.readiness.ready().map(|app| AppGuards::new(app, [Arc::new(guard.clone())]));
        Ok(fitted.map(|guards| guards.warnings()).unwrap_or_default())
    }

    /// The calls within reach that wait for a person, newest first. The admin right answers none of them.
    pub async fn waiting_approvals(&self) -> Result<Vec<ApprovalRequest>> {
        self.snapshot()?;
        Ok(self.store.approvals(self.reach.tenant(), true, MAX_LISTED, |_| true).await?)
    }

    /// The request with this id, if it is within reach.
    pub async fn approval(&self, id: &str) -> Result<ApprovalRequest> {
        self.snapshot()?;
        let request = self.store.approval(id).await?.filter(|request| self.reach.includes(&request.tenant));
        Ok(request.ok_or_else(|| mullion_store::Error::NotFound("request with that id".to_owned()))?)
    }

    /// The newest `limit` requests within reach that were answered or have expired.
    pub async fn approval_history(&self, limit: usize) -> Result<Vec<ApprovalRequest>> {
        self.snapshot()?;
        Ok(self.store.approvals(self.reach.tenant(), false, limit, |_| true).await?)
    }
}
