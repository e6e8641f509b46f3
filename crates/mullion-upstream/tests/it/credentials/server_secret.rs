//! A server secret that is changed, or wrong.

use mullion_store::{Owner, SecretId, Store};
use mullion_upstream::Upstream;
use mullion_upstream::credentials::{CredentialState, Error, Needs, OAuth, Per, Secret, Vault};
use tempfile::tempdir;

use super::issuer::*;
use super::replica::*;
use crate::gateway::*;
use crate::mock::*;

const NEW: &str = "another-secret-of-as-many-characters";

async fn states(replica: &Replica) -> Vec<CredentialState> {
    replica.vault.list().await.unwrap().iter().map(|it| it.state).collect()
}

#[tokio::test]
async fn a_refresh_on_a_replica_that_lacks_the_new_secret_survives_the_change() {
    let (folder, issuer) = (tempdir().unwrap(), Issuer::new(NEW_HTTP).await);
    let start = async |secrets: &[&str]| {
        let needs = Needs::default().oauth(OAuth::default());
        Replica::with_secrets(folder.path(), issuer.upstream.upstream(), needs, secrets).await
    };
    let old = start(&[SECRET]).await;
    old.login("a", "account").await;
    let mut user = old.served("a").await;
    user.ok("app_echo").await;
    let gate = issuer.gate.lock().await;
    issuer.state.lock().access.clear();
    user.work().await;
    until("the refresh", || issuer.state.lock().refreshes == 1).await;

    let new = start(&[NEW, SECRET]).await;
    assert_eq!(states(&new).await, [CredentialState::OldSecret]);
    drop(gate);
    old.vault.close().await;
    assert_eq!(new.served("a").await.ok("app_echo").await, "account");
    new.vault.reseal().await.unwrap();
    assert_eq!(start(&[NEW]).await.served("a").await.ok("app_echo").await, "account");
    assert_eq!(issuer.state.lock().refreshes, 1);
}

#[tokio::test]
async fn what_is_locked_is_not_replaced_by_a_command_a_link_or_a_login() {
    let (folder, issuer) = (tempdir().unwrap(), Issuer::new(NEW_HTTP).await);
    let start = async |secret| {
        let needs =
            Needs::default().oauth(OAuth::default()).secret("token", Secret::header(Per::User, "T", ""));
        Replica::with_secrets(folder.path(), issuer.upstream.upstream(), needs, &[secret]).await
    };
    let wrong = start(NEW).await;
    let link = wrong.link("a").await;
    let right = start(SECRET).await;
    right.set("a", "kept").await.unwrap();
    right.login("a", "account").await;

    assert!(matches!(wrong.set("a", "new").await, Err(Error::Locked(_))));
    assert!(matches!(wrong.try_login("a", Some("other"), |it| it).await, Err(Error::Locked(_))));
    assert_eq!(visit(submit(&link, &[("token", "new"), ("mullion:key", "a")])).await.0, 503);
    let connection = wrong.vault.connections(&caller("a")).await.unwrap().remove(0);
    assert!(connection.locked && connection.link.is_none());
    assert_has(&start(NEW).await.last_error().await, "is locked");
    assert_eq!(states(&wrong).await, [CredentialState::Locked; 2]);
    assert_eq!(right.served("a").await.ok("app_echo").await, "account");

    // Once they are removed on purpose, the app can be set up again.
    assert!(wrong.vault.disconnect(&slug(), &caller("a"), &operator()).await.unwrap());
    wrong.set("a", "new").await.unwrap();
    wrong.login("a", "other").await;
    assert_eq!(wrong.served("a").await.ok("app_echo").await, "other");
}

#[tokio::test]
async fn a_short_secret_seals_nothing_but_opens_what_it_sealed() {
    let (store, short) = (Store::open("sqlite::memory:").await.unwrap(), "short".into());
    let attached = Vault::new(&store, &short).attach(slug(), Upstream::command(PUPPET), Needs::default());
    assert!(matches!(attached, Err(Error::WeakSecret(_))));
    assert!(matches!(Vault::open(&store, Some(&short), &[]).await, Err(Error::WeakSecret(_))));

    let id = SecretId { app: slug(), owner: Owner::Shared, name: "token".into() };
    store.secrets(&short).put(&id, &"value".into()).await.unwrap();
    Vault::open(&store, Some(&NEW.into()), &[short]).await.unwrap().reseal().await.unwrap();
    assert_eq!(Vault::new(&store, &NEW.into()).list().await.unwrap()[0].state, CredentialState::Ready);
}
