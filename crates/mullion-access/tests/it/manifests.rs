use mullion_access::Operation::{Read, Write};
use mullion_access::PairingFailure::*;
use mullion_access::*;

use crate::p;

fn notes() -> Manifest {
    Manifest::new(p("notes")).role(Role::tools_only("user")).tool("find", "user").tool("add", "user")
}

#[test]
fn the_union_of_the_providers_pairs() {
    assert_eq!(pair(&notes(), [["add"], ["find"]]), []);
}

#[test]
fn every_cause_of_a_failed_pairing_is_reported() {
    let manifest = notes().tool("find", "user").tool("erase", "owner");
    let expected = [
        DeclaredTwice("find".into()),
        UndeclaredRole { tool: "erase".into(), role: "owner".into() },
        Unnamed { provider: 1 },
        ImplementedTwice("find".into()),
        NotImplemented("add".into()),
        NotDeclared("extra".into()),
    ];
    assert_eq!(pair(&manifest, [vec!["find", "erase"], vec!["find", " ", "extra"]]), expected);
    assert_eq!(pair(&notes(), [["add", "find", "add"]]), [ImplementedTwice("add".into())]);
}

#[test]
fn a_manifest_that_contradicts_itself_does_not_compile() {
    for (manifest, expected) in [
        (notes().role(Role::new("user")), r#"role "user" is declared twice"#),
        (notes().role(Role::new("r").on(Scope::own("pgaes"))), "undeclared own tree pgaes"),
        (notes().role(Role::new("r").on(Scope::adopted("crm"))), "undeclared adopted tree crm"),
        (notes().role(Role::new("*")), "stands for every role"),
        (notes().adopt("a/billing/invoices"), "not a valid tree name"),
        (notes().tree("tools"), "keeps it for its tool names"),
    ] {
        let error = App::new(manifest, [], Tenants::All).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn consent_is_asked_for_all_outside_the_apps_own_trees() {
    let role = Role::new("r").can(Read).on(Scope::own("pages")).on(Scope::of_app(p("notes"), "pages"));
    let role = role.on(Scope::adopted("crm").prefix("eu/")).on(Scope::of_app(p("billing"), "invoices"));
    let manifest = notes().tree("pages").adopt("crm").adopt("payroll").role(role);
    let asked: Vec<_> = manifest.needs_consent(&[]).iter().map(Consent::to_string).collect();
    let expected = [
        r#"read on prefix "eu/" of adopted tree crm"#,
        "a caller's own rights on adopted tree payroll",
        "read on tree invoices of app billing",
    ];
    assert_eq!(asked, expected);
}

#[test]
fn an_upgrade_asks_again_only_if_it_widens() {
    let version = |op, scope| notes().adopt("crm").role(Role::new("r").can(op).on(scope));
    let crm = || Scope::adopted("crm");
    let given = version(Read, crm().prefix("eu/")).needs_consent(&[]);
    for (op, scope, asks) in [
        (Read, crm().prefix("eu/"), 0),
        (Read, crm().key("eu/1"), 0),
        (Read, crm().prefix("e"), 1),
        (Read, crm(), 1),
        (Write, crm().prefix("eu/"), 1),
    ] {
        assert_eq!(version(op, scope).needs_consent(&given).len(), asks);
    }
    let given = version(Read, crm().key("eu/")).needs_consent(&[]);
    assert_eq!(version(Read, crm().prefix("eu/")).needs_consent(&given).len(), 1);
}

fn roles(by_name: &[(&str, &str)], first_seen: Option<&[&str]>) -> Vec<String> {
    let tools = [("read_file", true), ("read_media", true), ("write_file", false)];
    let by_name: Vec<_> = by_name.iter().map(|(role, pattern)| (role.to_string(), p(pattern))).collect();
    let first_seen = first_seen.map(|names| names.iter().map(|name| name.to_string()).collect());
    let manifest = Manifest::derived(p("files"), tools, &by_name, first_seen.as_ref());
    assert_eq!(pair(&manifest, [tools.map(|(name, _)| name)]), []);
    manifest.tools.into_iter().map(|tool| tool.role).collect()
}

#[test]
fn derived_roles_follow_hints_unless_named() {
    assert_eq!(roles(&[], None), ["reader", "reader", "writer"]);
    assert_eq!(
        roles(&[("writer", "read_media"), ("reader", "write_*")], None),
        ["reader", "writer", "reader"]
    );
    assert_eq!(
        roles(&[("media", "read_media"), ("owner", "*"), ("reader", "read_*")], None),
        ["reader", "media", "owner"]
    );
    assert_eq!(roles(&[("owner", "*"), ("reader", "*")], None), ["owner"; 3]);
}

#[test]
fn a_hint_is_believed_only_if_it_was_there_at_first() {
    assert_eq!(roles(&[], Some(&["read_file", "write_file"])), ["reader", "writer", "writer"]);
    assert_eq!(roles(&[("reader", "read_media")], Some(&[])), ["writer", "reader", "writer"]);
}

/// Stores hold this JSON, so it may not change without a migration.
#[test]
fn manifests_and_rules_keep_their_stored_form() {
    let role = Role::new("r").can([Read, Write]).on(Scope::own("t").prefix("p"));
    let manifest = Manifest::new(p("x")).describe("d").tree("t").role(role).described_tool("a", "r", "e");
    let rule = Rule::deny(p("group:g"), Read, Target::Tree(p("a/x/t"), Keys::Whole)).within(p("tenant:acme"));
    let stored = serde_json::json!([
        {
            "slug": "x", "description": "d", "trees": [{"own": "t"}],
            "roles": [{"name": "r", "operations": "read,write", "scopes": [{"tree": {"own": "t"}, "keys": {"prefix": "p"}}]}],
            "tools": [{"name": "a", "description": "e", "role": "r"}],
        },
        {
            "who": "group:g", "operations": "read", "target": {"tree": ["a/x/t", "whole"]},
            "effect": "deny", "reach": {"tenant": "acme"}, "origin": "",
        },
    ]);
    assert_eq!(serde_json::json!([manifest, rule]), stored);
    assert_eq!(serde_json::from_value::<(Manifest, Rule)>(stored).unwrap(), (manifest, rule));
}
