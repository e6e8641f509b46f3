//! Finding an issuer's keys, and which of them count.

use aws_lc_rs::signature::{ECDSA_P384_SHA384_FIXED_SIGNING, KeyPair, RSA_PKCS1_SHA512, RSA_PSS_SHA256};
use serde_json::json;

use crate::mock::{Key, Mock, OPENID, Page, RSA, b64, pass_seconds, trusting, verdict, with};

async fn fault(mock: &Mock) -> String {
    let issuers = trusting([mock.settings()]);
    let [(url, why)] = issuers.check().await.try_into().unwrap();
    assert_eq!(url, mock.url);
    why
}

#[tokio::test]
async fn metadata_is_looked_for_in_the_prescribed_order() {
    let at_root = ["/.well-known/oauth-authorization-server", OPENID];
    let below = [
        "/.well-known/oauth-authorization-server/realms/a",
        "/.well-known/openid-configuration/realms/a",
        "/realms/a/.well-known/openid-configuration",
    ];
    for (path, places) in [("", &at_root[..]), ("/", &at_root), ("/realms/a", &below), ("/realms/a/", &below)]
    {
        for (index, place) in places.iter().enumerate() {
            let mock = Mock::undiscoverable(path).await;
            mock.put(place, mock.metadata());
            let issuers = trusting([mock.settings()]);
            assert_eq!(verdict(&issuers, &mock.token(json!({}))).await, "ok", "{path} at {place}");
            let asked: Vec<_> = mock.requests().into_iter().map(|request| request.path).collect();
            assert_eq!(asked, [&places[..=index], &["/jwks"]].concat());
        }
    }
}

#[tokio::test]
async fn a_document_without_keys_gives_way_to_the_next() {
    let mock = Mock::start().await;
    mock.put("/.well-known/oauth-authorization-server", json!({"issuer": mock.url}));
    assert_eq!(trusting([mock.settings()]).check().await, []);
}

#[tokio::test]
async fn metadata_of_another_issuer_is_refused_with_the_spelling_to_use() {
    let mock = Mock::start().await;
    mock.put(OPENID, with(mock.metadata(), json!({"issuer": format!("{}/", mock.url)})));
    assert!(fault(&mock).await.contains(&format!("\"{}/\", and `url` must be exactly that", mock.url)));
    assert_eq!(mock.count("/jwks"), 0);
}

#[tokio::test]
async fn metadata_may_refer_only_to_protected_urls() {
    let mock = Mock::start().await;
    mock.put(OPENID, with(mock.metadata(), json!({"authorization_endpoint": "javascript:void(0)"})));
    assert!(fault(&mock).await.contains("not a public https URL"));
}

#[tokio::test]
async fn redirects_stay_at_the_origin() {
    let (mock, other) = (Mock::start().await, Mock::start().await);
    mock.put("/moved", json!({"keys": [mock.key.jwk]}));
    mock.serve("/jwks", Page::Redirect("/moved".into()));
    assert_eq!(trusting([mock.settings()]).check().await, []);
    for to in [format!("{}/jwks", other.origin), "/jwks".into()] {
        mock.serve("/jwks", Page::Redirect(to));
        assert!(fault(&mock).await.contains("307"));
    }
    assert!(other.requests().is_empty());
}

#[tokio::test]
async fn answers_are_bounded_in_size_and_time() {
    let mock = Mock::start().await;
    mock.put("/jwks", json!({"keys": [mock.key.jwk], "padding": "x".repeat(1 << 20)}));
    assert!(fault(&mock).await.contains("over 1048576 bytes"));

    mock.serve("/jwks", Page::Hang);
    let time_passes = async {
        while mock.count("/jwks") < 2 {
            tokio::task::yield_now().await;
        }
        pass_seconds(5).await;
    };
    let (why, ()) = tokio::join!(fault(&mock), time_passes);
    assert!(why.contains("timed out"), "{why}");
}

#[tokio::test]
async fn every_type_of_key_works_beside_keys_that_cannot_be_read() {
    let mock = Mock::start().await;
    let mut padded = Key::rs256("padded");
    padded.jwk["n"] =
        b64([&[0], RSA.public_key().modulus().big_endian_without_leading_zero()].concat()).into();
    let keys = [
        Key::rs256("a"),
        Key::rsa("b", "RS512", &RSA_PKCS1_SHA512),
        Key::rsa("c", "PS256", &RSA_PSS_SHA256),
        Key::new("d"),
        Key::elliptic("e", "ES384", "P-384", &ECDSA_P384_SHA384_FIXED_SIGNING),
        Key::edwards("f"),
        padded,
    ];
    let mut published =
        vec![json!(7), json!({"kty": "AKP", "kid": "a"}), json!({"kty": "RSA", "n": "!", "e": "!"})];
    published.extend(keys.iter().map(|key| key.jwk.clone()));
    mock.put("/jwks", json!({"keys": published}));
    let issuers = trusting([mock.settings()]);
    for key in &keys {
        assert_eq!(verdict(&issuers, &mock.token_by(key)).await, "ok", "{}", key.header);
    }
    let without_id =
        keys[3].sign_with(json!({"kid": null, "typ": "application/AT+JWT"}), &mock.claims(json!({})));
    assert_eq!(verdict(&issuers, &without_id).await, "ok");
}

#[tokio::test]
async fn a_key_counts_only_for_what_it_is_published_for() {
    let mock = Mock::start().await;
    for changes in [json!({"use": "enc"}), json!({"key_ops": ["encrypt"]}), json!({"alg": "PS256"})] {
        mock.put("/jwks", json!({"keys": [with(mock.key.jwk.clone(), changes.clone())]}));
        let verdict = verdict(&trusting([mock.settings()]), &mock.token(json!({}))).await;
        assert_eq!(verdict, "the issuer has no key that fits the token", "{changes}");
    }
    let shared = Key::hs256("shared", b"a secret that is published");
    mock.publish(&[&shared]);
    assert!(fault(&mock).await.contains("no signing key"));
    assert!(verdict(&trusting([mock.settings()]), &mock.token_by(&shared)).await.contains("shared secret"));
}
