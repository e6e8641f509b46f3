//! Checks that a replica has the secret that the others have. With another it cannot open their sessions.

use std::convert::Infallible;
use std::time::Duration;

use mullion::store::{Location, Store};
use secrecy::SecretString;

use super::Gateway;
use super::condition::SecretCheck;

const CHECK_EVERY: Duration = Duration::from_secs(5);

impl SecretCheck {
    /// What to tell an operator.
    pub fn problem(self) -> Option<&'static str> {
        match self {
            Self::Shared => None,
            Self::Wrong => Some(
                "its `secret` is not the one that this store's replicas share. Give it that one, or add that one to \
                 `old_secrets`. If it is lost, run `mullion secret purge --yes`",
            ),
            Self::Superseded => {
                Some("another replica has replaced its `secret`. Restart it with the new one")
            }
        }
    }
}

impl Gateway {
    /// Makes the first check. It is the only one that can replace an old secret, so two replicas never take turns.
    pub async fn check_secret(&self) {
        let old_secrets: Vec<_> = self.loaded.config.server.old_secrets.iter().map(Into::into).collect();
        self.compare_secret(&old_secrets, SecretCheck::Wrong).await;
    }

    /// A replica that was right stays ready, or a change of the secret would take all but one out at once.
    pub async fn keep_checking_secret(&self) -> Infallible {
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            let was_wrong = self.condition.borrow().secret == SecretCheck::Wrong;
            self.compare_secret(&[], if was_wrong { SecretCheck::Wrong } else { SecretCheck::Superseded })
                .await;
        }
    }

    /// Makes this config's secret the shared one.
    pub async fn reset_secret(&self) -> Result<(), mullion::store::Error> {
        match (self.shared_store(), &self.loaded.config.server.secret) {
            (Some(store), Some(secret)) => store.reset_secret(&secret.into()).await,
            _ => Ok(()),
        }
    }

    async fn compare_secret(&self, replaces: &[SecretString], if_other: SecretCheck) {
        let secret = self.loaded.config.server.secret.as_ref().map(Into::into);
        let Some(store) = self.shared_store() else { return };
        // The lease tells of a store that cannot be reached.
        let Ok(is_shared) = store.claim_secret(secret.as_ref(), replaces).await else { return };
        let check = if is_shared { SecretCheck::Shared } else { if_other };
        let has_changed =
            self.condition.send_if_modified(|it| std::mem::replace(&mut it.secret, check) != check);
        if let Some(problem) = check.problem().filter(|_| has_changed) {
            tracing::error!("this replica is at odds with the others: {problem}");
        }
    }

    fn shared_store(&self) -> Option<&Store> {
        self.endpoint.store().filter(|store| matches!(store.location(), Location::Postgres(_)))
    }
}
