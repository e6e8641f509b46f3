//! A preview says exactly what its change then does.

use std::collections::BTreeSet;

use mullion::access::{Reach, Rule, Tenant};
use mullion::*;

use crate::support::*;

/// A user, a tenant and a tool.
type Holdings = BTreeSet<(String, String, String)>;

const PLACES: [(&str, &str); 6] = [
    ("editor", "default"),
    ("intern", "default"),
    ("outsider", "default"),
    ("roamer", "acme"),
    ("roamer", "default"),
    ("temp", "acme"),
];

fn company() -> Settings {
    let app =
        |slug| files().app(slug).bind("reader", parse("group:staff")).bind("writer", parse("group:editors"));
    let users = ["editor", "intern", "outsider"].map(|id| User::new(parse(id)));
    let others = [
        User::new(parse("roamer")).may_choose([parse("acme")]),
        User::new(parse("temp")).tenant(parse("acme")),
    ];
    let settings = users.into_iter().chain(others).fold(Settings::new(), Settings::user);
    settings
        .app(app("files"))
        .app(app("wiki").bind("writer", parse("intern")))
        .group(parse("group:editors"), ["editor", "roamer"].map(parse))
        .group(parse("group:staff"), ["group:editors", "intern", "temp"].map(parse))
        .rules(deny("roamer", "files", &["wipe"]))
}

async fn holdings(endpoint: &Endpoint) -> Holdings {
    let mut all = Holdings::new();
    for (user, tenant) in PLACES {
        let client = endpoint.client(caller(user).in_tenant(parse::<Tenant>(tenant))).form(Form::Flat);
        all.extend(names(&client).await.into_iter().map(|tool| (user.into(), tenant.into(), tool)));
    }
    all
}

fn foretold(preview: &Preview, tools: fn(&AccessChange) -> &Vec<String>) -> Holdings {
    let mut all = Holdings::new();
    for change in preview.changes.iter().filter(|change| change.app.as_str() != "mullion") {
        for it in change.affected.iter().filter(|it| it.who.is_user()) {
            all.extend(
                tools(change).iter().map(|tool| (it.who.to_string(), it.tenant.to_string(), tool.clone())),
            );
        }
    }
    all
}

/// Makes the change, and gives how many holdings it has moved.
async fn assert_foretold(endpoint: &Endpoint, change: PolicyChange) -> usize {
    let (admin, before) = (operator(endpoint), holdings(endpoint).await);
    let preview = admin.preview(&change).await.unwrap();
    assert_eq!(holdings(endpoint).await, before);
    admin.apply(change.clone()).await.unwrap();
    let after = holdings(endpoint).await;
    assert_eq!(foretold(&preview, |it| &it.lost), &before - &after, "{change:?}");
    assert_eq!(foretold(&preview, |it| &it.gained), &after - &before, "{change:?}");
    (&before ^ &after).len()
}

#[tokio::test]
async fn each_deny_and_its_removal_move_what_their_previews_say() {
    let endpoint = start(company()).await;
    let mut moved = 0;
    for who in ["*", "group:staff", "group:editors", "roamer", "outsider"] {
        for reach in [Reach::Cluster, Reach::Tenant(parse("acme"))] {
            // They overlap, so that the later ones take only what is left, and give back only what no other takes.
            let denies =
                [deny(who, "files", &["w*"]), deny(who, "files", &[]), Rule::denies(&parse(who), None, None)];
            for rules in denies {
                let rules = rules.into_iter().map(|rule| rule.within(reach.clone())).collect();
                moved += assert_foretold(&endpoint, PolicyChange::AddRules(rules)).await;
            }
            for id in operator(&endpoint).rules().await.unwrap().into_iter().filter_map(|rule| rule.id) {
                moved += assert_foretold(&endpoint, PolicyChange::RemoveRule(id)).await;
            }
        }
    }
    assert!(moved > 100, "{moved}");
}
