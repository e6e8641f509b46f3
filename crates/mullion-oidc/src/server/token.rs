//! The token and revocation endpoints.

use std::time::{Duration, SystemTime};

use jiff::{SignedDuration, Timestamp};
use mullion::store::Grant;
use mullion::{Address, Caller};
use serde::Serialize;

use super::AuthorizationServer;
use super::authentication::Authentication;
use super::error::OAuthError;
use super::parameters::Parameters;
use super::secrets::{GrantSecret, RefreshState, TokenState, random_hex};
use crate::access_token::{AccessToken, Holder};
use crate::{Issuers, SignInError};

/// So also the longest that a change at an issuer goes unnoticed.
const ACCESS_TOKEN_LIFETIME: Duration = Duration::from_secs(10 * 60);
/// How long a grant lasts without a refresh.
const IDLE_LIFETIME: SignedDuration = SignedDuration::from_hours(30 * 24);
/// For so long a spent refresh token gives the same successor again, since a client's refreshes can race.
const RACE_WINDOW: SignedDuration = SignedDuration::from_secs(10);
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(20);
/// Longer than a renewal, so it runs out only if its replica has died.
const LOCK_LIFETIME: SignedDuration = SignedDuration::from_secs(30);
const LOCK_POLL: Duration = Duration::from_millis(100);

#[derive(Serialize)]
pub(super) struct TokenResponse {
    access_token: String,
    token_type: &'static str,
    expires_in: u64,
    refresh_token: String,
}

/// One request of a client that has shown who it is.
pub(super) struct TokenRequest {
    pub server: AuthorizationServer,
    pub issuers: Issuers,
    pub client_id: String,
    pub parameters: Parameters,
    pub from: Address,
}

impl TokenRequest {
    pub async fn tokens(self) -> Result<TokenResponse, OAuthError> {
        self.parameters.check_resource(&self.issuers.resource)?;
        // Each pass ends the request, unless another request has changed the grant in the meantime.
        loop {
            let tokens = match self.parameters.required("grant_type")? {
                "authorization_code" => self.redeem_code().await?,
                "refresh_token" => self.refresh().await?,
                _ => {
                    return Err(OAuthError::new(
                        "unsupported_grant_type",
                        "the grant_type must be authorization_code or refresh_token",
                    ));
                }
            };
            match tokens {
                Some(tokens) => return Ok(tokens),
                None => tokio::time::sleep(LOCK_POLL).await,
            }
        }
    }

    /// Ends the grant of an access or refresh token. One that is not valid is no error (RFC 7009).
    pub async fn revoke(self) -> Result<(), OAuthError> {
        let text = self.parameters.required("token")?;
        let secret = GrantSecret::parse(text);
        let of_access_token = AccessToken::open(&self.issuers, text).ok().flatten().map(|token| token.grant);
        let Some(id) = secret.as_ref().map(|secret| &secret.grant).or(of_access_token.as_ref()) else {
            return Ok(());
        };
        let Some((grant, state)) = self.own_grant(id).await? else { return Ok(()) };
        if secret.is_none_or(|secret| {
            state.refresh.is_some_and(|refresh| refresh.family == secret.family_digest())
        }) {
            self.end(&grant, "its client revoked it").await?;
        }
        Ok(())
    }

    async fn redeem_code(&self) -> Result<Option<TokenResponse>, OAuthError> {
        let unknown =
            || OAuthError::invalid_grant("the code is not known, has expired, or is another client's");
        let code = GrantSecret::parse(self.parameters.required("code")?).ok_or_else(unknown)?;
        let found = self.own_grant(&code.grant).await?.filter(|(_, state)| state.code == code.digest());
        let (mut grant, mut state) = found.ok_or_else(unknown)?;
        if !state.is_verified_by(self.parameters.required("code_verifier")?) {
            return Err(OAuthError::invalid_grant("the code_verifier does not match the code_challenge"));
        }
        let sent_to = grant.client.as_ref().map(|client| client.redirect_uri.as_str());
        if self.parameters.optional("redirect_uri")?.is_some_and(|uri| Some(uri) != sent_to) {
            return Err(OAuthError::invalid_grant(
                "the redirect_uri is not the one that the code was sent to",
            ));
        }
        if state.refresh.is_some() {
            return self.refuse(&grant, "its code was used twice").await;
        }
        let authentication = code.open(&state.authentication)?;
        // A new family, since the code stays in the browser's history.
        let first = GrantSecret::new(&grant.id)?;
        self.issue(&mut grant, &mut state, &authentication, &first, String::new()).await
    }

    async fn refresh(&self) -> Result<Option<TokenResponse>, OAuthError> {
        let unknown = || {
            OAuthError::invalid_grant(
                "the refresh token is not known, its grant has ended, or it is another client's",
            )
        };
        let token = GrantSecret::parse(self.parameters.required("refresh_token")?).ok_or_else(unknown)?;
        let (mut grant, mut state) = self.own_grant(&token.grant).await?.ok_or_else(unknown)?;
        let refresh = state
            .refresh
            .as_ref()
            .filter(|refresh| refresh.family == token.family_digest())
            .ok_or_else(unknown)?;
        let (mut authentication, now) = (token.open(&state.authentication)?, Timestamp::now());

        if refresh.current != token.digest() {
            let successor = token.successor(&refresh.salt);
            if refresh.current == successor.digest()
                && grant.refreshed.is_some_and(|time| now < time + RACE_WINDOW)
            {
                return self.respond(&mut grant, &authentication, &successor).await.map(Some);
            }
            return self.refuse(&grant, "a refresh token was used twice, so one may have been stolen").await;
        }
        if refresh.locked_until.is_some_and(|until| until > now) {
            return Ok(None);
        }
        if let Some(session) = &mut authentication.issuer_session {
            if !self.save_lock(&mut grant, &mut state, Some(now + LOCK_LIFETIME)).await? {
                return Ok(None);
            }
            let renewed = tokio::time::timeout(RENEWAL_TIMEOUT, session.renew(&self.issuers)).await;
            match renewed
                .unwrap_or_else(|_| Err(SignInError::Unavailable("the issuer is too slow".to_owned())))
            {
                Ok(claims) => authentication.holder = Holder::Issuer(claims),
                Err(error @ SignInError::Unavailable(_)) => {
                    state.authentication = token.seal(&authentication)?;
                    self.save_lock(&mut grant, &mut state, None).await?;
                    return Err(OAuthError::unavailable(error.to_string()));
                }
                Err(error) => return self.refuse(&grant, &error.to_string()).await,
            }
        }
        let salt = random_hex::<16>()?;
        self.issue(&mut grant, &mut state, &authentication, &token.successor(&salt), salt).await
    }

    /// Makes `next` the grant's refresh token. `None` if another request has changed the grant.
    async fn issue(
        &self,
        grant: &mut Grant,
        state: &mut TokenState,
        authentication: &Authentication,
        next: &GrantSecret,
        salt: String,
    ) -> Result<Option<TokenResponse>, OAuthError> {
        let response = self.respond(grant, authentication, next).await?;
        state.refresh = Some(RefreshState {
            family: next.family_digest(),
            current: next.digest(),
            salt,
            locked_until: None,
        });
        state.authentication = next.seal(authentication)?;
        let now = Timestamp::now();
        (grant.refreshed, grant.expires) = (Some(now), now + IDLE_LIFETIME);
        Ok(self.save(grant, state).await?.then_some(response))
    }

    /// Gives out an access token, if the person is still the grant's user, in its tenant.
    async fn respond(
        &self,
        grant: &mut Grant,
        authentication: &Authentication,
        next: &GrantSecret,
    ) -> Result<TokenResponse, OAuthError> {
        let person = self.server.person_behind(&self.issuers, &authentication.holder);
        match person.and_then(|person| person.in_tenant(&grant.tenant)) {
            Ok(caller) if *caller.principal() == grant.user => grant.name = caller.name().map(str::to_owned),
            Ok(_) => return self.refuse(grant, "the issuer now names another user").await,
            Err(why) => return self.refuse(grant, &why.to_string()).await,
        }
        let token = AccessToken {
            grant: grant.id.clone(),
            tenant: Some(grant.tenant.clone()),
            expires: SystemTime::now() + ACCESS_TOKEN_LIFETIME,
            holder: authentication.holder.clone(),
        };
        let Some(access_token) = token.seal(&self.issuers) else {
            return self.refuse(grant, "the user's claims are too long for a token").await;
        };
        Ok(TokenResponse {
            access_token,
            token_type: "Bearer",
            expires_in: ACCESS_TOKEN_LIFETIME.as_secs(),
            refresh_token: next.to_string(),
        })
    }

    async fn own_grant(&self, id: &str) -> Result<Option<(Grant, TokenState)>, OAuthError> {
        let grant = self.server.store()?.grant(id).await?;
        let grant =
            grant.filter(|grant| grant.client.as_ref().is_some_and(|client| client.id == self.client_id));
        Ok(grant.and_then(|grant| TokenState::of(&grant).map(|state| (grant, state))))
    }

    async fn save_lock(
        &self,
        grant: &mut Grant,
        state: &mut TokenState,
        until: Option<Timestamp>,
    ) -> Result<bool, OAuthError> {
        if let Some(refresh) = &mut state.refresh {
            refresh.locked_until = until;
        }
        self.save(grant, state).await
    }

    async fn save(&self, grant: &mut Grant, state: &TokenState) -> Result<bool, OAuthError> {
        state.write_to(grant)?;
        Ok(self.server.store()?.update_grant(grant).await?)
    }

    /// Ends `grant`, and tells the client why.
    async fn refuse<T>(&self, grant: &Grant, cause: &str) -> Result<T, OAuthError> {
        tracing::info!(grant = grant.id, user = %grant.user, cause, "a grant has ended");
        self.end(grant, cause).await?;
        Err(OAuthError::invalid_grant(format!("the grant has ended: {cause}")))
    }

    async fn end(&self, grant: &Grant, cause: &str) -> Result<(), OAuthError> {
        let holder = Caller::new(grant.user.clone()).via("oauth", None).with_grant(&grant.id);
        let mut actor = holder.with_address(self.from).actor();
        actor.name = grant.name.as_deref().map(Into::into);
        self.server.endpoint.end_grant(&actor, &grant.id, cause).await.map_err(OAuthError::failed)
    }
}
