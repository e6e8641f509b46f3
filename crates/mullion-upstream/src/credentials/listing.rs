//! Whose credentials list an app's tools for everyone.

use std::sync::Arc;

use mullion::Caller;
use mullion::access::{Principal, Tenant};
use mullion_store::{Actor, Digest, Owner};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::app::AttachedApp;
use super::error::{Error, Result};
use super::lookup::credentials_of;
use super::per::Per;
use super::records::{RecordKind, encode};
use crate::owner_credentials::OwnerCredentials;

#[derive(Serialize, Deserialize)]
struct ListingAccount {
    tenant: Tenant,
    user: Principal,
    /// Of what an operator gave. The user can put others in their place by a link, and those must not list.
    own_credentials: Digest,
}

/// The account that lists the tools, and its credentials.
pub(super) async fn account(app: &Arc<AttachedApp>) -> Result<Option<(Caller, OwnerCredentials)>> {
    let account = match app.records.read::<ListingAccount>(&Owner::Shared, RecordKind::ListingAccount).await {
        // It names credentials that have been removed since.
        Err(Error::Locked(_)) if !app.records.has_locked_credentials().await? => None,
        read => read?,
    };
    let Some(ListingAccount { tenant, user, own_credentials }) = account else { return Ok(None) };
    let caller = Caller::new(user).in_tenant(tenant);
    // Read first, so that a change between the two reads cannot pass.
    let Ok(credentials) = credentials_of(app, &caller).await? else { return Ok(None) };
    let is_unchanged = digest_of_own(app, &caller).await? == own_credentials;
    Ok(is_unchanged.then_some((caller, credentials)))
}

/// After an operator has set a credential of `whose`, makes them list the tools, unless another account does.
pub(super) async fn adopt_if_vacant(
    app: &Arc<AttachedApp>,
    whose: &Caller,
    set: Per,
    by: &Actor,
) -> Result<()> {
    // A tenant's secret says nothing of whose own account is to be used with it.
    if set == Per::App || set != app.needs.narrowest_owner() {
        return Ok(());
    }
    match account(app).await {
        Ok(None) => {}
        Ok(Some(_)) | Err(Error::Locked(_)) => return Ok(()),
        Err(error) => return Err(error),
    }
    let (tenant, user) = (whose.tenant_id().clone(), whose.principal().clone());
    let account = ListingAccount { tenant, user, own_credentials: digest_of_own(app, whose).await? };
    let record = app.records.audit_record("credential.list", &set.owner(whose), "the credentials", by);
    app.records.put_audited(&Owner::Shared, RecordKind::ListingAccount, &account, record).await
}

async fn digest_of_own(app: &AttachedApp, user: &Caller) -> Result<Digest> {
    let (owner, mut parts) = (Per::User.owner(user), Vec::new());
    if app.needs.has_user_login() {
        parts.push(app.grant(&owner).await?.map(|grant| grant.value.id));
    }
    for name in app.needs.user_secret_names() {
        parts.push(app.secret(&owner, name).await?);
    }
    Ok(Digest::of(encode(&parts).expose_secret()))
}
