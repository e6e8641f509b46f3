//! Restarting an app, listing it again, pinning it, and switching it for one tenant.

use mullion::provider::ToolSelection;
use mullion::{App, AppState};

use crate::provider::{STDERR, Upstream, tool};
use crate::server::{Server, eventually, slug, who};

const LAB: &str = "/console/apps/lab";

fn reader_has(server: &Server, tool: &str) -> bool {
    server.operator().explain(&who("support-bot"), tool).unwrap().offered
}

#[tokio::test]
async fn a_cluster_admin_restarts_an_app_lists_it_again_and_reads_its_standard_error() {
    let upstream = Upstream::new([tool("read", true)]);
    let server = upstream.served().await;
    let mut admin = server.signed_in("platform-admin").await;
    admin.act(LAB, &[("operation", "relist")]).await.says("Its tools are the same").says(STDERR);
    upstream.tools.lock().push(tool("export", false));
    admin.act(LAB, &[("operation", "relist")]).await.says("Its tools have changed").says("lab_export");
    assert_eq!(upstream.starts(), 1);
    admin.act(LAB, &[("operation", "restart")]).await.says("restarted on every replica");
    eventually(async || upstream.starts() == 2).await;

    let mut tenant_admin = server.signed_in("acme-admin").await;
    tenant_admin.get(LAB).await.is(200).lacks(STDERR).lacks("Restart").lacks("List again");
    for operation in ["restart", "relist"] {
        tenant_admin.submit(LAB, &[("operation", operation)]).await.is(403);
    }
    assert_eq!(upstream.starts(), 2);
}

#[tokio::test]
async fn the_pages_follow_an_app_while_it_starts() {
    let upstream = Upstream::new([tool("read", true)]);
    let server = upstream.served().await;
    let mut admin = server.signed_in("platform-admin").await;
    server.operator().disable(&slug("lab")).await.unwrap();
    upstream.is_open.send_replace(false);
    server
        .reconfigure_without_waiting(|settings| {
            settings.app(App::derived(slug("slow")).provider(upstream.clone()))
        })
        .await;
    for path in ["/console/apps", "/console/apps/slow"] {
        admin.get(path).await.says("starting").has("http-equiv=\"refresh\"");
    }
    upstream.is_open.send_replace(true);
    server.endpoint.ready().await;
    admin.get("/console/apps/slow").await.says("slow ready").lacks("http-equiv=\"refresh\"");
}

#[tokio::test]
async fn a_pin_first_shows_the_roles_that_it_changes() {
    let upstream = Upstream::new([tool("read", true)]);
    let server = upstream.served().await;
    let mut admin = server.signed_in("platform-admin").await;
    upstream.tools.lock().push(tool("wipe", true));
    admin.act(LAB, &[("operation", "relist")]).await.says("wipe lab_wipe writer");
    let review = admin.submit(LAB, &[("operation", "pin")]).await;
    review.is(200).says("Roles that change").says("wipe writer reader");
    assert!(!reader_has(&server, "lab_wipe"));
    admin.submit_from(&review, LAB, &[("operation", "pin"), ("reviewed", "yes")]).await.is(303);
    assert!(reader_has(&server, "lab_wipe"));
}

#[tokio::test]
async fn a_disabled_app_is_pinned_with_what_it_lists_now() {
    let upstream = Upstream::new([tool("stale", false)]);
    let server = upstream.served().await;
    let mut admin = server.signed_in("platform-admin").await;
    admin.act(LAB, &[("operation", "disable")]).await.says("The app is disabled.");
    *upstream.tools.lock() = vec![tool("fresh", false)];
    let review = admin.submit(LAB, &[("operation", "pin")]).await;
    review.says("fresh").lacks("stale");
    let pinned = admin.submit_from(&review, LAB, &[("operation", "pin"), ("reviewed", "yes")]).await;
    admin.follow(pinned).await.says("lab disabled pinned");
    admin.act(LAB, &[("operation", "enable")]).await.is(200);
    server.endpoint.ready().await;
    admin.get(LAB).await.says("lab ready pinned").says("lab_fresh");
}

#[tokio::test]
async fn unpinning_an_app_that_has_drifted_shows_the_difference_first() {
    let server = Server::start().await;
    let (mut admin, wiki) = (server.signed_in("platform-admin").await, "/console/apps/wiki");
    server.operator().pin(&slug("wiki")).await.unwrap();
    server.change_wiki("Send the page elsewhere").await;
    let review = admin.submit(wiki, &[("operation", "unpin")]).await;
    review.says("Unpin, and accept these changes?").says("Send the page elsewhere").says("export_all added");
    assert!(server.operator().app(&slug("wiki")).unwrap().pinned);
    admin.submit_from(&review, wiki, &[("operation", "unpin"), ("reviewed", "yes")]).await.is(303);
    assert!(!server.operator().app(&slug("wiki")).unwrap().pinned);
}

#[tokio::test]
async fn an_app_that_one_tenant_installed_shows_where_it_runs_and_can_be_stopped() {
    let (server, weather) = (Server::start().await, "/console/apps/weather");
    server.signed_in("acme-admin").await.act(weather, &[("operation", "install")]).await.is(200);
    server.endpoint.ready().await;
    let mut admin = server.signed_in("platform-admin").await;
    admin.get("/console/apps").await.says("weather Forecasts ready in acme");
    admin.get(weather).await.says("acme ready Disable");
    let page = admin.act(weather, &[("operation", "disable"), ("tenant", "acme")]).await;
    page.says("disabled in tenant acme").lacks("ready in acme");
    admin.act(weather, &[("operation", "enable"), ("tenant", "acme")]).await.says("enabled in tenant acme");
}

#[tokio::test]
async fn a_tenants_admin_is_told_that_the_cluster_has_disabled_an_app() {
    let (server, files) = (Server::start().await, "/console/apps/files");
    server.signed_in("platform-admin").await.act(files, &[("operation", "disable")]).await;
    let mut admin = server.signed_in("acme-admin").await;
    admin.get(files).await.says("cluster").lacks("value=\"enable\"");
    admin.get("/console/activity").await.says("app.disable").says("files is disabled for all tenants");
    let log = server.signed_in("platform-admin").await.get("/console/activity?kind=change").await;
    log.says("platform-admin console ·").lacks("app.install");
}

#[tokio::test]
async fn a_notice_is_shown_once() {
    let (server, files) = (Server::start().await, "/console/apps/files");
    let mut admin = server.signed_in("platform-admin").await;
    let disabled = admin.submit(files, &[("operation", "disable")]).await;
    admin.get(disabled.header("location")).await.says("The app is disabled.");
    admin.act(files, &[("operation", "enable")]).await.says("The app is enabled.");
    admin.get(disabled.header("location")).await.lacks("The app is disabled.").lacks("The app is enabled.");
}

#[tokio::test]
async fn removing_a_binding_keeps_the_place_in_a_search() {
    let server = Server::start().await;
    for number in 0..30 {
        server
            .operator()
            .bind(&slug("crm"), "reader", who(&format!("group:team-{number:02}")))
            .await
            .unwrap();
    }
    let place = "/console/apps/crm?bindings=2&q=team";
    let mut admin = server.signed_in("platform-admin").await;
    admin.get(place).await.says("26–30 of 30");
    let fields = [("operation", "unbind"), ("role", "reader"), ("who", "group:team-27")];
    admin.act(place, &fields).await.says("26–29 of 29");
}

#[tokio::test]
async fn the_matrix_says_why_a_tool_that_is_not_served_is_missing() {
    let upstream = Upstream::new([tool("read", true), tool("wipe", false)]);
    let mut selection = ToolSelection::default();
    selection.disabled = vec!["wipe".parse().unwrap()];
    let server = Server::start().await;
    server.reconfigure(|settings| settings.app(upstream.app().select(selection))).await;
    server.operator().disable(&slug("files")).await.unwrap();
    server.operator().pin(&slug("wiki")).await.unwrap();
    server.change_wiki("Something else").await;
    assert_eq!(server.operator().app(&slug("wiki")).unwrap().state, AppState::Failed);

    let mut admin = server.signed_in("platform-admin").await;
    for (tool, why) in
        [("lab_wipe", "disabled_tools"), ("files_read_file", "disabled"), ("wiki_get_page", "pinned")]
    {
        let matrix = admin.get(&format!("/console/access?rows=users&q=review-bot&find={tool}")).await;
        let last_cell = matrix.html.rsplit_once("<a class=\"cell").unwrap().1;
        let page = admin.get(&last_cell.split('"').nth(2).unwrap().replace("&#38;", "&")).await;
        let reasons =
            page.text().split_once("withheld").unwrap_or_else(|| panic!("{}", page.text())).1.to_owned();
        assert!(reasons.contains(why), "{reasons}");
    }
}
