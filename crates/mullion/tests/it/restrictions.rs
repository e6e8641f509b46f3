//! A change says what is true after it, and a restriction that cannot take effect is not passed over.

use futures_util::StreamExt;
use mullion::access::{Operations, Rule, Target};
use mullion::provider::{BoxFuture, BoxStream, Offer, Peer, Permit, Provider, Reply, Request, RpcError};
use mullion::*;

use crate::support::*;

/// [`files`], with the operator's choice among its tools.
struct Selected(Option<&'static [&'static str]>, &'static [&'static str]);

impl Provider for Selected {
    fn start(&self) -> BoxStream<'static, Result<Offer, String>> {
        let patterns = |names: &[&str]| names.iter().map(|name| parse(name)).collect::<Vec<_>>();
        let (enabled, disabled) = (self.0.map(patterns), patterns(self.1));
        let select = move |mut offer: Offer| {
            (offer.selection.enabled, offer.selection.disabled) = (enabled.clone(), disabled.clone());
            offer
        };
        files().start().map(move |offer| offer.map(&select)).boxed()
    }

    fn serve(&self, _: Permit, _: Request, _: Peer) -> BoxFuture<'_, Result<Reply, RpcError>> {
        panic!("it is only listed")
    }
}

fn selected(enabled: Option<&'static [&'static str]>, disabled: &'static [&'static str]) -> Settings {
    Settings::new()
        .app(App::derived(parse("files")).provider(Selected(enabled, disabled)).bind("reader", parse("user")))
}

#[tokio::test]
async fn widening_or_narrowing_the_selection_is_no_drift() {
    for is_pinned in [false, true] {
        let endpoint = start(selected(Some(&["read"]), &[])).await;
        if is_pinned {
            operator(&endpoint).pin(&parse("files")).await.unwrap();
        }
        assert_eq!(flat_names(&endpoint, "user").await, ["files_read"]);
        let why = endpoint.explain(&caller("user"), "files_list").unwrap().reasons;
        assert_eq!(why, ["`enabled_tools` or `disabled_tools` of `files` leaves it out"]);
        endpoint.reconfigure(selected(Some(&["read", "list"]), &[])).await;
        assert_eq!(flat_names(&endpoint, "user").await, ["files_read", "files_list"]);
        endpoint.reconfigure(selected(None, &["read"])).await;
        assert_eq!(flat_names(&endpoint, "user").await, ["files_list"]);
    }
}

#[tokio::test]
async fn each_restriction_that_can_never_take_effect_is_reported() {
    let on = |operations: &str, target| Rule::deny(parse("user"), parse::<Operations>(operations), target);
    let settings = selected(None, &["wpie", "wipe"])
        .rules(deny("user", "files", &["files_write", "wipe", "wri*"]))
        .rules([on("write,delete", Target::App(parse("files"))), on("write", Target::Cluster)])
        .filter(Filter::default().exclude(["internal"]));
    let found = start(settings).await.ineffective_restrictions();
    let expected = [
        "files: `wpie` under `disabled_tools` matches nothing: there is no such tool; did you mean `wipe`?",
        "use local names, such as `write` for `files_write`",
        "`files` keeps no trees, and tools answer only to `call`",
        "the filter excludes the tag `internal`, which nothing carries",
        "no role or rule gives those operations",
    ];
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (found, expected) in found.iter().zip(expected) {
        assert!(found.contains(expected), "{found}");
    }
    let effective = [on("write", Target::App(parse("notes"))), on("write", Target::Cluster)];
    assert!(start(Settings::new().app(notes()).rules(effective)).await.ineffective_restrictions().is_empty());
}

#[tokio::test]
async fn a_name_without_its_prefix_gets_the_local_name() {
    let tools = mullion::Registry::new().merge(mullion::query("git_commit").handle(async || "")).unwrap();
    let settings = Settings::new().app(mullion::App::derived(parse("code")).provider(tools));
    let found = start(settings.rules(deny("user", "code", &["commit"]))).await.ineffective_restrictions();
    assert!(found[0].ends_with("did you mean `git_commit`?"), "{found:?}");
}

#[tokio::test]
async fn a_deny_that_matches_nothing_is_not_stored() {
    let admin = operator(&start(Settings::new().app(files().app("files"))).await);
    let refusal = async |rules| admin.add_rules(rules).await.unwrap_err().to_string();
    assert!(refusal(deny("user", "files", &["read", "wirte"])).await.ends_with("did you mean `write`?"));
    assert!(
        refusal(deny("user", "flies", &[])).await.ends_with("there is no app `flies`; did you mean `files`?")
    );
    let everywhere = Rule::denies(&parse("user"), None, Some(&[parse("files_write")]));
    assert!(refusal(everywhere).await.ends_with("use local names, such as `write` for `files_write`"));
    assert!(admin.rules().await.unwrap().is_empty());
}

#[tokio::test]
async fn taking_away_what_something_else_still_gives_fails() {
    let (app, staff) = (parse("files"), parse::<access::Principal>("group:staff"));
    let files = files().app("files").bind("reader", staff.clone());
    let admin = operator(&start(Settings::new().app(files).group(staff.clone(), [parse("user")])).await);
    for who in [staff.clone(), parse("user")] {
        admin.bind(&app, "reader", who.clone()).await.unwrap();
        let error = admin.unbind(&app, "reader", who).await.unwrap_err().to_string();
        assert!(
            error.contains("by the binding of role reader to group:staff (cluster) in the configuration"),
            "{error}"
        );
    }
    admin.bind(&app, "*", parse("other")).await.unwrap();
    assert!(
        admin.unbind(&app, "writer", parse("other")).await.unwrap_err().to_string().ends_with("in the store")
    );
    assert!(admin.unbind(&app, "*", parse("other")).await.unwrap());

    admin.add_member(staff.clone(), parse("user")).await.unwrap();
    let error = admin.remove_member(staff, parse("user")).await.unwrap_err().to_string();
    assert!(error.starts_with("user is still in group:staff"), "{error}");
}

#[tokio::test]
async fn an_app_that_the_settings_leave_off_can_be_enabled() {
    let endpoint =
        start(Settings::new().app(files().app("files").installed(false).bind("reader", parse("user")))).await;
    assert!(operator(&endpoint).enable(&parse("files")).await.unwrap());
    endpoint.ready().await;
    assert_eq!(flat_names(&endpoint, "user").await, ["files_read", "files_list"]);
}
