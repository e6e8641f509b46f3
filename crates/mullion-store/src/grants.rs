//! Who is signed in: people's grants to OAuth clients and their sessions in browsers, and the clients that registered.

use jiff::Timestamp;
use mullion_access::{Principal, Tenant};
use serde::{Deserialize, Serialize};

use crate::db::{Arg, Row, Session};
use crate::{Digest, Error, Result, Store};

/// The most grants that one person has in a tenant, and likewise sessions. A new one ends the one that expires first.
pub const MAX_GRANTS: i64 = 100;
/// The most registered clients that are kept though they have no grant. A new one deletes the oldest.
const MAX_UNUSED_CLIENTS: i64 = 10_000;

/// One sign-in of one person: a client's, or else a browser's session.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Grant {
    /// What it is listed and ended by. It is no secret.
    pub id: String,
    /// Whom it signs in.
    pub user: Principal,
    /// What an issuer calls that person.
    pub name: Option<String>,
    /// The tenant that it acts in.
    pub tenant: Tenant,
    /// `None` for a session.
    pub client: Option<GrantedClient>,
    /// The key that the person signed in with, if it was one.
    pub key: Option<Digest>,
    /// When the person signed in.
    pub created: Timestamp,
    /// When its client last got a token.
    pub refreshed: Option<Timestamp>,
    /// When it ends, unless it is refreshed.
    pub expires: Timestamp,
    /// What the authorization server checks its code and refresh tokens by.
    pub token_state: String,
    /// Counts its updates.
    #[serde(skip)]
    version: i64,
}

/// The client that a person agreed to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GrantedClient {
    /// Its `client_id`.
    pub id: String,
    /// What it calls itself.
    pub name: String,
    /// Where the code was sent.
    pub redirect_uri: String,
}

impl Grant {
    /// A session that begins now.
    pub fn new(id: String, user: Principal, tenant: Tenant, expires: Timestamp) -> Self {
        Self {
            id,
            user,
            name: None,
            tenant,
            client: None,
            key: None,
            created: Timestamp::now(),
            refreshed: None,
            expires,
            token_state: String::new(),
            version: 0,
        }
    }

    pub(crate) fn decode(row: &Row) -> Result<Self> {
        Ok(Self { version: row.int(1)?, ..serde_json::from_str(row.text(0)?).map_err(Error::corrupt)? })
    }

    /// How the audit log words it.
    pub(crate) fn describe(&self) -> String {
        let Self { id, user, tenant, .. } = self;
        match &self.client {
            Some(GrantedClient { id: client, name, redirect_uri }) => {
                format!(
                    "grant {id} of {user} (tenant:{tenant}) to {name:?} (client {client}, at {redirect_uri})"
                )
            }
            None => format!("session {id} of {user} (tenant:{tenant})"),
        }
    }

    /// Stores it, and deletes those of its kind that are now too many, which it gives.
    pub(crate) async fn insert(&self, session: &mut Session<'_>) -> Result<Vec<Self>> {
        // Each call adds one row, so removing a few keeps up.
        let prune = "DELETE FROM mullion_grants WHERE id IN (SELECT id FROM mullion_grants WHERE expires < $1 LIMIT 100)";
        session.run(prune, &[now()]).await?;
        let (user, tenant) = (Arg::Text(self.user.as_str()), Arg::Text(self.tenant.as_str()));
        let client = Arg::Text(self.client.as_ref().map_or("", |client| &client.id));
        let surplus = "DELETE FROM mullion_grants WHERE id IN (SELECT id FROM mullion_grants
            WHERE who = $1 AND tenant = $2 AND (client = '') = ($3 = '') ORDER BY expires DESC LIMIT 100 OFFSET $4)
            RETURNING body, version";
        let surplus = session.all(surplus, &[user, tenant, client, Arg::Int(MAX_GRANTS - 1)]).await?;
        let body = serde_json::to_string(self).map_err(Error::other)?;
        let values = [
            Arg::Text(&self.id),
            user,
            tenant,
            client,
            Arg::Int(self.expires.as_millisecond()),
            Arg::Text(&body),
        ];
        session.run("INSERT INTO mullion_grants VALUES ($1, $2, $3, $4, $5, 0, $6)", &values).await?;
        surplus.iter().map(Self::decode).collect()
    }
}

impl Store {
    /// The grant or session with this id, unless it has expired.
    #[doc(hidden)]
    pub async fn grant(&self, id: &str) -> Result<Option<Grant>> {
        let select = "SELECT body, version FROM mullion_grants WHERE id = $1 AND expires > $2";
        self.db()
            .reader()
            .optional(select, &[Arg::Text(id), now()])
            .await?
            .as_ref()
            .map(Grant::decode)
            .transpose()
    }

    /// The grants and sessions of one user, or of all, that have not expired. The newest is first.
    #[doc(hidden)]
    pub async fn grants(&self, user: Option<&Principal>) -> Result<Vec<Grant>> {
        let (all, of_user) = (
            "SELECT body, version FROM mullion_grants WHERE expires > $1",
            "SELECT body, version FROM mullion_grants WHERE expires > $1 AND who = $2",
        );
        let rows = match user {
            Some(user) => self.db().reader().all(of_user, &[now(), Arg::Text(user.as_str())]).await?,
            None => self.db().reader().all(all, &[now()]).await?,
        };
        let mut grants = rows.iter().map(Grant::decode).collect::<Result<Vec<_>>>()?;
        grants.sort_by_key(|grant| std::cmp::Reverse(grant.created));
        Ok(grants)
    }

    /// Writes `grant` back, unless it was changed or ended since it was read. Of all who try, exactly one gets true.
    #[doc(hidden)]
    pub async fn update_grant(&self, grant: &mut Grant) -> Result<bool> {
        let update = "UPDATE mullion_grants SET tenant = $3, expires = $4, body = $5, version = version + 1
            WHERE id = $1 AND version = $2";
        let body = serde_json::to_string(grant).map_err(Error::other)?;
        let values = [
            Arg::Text(&grant.id),
            Arg::Int(grant.version),
            Arg::Text(grant.tenant.as_str()),
            Arg::Int(grant.expires.as_millisecond()),
            Arg::Text(&body),
        ];
        let is_updated = self.db().writer().run(update, &values).await? > 0;
        grant.version += i64::from(is_updated);
        Ok(is_updated)
    }

    /// Stores a session. It takes no commit, since a session is looked up on each request.
    #[doc(hidden)]
    pub async fn start_session(&self, session: &Grant) -> Result<()> {
        let mut transaction = self.db().begin_write().await?;
        session.insert(&mut transaction).await?;
        transaction.commit().await
    }

    /// Deletes a session, if it is there.
    #[doc(hidden)]
    pub async fn end_session(&self, id: &str) -> Result<()> {
        self.db()
            .writer()
            .run("DELETE FROM mullion_grants WHERE id = $1 AND client = ''", &[Arg::Text(id)])
            .await
            .map(drop)
    }

    /// Stores what a client has registered.
    #[doc(hidden)]
    pub async fn register_client(&self, id: &str, registration: &str) -> Result<()> {
        let prune =
            "DELETE FROM mullion_oauth_clients WHERE id IN (SELECT id FROM mullion_oauth_clients AS known
            WHERE NOT EXISTS (SELECT 1 FROM mullion_grants WHERE client = known.id)
            ORDER BY created DESC LIMIT 100 OFFSET $1)";
        let mut transaction = self.db().begin_write().await?;
        transaction.run(prune, &[Arg::Int(MAX_UNUSED_CLIENTS - 1)]).await?;
        let values = [Arg::Text(id), now(), Arg::Text(registration)];
        transaction.run("INSERT INTO mullion_oauth_clients VALUES ($1, $2, $3)", &values).await?;
        transaction.commit().await
    }

    /// What the client with this id has registered.
    #[doc(hidden)]
    pub async fn registered_client(&self, id: &str) -> Result<Option<String>> {
        let select = "SELECT body FROM mullion_oauth_clients WHERE id = $1";
        let row = self.db().reader().optional(select, &[Arg::Text(id)]).await?;
        row.map(|row| row.text(0).map(str::to_owned)).transpose()
    }
}

fn now() -> Arg<'static> {
    Arg::Int(Timestamp::now().as_millisecond())
}
