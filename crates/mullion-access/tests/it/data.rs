//! Which keys a caller may touch, and by which road.

use mullion_access::Operation::{Call, Read, Scan};
use mullion_access::*;

use crate::p;
use crate::tools::{billing, clerk, deny, invoices};
use crate::world::Installed;

fn id(name: &str) -> TreeId {
    p::<TreeName>(name).in_tenant(p("acme"))
}

#[test]
fn a_role_counts_only_through_its_own_apps_tools() {
    let mut world = billing(clerk(invoices()), []);
    let viewer = Role::new("viewer").can(Read).on(Scope::of_app(p("billing"), "invoices").prefix("public/"));
    let (manifest, bindings) =
        (Manifest::new(p("reports")).role(viewer), vec![Binding::new("*", p("analyst"))]);
    world.apps.push(Installed { manifest, bindings, tenants: Tenants::All });
    let (policy, subject) = world.build();
    let reads = |via: Option<&str>, key| {
        policy.check(&subject, via.map(p).as_ref(), Read, &id("a/billing/invoices"), key).is_offered()
    };
    assert!(reads(Some("billing"), "private/1") && reads(Some("reports"), "public/1"));
    assert!(!reads(Some("reports"), "private/1") && !reads(None, "public/1"));
    assert!(!policy.has_data_right(&subject, Operations::DATA));
}

#[test]
fn a_tool_reaches_only_the_trees_that_its_manifest_names() {
    let everything = Rule::allow(p("analyst"), Operations::ALL, Target::Cluster);
    let (policy, subject) = billing(clerk(invoices()), [everything]).build();
    let read = |tree| policy.check(&subject, Some(&p("billing")), Read, &id(tree), "k");
    assert!(read("crm").is_offered());
    for tree in ["payroll", "invoices", "a/other/invoices", "a/billing/tools"] {
        assert_eq!(read(tree), Decision::Withheld(Refusal::TreeOutOfReach));
    }
}

#[test]
fn a_removed_apps_roles_confer_nothing() {
    let ((mut policy, subject), app) = (billing(clerk(invoices()), []).build(), p("billing"));
    policy.remove_app(&app);
    let decision = policy.check(&subject, Some(&app), Read, &id("a/billing/invoices"), "k");
    assert_eq!(decision, Decision::Withheld(Refusal::UnknownApp));
}

#[test]
fn a_scan_leaves_out_what_may_not_be_scanned_or_read() {
    let rules = [(Scan, "eu/1"), (Read, "eu/2")].map(|(op, key)| deny(op, "crm", Keys::Key(key.into())));
    let ((policy, subject), app) =
        (billing(clerk(Scope::adopted("crm").prefix("eu/")), rules).build(), p("billing"));
    let filter = policy.scan_filter(&subject, Some(&app), &id("crm")).unwrap();
    assert_eq!(["eu/1", "eu/2", "eu/3", "us/1"].map(|key| filter.allows(key)), [false, false, true, false]);
    assert_eq!(policy.scan_filter(&subject, None, &id("crm")).unwrap_err(), Refusal::NotAllowed);
}

#[test]
fn a_data_right_is_an_allow_that_no_deny_takes() {
    let has = |rules: &[Rule]| {
        let (policy, subject) = billing(clerk(invoices()), rules).build();
        policy.has_data_right(&subject, Operations::DATA)
    };
    let allow = Rule::allow(p("group:staff"), Read, Target::Tree(p("crm"), Keys::Prefix("eu/".into())));
    assert!(has(&[allow.clone(), deny(Read, "crm", Keys::Key("eu/1".into()))]));
    assert!(!has(&[allow.clone(), deny(Read, "crm", Keys::Whole)]));
    assert!(!has(&[allow, Rule::deny(p("analyst"), Read, Target::Cluster)]));
    assert!(!has(&[Rule::allow(p("analyst"), Call, Target::Cluster)]));
}
