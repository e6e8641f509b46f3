//! Gathering all of one caller's credentials for an app.

use std::sync::Arc;

use mullion::Caller;

use super::advice::MissingCredential;
use super::app::AttachedApp;
use super::bearer::BearerToken;
use super::error::Result;
use super::per::Per;
use super::refusal::RefusalWatch;
use crate::owner_credentials::OwnerCredentials;

pub(super) async fn credentials_of<'a>(
    app: &'a Arc<AttachedApp>,
    caller: &Caller,
) -> Result<Result<OwnerCredentials, MissingCredential<'a>>> {
    // An error, and not a missing credential, which would end the instance that serves the user.
    app.needs.narrowest_owner().owner_for_access(caller)?;
    let mut credentials = OwnerCredentials::default();
    for (name, secret) in &app.needs.secrets {
        let Some(value) = app.secret(&secret.per.owner(caller), name).await? else {
            return Ok(Err(MissingCredential { per: secret.per, secret: Some(name) }));
        };
        let assign = |place: &String| (place.clone(), format!("{}{value}", secret.prefix));
        credentials.headers.extend(secret.header.as_ref().map(assign));
        credentials.query.extend(secret.query.as_ref().map(assign));
        credentials.env.extend(secret.env.as_ref().map(assign));
        credentials.secrets.push(value);
    }
    if let Some(oauth) = app.needs.oauth.as_ref().filter(|oauth| oauth.per != Per::App) {
        let owner = oauth.per.owner(caller);
        let Some(grant) = app.grant(&owner).await? else {
            return Ok(Err(MissingCredential { per: oauth.per, secret: None }));
        };
        credentials.login = Some((grant.value.id, Arc::new(BearerToken::new(app.clone(), owner))));
    }
    // With a login, a 401 is about its token, and leads to a refresh.
    if app.needs.oauth.is_none() && app.needs.narrowest_owner() == Per::User {
        let watch = RefusalWatch::new(app.clone(), Per::User.owner(caller), &credentials.secrets);
        credentials.refusal_watch = Some(Arc::new(watch));
    }
    Ok(Ok(credentials))
}
