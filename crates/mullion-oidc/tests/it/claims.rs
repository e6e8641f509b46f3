//! From claims to a user, its groups and its tenants.

use mullion_oidc::{Identity, IssuerSettings, issuer_of};
use serde_json::{Value, json};

use crate::mock::{Mock, trusting, verdict};

async fn identity(mock: &Mock, settings: IssuerSettings, claims: Value) -> Identity {
    trusting([settings]).identify(&mock.token(claims)).await.unwrap()
}

fn groups(identity: &Identity) -> Vec<&str> {
    identity.groups.iter().map(|group| group.group_name().unwrap()).collect()
}

#[tokio::test]
async fn groups_are_read_where_issuers_put_them() {
    let mock = Mock::start().await;
    for (claim, claims, expected) in [
        ("groups", json!({"groups": ["b", "a", "b"]}), &["a", "b"][..]),
        ("groups", json!({"groups": "Sales, Europe"}), &["Sales, Europe"]),
        ("groups", json!({}), &[]),
        ("groups", json!({"groups": ["", " a", "a\n", "group:a"]}), &["group:a"]),
        ("", json!({"groups": ["a"], "": ["b"]}), &[]),
        ("realm_access.roles", json!({"realm_access": {"roles": ["a"]}}), &["a"]),
        ("resource_access.my.app.roles", json!({"resource_access": {"my.app": {"roles": ["a"]}}}), &["a"]),
        ("https://example.com/roles", json!({"https://example.com/roles": ["a"]}), &["a"]),
        ("https://example.com/app.roles", json!({"https://example.com/app": {"roles": "a"}}), &["a"]),
        ("x.y", json!({"x": {"y": "nested"}, "x.y": "whole"}), &["whole"]),
        ("roles", json!({"roles": ["a"], "_claim_names": {"groups": "src1"}}), &["a"]),
    ] {
        let mut settings = mock.settings();
        settings.groups_claim = claim.into();
        assert_eq!(groups(&identity(&mock, settings, claims.clone()).await), expected, "{claim} in {claims}");
    }
}

#[tokio::test]
async fn groups_that_cannot_be_read_refuse_the_token() {
    let mock = Mock::start().await;
    let issuers = trusting([mock.settings()]);
    for (claims, why) in [
        (json!({"groups": {"a": true}}), "neither a string nor a list"),
        (json!({"groups": ["a", 1]}), "neither a string nor a list"),
        (json!({"_claim_names": {"groups": "src1"}}), "left the claim groups out"),
        (json!({"hasgroups": true}), "left the claim groups out"),
    ] {
        let verdict = verdict(&issuers, &mock.token(claims.clone())).await;
        assert!(verdict.contains(why), "{claims}: {verdict}");
    }
}

#[tokio::test]
async fn the_tenant_comes_from_the_settings_or_the_claim() {
    let mock = Mock::start().await;
    let mut settings = mock.settings();
    assert_eq!(identity(&mock, settings.clone(), json!({"org": "acme"})).await.tenant.as_str(), "default");
    settings.tenant = Some("fixed".parse().unwrap());
    assert_eq!(identity(&mock, settings.clone(), json!({"org": "acme"})).await.tenant.as_str(), "fixed");

    settings.tenant = None;
    settings.tenant_claim = Some("org".into());
    let of_two = identity(&mock, settings.clone(), json!({"org": ["zeta", "acme"]})).await;
    assert_eq!((of_two.caller().tenant(), of_two.other_tenants), ("zeta", vec!["acme".parse().unwrap()]));

    let issuers = trusting([settings]);
    for org in [json!(null), json!([]), json!(""), json!(7), json!({}), json!(["acme", "a\nb"])] {
        let verdict = verdict(&issuers, &mock.token(json!({"org": org}))).await;
        assert!(verdict.contains("claim org"), "{org}: {verdict}");
    }
}

#[tokio::test]
async fn a_user_is_its_issuer_and_its_subject() {
    let mock = Mock::start().await;
    for subject in ["support-bot", "group:admins", "auth0|5f7c", "a#b", "https://other.example.com#u1"] {
        let user = identity(&mock, mock.settings(), json!({"sub": subject})).await.user;
        assert_eq!(user.as_str(), format!("{}#{subject}", mock.url));
        assert_eq!(issuer_of(user.as_str()), Some(mock.url.as_str()));
        assert!(!user.is_group());
    }
    let issuers = trusting([mock.settings()]);
    for subject in [json!(null), json!(""), json!(7), json!("a\nb"), json!("a "), json!("a".repeat(600))] {
        let verdict = verdict(&issuers, &mock.token(json!({"sub": subject}))).await;
        assert!(verdict.contains("subject"), "{subject}: {verdict}");
    }
    for local in
        ["support-bot", "bot#2", "ops@example.com", "https://login.example.com", "https://a.example#"]
    {
        assert_eq!(issuer_of(local), None, "{local}");
    }
}

#[tokio::test]
async fn one_issuer_cannot_speak_for_another() {
    let (staff, partner) = (Mock::start().await, Mock::start().await);
    let partners_key = crate::mock::Key::new("first");
    partner.publish(&[&partners_key]);
    let issuers = trusting([(&staff, "staff:"), (&partner, "partner:")].map(|(mock, prefix)| {
        let mut settings = mock.settings();
        settings.groups_prefix = Some(prefix.into());
        settings
    }));

    let employee = issuers.identify(&staff.token(json!({"groups": ["admins"]}))).await.unwrap();
    let guest = partners_key.sign(&partner.claims(json!({"groups": ["admins", "staff:admins"]})));
    let guest = issuers.identify(&guest).await.unwrap();
    assert_eq!(groups(&employee), ["staff:admins"]);
    assert_eq!(groups(&guest), ["partner:admins", "partner:staff:admins"]);
    assert_ne!(employee.user, guest.user);
    assert_eq!(
        verdict(&issuers, &staff.token_by(&partners_key)).await,
        "the issuer has no key that fits the token"
    );
}
