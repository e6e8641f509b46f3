use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::classify::{Grade, grade};
use super::{Masker, Secrets};

fn masker_of(secrets: &[&str]) -> Masker {
    let mut all = Secrets::default();
    secrets.iter().for_each(|secret| all.add(secret));
    all.masker()
}

fn mask_json(masker: &Masker, json: &str) -> String {
    let mut json = RawValue::from_string(json.to_owned()).unwrap();
    masker.json(&mut json);
    json.get().to_owned()
}

#[track_caller]
fn assert_grade(expected: Grade, assignments: &str) {
    let pairs = assignments.split('|').map(|it| it.trim().split_once('=').unwrap());
    let wrong: Vec<_> = pairs.filter(|(name, value)| grade(name, value) != expected).collect();
    assert!(wrong.is_empty(), "not {expected:?}: {wrong:?}");
}

#[test]
fn ordinary_values_are_not_secrets() {
    assert_grade(
        Grade::Ordinary,
        "DEBUG=true | X=production | X=us-east-1 | X=ap-southeast-2 | X=northamerica-northeast1 | X=8080
        | X=/srv/data | X=/tmp/.tmpA8f7d6e5c4b3a2f1/db | X=C:\\Users\\me | X=data/run-8f7d6e5c.db
        | X=db.internal.example.com | X=db-7f3a9c2e41.c9akc.us-east-1.rds.amazonaws.com:5432 | X=10.0.12.7:6379
        | X=https://api.example.com/v1 | X=ops@example.com | X=America/Argentina/Buenos_Aires | X=en_US.UTF-8
        | X=gpt-4o-mini | MODEL=claude-sonnet-4-20250514 | X=1.22.3-beta.1 | X=2025-01-01 | X=application/json
        | X=repos,issues,pull_requests | X=--max-old-space-size=4096 | X=Hello from the config! | X=readOnlyMode
        | X=123456789012 | BUCKET=acme-prod-7f3a9c2e | GITHUB_ORG=modelcontextprotocol | TEAM_ID=T01234ABCDE
        | AUTH_ENABLED=yes | TOKEN_LIMIT=4096 | AUTH_PROVIDER=keycloak | SORT_KEY=created_at
        | TOKEN_URL=https://login.example.com/token | SSH_KEY=/home/Alice/keys/deploy2 | GIT_AUTHOR_NAME=Ann Lee",
    );
}

#[test]
fn secrets_are_known_by_their_name_or_their_look() {
    assert_grade(
        Grade::Secret,
        "API_KEY=hunter2 | DB_PASSWORD=swordfish | TOKEN_A=alpha-bravo | ACCOUNT_PIN=84629173 | apiKey=a b c d e
        | AWS_SECRET_ACCESS_KEY=/JalrXUtnFEMI/K7MDENG/bPxRfiCY | X=sk-live-4f9a8b7c6d5e | X=canary-7f3a9c2e41
        | X=Tr0ub4dor&3 | X=p@ssw0rd! | X=zq81-kd93-pp20-x7aa | X=hunter2hunter2 | X=super-secret-value
        | X=0b5e1c1e-9d1f-4c57-8a3e-2f6f0c7d9b11 | X=xkqjzwvbnmtrplsd | X=aBcDeFgHiJkL | X=4111111111111111
        | X=eyJhbGciOi.eyJzdWIiOiIx.SflKxwRJSM | APP_NAME=q8Zr2LmX9vTb4NcY7wKd | TEAM_ID=ghp_q8Zr2LmX9vTb4NcY7wKd",
    );
}

#[test]
fn what_may_be_data_too_is_masked_only_beside_its_name() {
    assert_grade(
        Grade::Ambiguous,
        "DB_PASSWORD=postgres | API_KEY=abc | AUTH=interactive | X=correct-horse-battery-staple
        | WORKSPACE_ID=0b5e1c1e-9d1f-4c57-8a3e-2f6f0c7d9b11",
    );
    let mut secrets = Secrets::default();
    secrets.add_variable("DB_PASSWORD", "postgres");
    secrets.add_variable("DATABASE_URL", "postgres://postgres:postgres@localhost/postgres");
    let masker = secrets.masker();
    assert_eq!(masker.text("DB_PASSWORD=postgres for postgres"), "DB_PASSWORD=[secret] for postgres");
    assert_eq!(masker.text("postgres://postgres:postgres@db"), "postgres://postgres:[secret]@db");
    assert_eq!(
        mask_json(&masker, r#"{"DB_PASSWORD":"postgres","user":"postgres"}"#),
        r#"{"DB_PASSWORD":"[secret]","user":"postgres"}"#
    );
    assert_eq!(secrets.log_masker().text("using postgres"), "using [secret]");
}

#[test]
fn secrets_are_found_in_headers_urls_arguments_and_documents() {
    let mut secrets = Secrets::default();
    secrets.add_header("Authorization", "Bearer token-one");
    secrets.add_header("Proxy-Authorization", &format!("Basic {}", STANDARD.encode("ann:pass-two")));
    secrets.add_header("Cookie", "theme=dark; sid=a8f7d6e5c4b3");
    secrets.add_header("X-Api-Version", "2022-11-28");
    secrets.add_url(
        "https://bob:pass%2Fthree@abc123def456ghi789.example.com/s/NjQ3ZmM5ZTAtYWJjZA11?v=2&key=key-four",
    );
    secrets.add_variable("HEADERS", r#"{"Authorization": "Bearer token-five", "Version": "2022-06-28"}"#);
    secrets.add_arguments([
        "-y",
        "@modelcontextprotocol/server-filesystem@2025.8.21",
        "/tmp/a8f7d6e5c4b3a2f1a8f7/files",
        "--token",
        "token-six",
        "--api-key=key-seven",
        "-e",
        "INNOCENT=zq81kd93pp20",
        "--header",
        "X-Key: key-eight",
        "postgres://app:pass-nine@db/main",
        "ghp_q8Zr2LmX9vTb4NcY7wKd",
    ]);
    let masker = secrets.masker();
    let hidden = "token-one pass-two a8f7d6e5c4b3 pass/three pass%2Fthree NjQ3ZmM5ZTAtYWJjZA11 key-four token-five \
                  token-six key-seven zq81kd93pp20 key-eight pass-nine ghp_q8Zr2LmX9vTb4NcY7wKd";
    let logins = ["ann:pass-two", "bob:pass/three"].map(|login| STANDARD.encode(login));
    for secret in hidden.split(' ').chain(logins.iter().map(String::as_str)) {
        assert_eq!(masker.text(&format!("<{secret}>")), "<[secret]>", "{secret}");
    }
    let ordinary = "Bearer ann bob dark 2022-11-28 2022-06-28 abc123def456ghi789.example.com v=2 db/main \
                    @modelcontextprotocol/server-filesystem /tmp/b8f7d6e5c4b3a2f1a8f7/files";
    assert_eq!(masker.text(ordinary), ordinary);

    let mut paths = Secrets::default();
    paths
        .add_arguments(["/tmp/a8f7d6e5c4b3a2f1a8f7/files", "--root=/x/0b5e1c1e-9d1f-4c57-8a3e-2f6f0c7d9b11"]);
    paths.add_variable("STORE", "sqlite:///tmp/a8f7d6e5c4b3a2f1a8f7/app.db");
    assert!(paths.masker().is_empty());
}

#[test]
fn overlapping_secrets_leave_nothing() {
    assert_eq!(masker_of(&["abcdefg", "efghijk", "cdefgh"]).text("<abcdefghijk>"), "<[secret]>");
}

#[test]
fn a_short_declared_secret_is_masked_in_logs_and_beside_its_name() {
    let mut secrets = Secrets::default();
    secrets.add("abc");
    secrets.add_variable("X", "abc");
    assert_eq!(secrets.masker().text("abc X=abc X=abcd"), "abc X=[secret] X=abcd");
    assert_eq!(secrets.log_masker().text("abc"), "[secret]");
}

#[test]
fn each_line_of_a_key_is_known_but_not_its_armour() {
    let masker = masker_of(&[
        "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nAQEFAASCBKcwggSjAgEAAoIB\n-----END KEY-----",
    ]);
    assert_eq!(
        masker.text("-----BEGIN KEY-----\r\nAQEFAASCBKcwggSjAgEAAoIB"),
        "-----BEGIN KEY-----\r\n[secret]"
    );
}

#[test]
fn json_stays_json() {
    let masker = masker_of(&["name123", "84629173", "a+b=c/d&é😀", r#"x","y":"z"#]);
    for (json, expected) in [
        (r#"{ "a" : "\name123", "n": 18446744073709551616.0 }"#, None),
        (r#"["\\name123", "\ud800name123"]"#, Some(r#"["\\[secret]", "\ud800[secret]"]"#)),
        (
            r#"{"name123": [84629173, -1.84629173e5, 7]}"#,
            Some(r#"{"[secret]": ["[secret]", "[secret]", 7]}"#),
        ),
        (r#""a\u002Bb\u003dc\/d\u0026\u00e9\ud83d\ude00.""#, Some(r#""[secret].""#)),
        (r#"{"k":"x","y":"z"}"#, Some(r#"{"k":"[secret]","[secret]":"[secret]"}"#)),
    ] {
        assert_eq!(mask_json(&masker, json), expected.unwrap_or(json));
    }
}

#[test]
fn a_blob_stays_base64() {
    let masker = masker_of(&["k9?>~x7Qz2?>~Lm4"]);
    for (alphabet, before) in
        [STANDARD, URL_SAFE].iter().flat_map(|it| ["", "A=", "AB=", "ABC="].map(|b| (it, b)))
    {
        let blob = alphabet.encode(format!("{before}k9?>~x7Qz2?>~Lm4\nB=kept"));
        let decoded = String::from_utf8(alphabet.decode(&*masker.text(&blob)).unwrap()).unwrap();
        assert!(decoded.starts_with(before) && decoded.ends_with("\nB=kept"), "{decoded}");
        assert!(decoded.contains(&"*".repeat(14)), "{decoded}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_secret_is_masked_under_any_layers_and_the_rest_is_kept(
        secret in r#"[A-Z][ -~é😀]{8,20}[0-9]"#,
        [before, after] in [r#"[a-z"\\\n {]{0,6}"#; 2],
        is_percent_encoded: bool,
        depth in 1..=4,
    ) {
        let spelt = if is_percent_encoded { utf8_percent_encode(&secret, NON_ALPHANUMERIC).to_string() } else { secret.clone() };
        let nest = |text: String| (0..depth).fold(text, |text, _| json!({ "text": text }).to_string());
        let masked = mask_json(&masker_of(&[&secret]), &nest(format!("{before}{spelt}{after}")));
        prop_assert_eq!(masked, nest(format!("{before}[secret]{after}")));
    }

    #[test]
    fn masked_json_keeps_its_shape(texts in [r#"[ab"\\%2u0é]{0,30}"#; 2], secret in r#"[ab"\\%2u0é]{6,7}"#) {
        let document = json!([texts[0], 22222222, format!("{}{secret}", texts[1])]).to_string();
        let masked: Vec<Value> = serde_json::from_str(&mask_json(&masker_of(&[&secret]), &document)).unwrap();
        prop_assert_eq!(masked.len(), 3);
        prop_assert!(!masked[2].as_str().unwrap().contains(&secret));
    }
}
