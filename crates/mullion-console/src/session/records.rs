//! What the store knows of sessions, and of what works once. It is the same for every replica, and outlasts a restart.

use std::fmt::Display;

use jiff::Timestamp;
use mullion::access::Tenant;
use mullion::store::{Grant, Store};
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::once;
use crate::problem::Problem;

/// Names one session, or something that works until it is spent, in the store. Every copy of its cookie or URL holds the same.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Handle {
    pub id: String,
    /// When every copy stops working anyway, so that the store can forget it.
    pub(super) expires: Timestamp,
}

impl Handle {
    pub(super) fn new(expires: Timestamp) -> Result<Self, Error> {
        Ok(Self { id: once::token()?, expires })
    }

    fn ended_id(&self) -> String {
        format!("console/ended/{}", self.id)
    }
}

pub(super) struct Records(pub Store);

impl Records {
    /// A session is live while it is stored, so a new or different store cannot bring an ended one back.
    pub async fn start(&self, session: &Grant) -> Result<(), Problem> {
        self.0.start_session(session).await.map_err(unavailable("started"))
    }

    /// The tenant that it is listed in, if it is live.
    pub async fn tenant(&self, session: &Handle) -> Result<Option<Tenant>, Problem> {
        Ok(self.0.grant(&session.id).await.map_err(unavailable("checked"))?.map(|stored| stored.tenant))
    }

    /// So that the admins of the tenant that it now acts in see it.
    pub async fn move_to(&self, session: &Handle, tenant: &Tenant) -> Result<(), Problem> {
        while let Some(mut stored) = self.0.grant(&session.id).await.map_err(unavailable("checked"))? {
            stored.tenant = tenant.clone();
            if self.0.update_grant(&mut stored).await.map_err(unavailable("changed"))? {
                break;
            }
        }
        Ok(())
    }

    pub async fn end(&self, session: &Handle) -> Result<(), Problem> {
        self.0.end_session(&session.id).await.map_err(unavailable("ended"))
    }

    /// Says whether this call was the one that spent it.
    pub async fn spend(&self, handle: &Handle) -> Result<bool, Problem> {
        self.0.spend(&handle.ended_id(), handle.expires).await.map_err(unavailable("ended"))
    }

    pub async fn is_spent(&self, handle: &Handle) -> Result<bool, Problem> {
        self.0.is_spent(&handle.ended_id()).await.map_err(unavailable("checked"))
    }
}

fn unavailable<E: Display>(action: &'static str) -> impl FnOnce(E) -> Problem {
    move |cause| {
        tracing::warn!(%cause, "a console session could not be {action}");
        Problem::unavailable(format!(
            "your session could not be {action}, because the store failed: try again shortly"
        ))
    }
}
