//! The latest access token of each of a user's clients, to compare a page's session with.
//!
//! A user's groups can change during a session, and an issuer can tell each client of different groups.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use mullion::access::{Principal, Tenant};
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use crate::Identity;

/// How long a page may trust one access token. Clients' tokens are remembered for as long.
pub const MAX_SESSION: Duration = Duration::from_secs(60 * 60);

const MAX_USERS: usize = 50_000;
const MAX_CLIENTS_PER_USER: usize = 16;

/// Why a page's token could allow more than a token of the same user's client does.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TokenMismatch {
    /// A token that is no older has other groups or tenants.
    #[error("your client's token is newer than this sign-in, and has other groups or tenants: sign in again")]
    Outdated,
    /// An older token that is still valid has a group that the page's lacks, so a deny on it would be missed.
    #[error(
        "your client's token has `{0}`, and this sign-in's does not. If you have left that group, sign in \
         again in your client first. Otherwise the issuer must put the same groups in both tokens"
    )]
    MissingGroup(Principal),
}

pub(crate) struct RecentTokens(Cache<Principal, Arc<Mutex<Vec<SeenToken>>>>);

struct SeenToken {
    identity: Identity,
    forget_at: SystemTime,
}

impl Default for RecentTokens {
    fn default() -> Self {
        Self(Cache::new(MAX_USERS))
    }
}

impl RecentTokens {
    pub fn record(&self, identity: &Identity) {
        let Ok(tokens) = self.0.get_or_insert_with(&identity.user, || Ok::<_, Infallible>(Arc::default()));
        let mut tokens = tokens.lock();
        if let Some(index) = tokens.iter().position(|seen| seen.identity.client == identity.client) {
            if tokens[index].identity.issued > identity.issued {
                return;
            }
            tokens.remove(index);
        } else if tokens.len() == MAX_CLIENTS_PER_USER {
            tokens.remove(0);
        }
        tokens.push(SeenToken { identity: identity.clone(), forget_at: SystemTime::now() + MAX_SESSION });
    }

    pub fn check(&self, page: &Identity) -> Result<(), TokenMismatch> {
        let Some(tokens) = self.0.get(&page.user) else { return Ok(()) };
        let now = SystemTime::now();
        for SeenToken { identity: client, .. } in tokens.lock().iter().filter(|seen| seen.forget_at > now) {
            if client.issued >= page.issued && !is_alike(client, page) {
                return Err(TokenMismatch::Outdated);
            }
            if client.expires > now
                && let Some(group) =
                    client.groups.iter().find(|group| page.groups.binary_search(group).is_err())
            {
                return Err(TokenMismatch::MissingGroup(group.clone()));
            }
        }
        Ok(())
    }
}

fn is_alike(first: &Identity, second: &Identity) -> bool {
    first.groups == second.groups && tenants(first) == tenants(second)
}

fn tenants(identity: &Identity) -> BTreeSet<&Tenant> {
    identity.other_tenants.iter().chain([&identity.tenant]).collect()
}
