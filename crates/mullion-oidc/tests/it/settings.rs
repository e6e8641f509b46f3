//! Settings as a config file gives them.

use mullion_oidc::IssuerSettings;

fn issuer(url: &str, more: &str) -> IssuerSettings {
    toml::from_str(&format!("url = {url:?}\naudience = 'mcp'\n{more}")).unwrap()
}

fn fault(all: &[IssuerSettings]) -> Option<(usize, &'static str)> {
    IssuerSettings::check_all(all).err().map(|error| (error.index, error.key))
}

#[test]
fn an_issuer_is_https_or_on_loopback() {
    for url in [
        "https://a.example",
        "https://a.example/b/",
        "http://localhost:1",
        "http://[::1]",
        "http://127.0.0.2",
    ] {
        assert_eq!(fault(&[issuer(url, "")]), None, "{url}");
    }
    for url in [
        "a.example",
        "http://a.example",
        "http://localhost.a.example",
        "ftp://localhost",
        "https://a.example ",
        "https://a.example#",
        "https://a.example?b",
        "https://user:password@a.example",
        "https://a.example/.well-known/openid-configuration",
    ] {
        assert_eq!(fault(&[issuer(url, "")]), Some((0, "url")), "{url}");
    }
}

#[test]
fn a_bad_setting_is_named() {
    for (more, key) in [
        ("advertised_url = 'http://a.example'", "advertised_url"),
        ("tenant_claim = ''", "tenant_claim"),
        ("groups_claim = 'groups '", "groups_claim"),
        ("groups_prefix = ' a'", "groups_prefix"),
        ("tenant = 'acme'\ntenant_claim = 'org'", "tenant"),
        ("scopes = ['read write']", "scopes"),
        ("client_scopes = ['\"']", "client_scopes"),
        ("email_domains = ['@example.com']", "email_domains"),
        ("email_domains = ['*.example.com']", "email_domains"),
        ("require = { hd = [] }", "require"),
        ("authorize_params = { redirect_uri = 'x' }", "authorize_params"),
        ("authorization_endpoint = 'https://a.example/authorize'", "token_endpoint"),
        ("userinfo_endpoint = 'http://a.example/user'", "userinfo_endpoint"),
        ("client_secret = 'secret'", "client_secret"),
        ("client_id = 'console'\nclient_secret = ''", "client_secret"),
    ] {
        assert_eq!(fault(&[issuer("https://a.example", more)]), Some((0, key)), "{more}");
    }
    let error = IssuerSettings::check_all(&[IssuerSettings::new("https://a.example", "")]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "`audience` of issuer 1: an issuer needs one, or else a `client_id` for Mullion's own authorization server"
    );
    let misspelt =
        toml::from_str::<IssuerSettings>("url = 'a'\naudience = 'b'\ngroup_claim = 'c'").unwrap_err();
    assert!(misspelt.message().contains("unknown field `group_claim`"));
}

#[test]
fn several_issuers_need_prefixes_of_which_none_starts_another() {
    for (first, second, at_fault) in [
        ("a:", "b:", None),
        ("corp:", "corp-eu:", None),
        ("", "b:", Some(0)),
        ("a:", "", Some(1)),
        ("a:", "a:", Some(1)),
        ("corp", "corp-eu", Some(1)),
        ("corp:eu:", "corp:", Some(1)),
    ] {
        let both = [("https://a.example", first), ("https://b.example", second)]
            .map(|(url, prefix)| issuer(url, &format!("groups_prefix = {prefix:?}")));
        assert_eq!(fault(&both), at_fault.map(|index| (index, "groups_prefix")), "{first} and {second}");
    }
    let unprefixed = [issuer("https://a.example", ""), issuer("https://b.example", "")];
    assert_eq!(fault(&unprefixed), Some((0, "groups_prefix")));
    let twice = ["a", "b"].map(|prefix| issuer("https://a.example", &format!("groups_prefix = {prefix:?}")));
    assert_eq!(fault(&twice), Some((1, "url")));
}

#[test]
fn the_secret_is_never_printed() {
    let issuers = crate::mock::trusting([issuer(
        "https://a.example",
        "client_id = 'console'\nclient_secret = 'planted'",
    )]);
    let printed = format!("{issuers:?}");
    assert!(printed.contains("console") && !printed.contains("planted"), "{printed}");
}
