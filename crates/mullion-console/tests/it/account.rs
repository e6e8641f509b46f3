use mullion::surface::Filter;

use crate::server::Server;

#[tokio::test]
async fn a_user_sees_its_own_tools_whomever_the_address_names() {
    let mut user = Server::start().await.signed_in("agency-bot").await;
    let page = user.get("/console/tools?user=platform-admin&groups=finance").await;
    page.says("files_write_file").lacks("delete_file").lacks("billing").lacks("Administration");
}

#[tokio::test]
async fn a_call_is_made_as_the_viewer_with_every_digit() {
    let mut admin = Server::start().await.signed_in("platform-admin").await;
    let path = "/console/call?tool=files_read_file&user=support-bot";
    admin.get(path).await.says(r#"{ "id": "" }"#);
    let typed = r#"{"limit":12345678901234567890123,"id":"a"}"#;
    admin.act(path, &[("arguments", typed)]).await.is(200).says(&format!("platform-admin sent {typed}"));
    admin.act(path, &[("arguments", "")]).await.says("Result").has(">error<");
    admin.act(path, &[("arguments", "{'id': 1}")]).await.is(400).says("not JSON").says("{'id': 1}");
    admin.act(path, &[("arguments", r#"{"id":1,"id":"a"}"#)]).await.is(400).says("appears twice");
    let grouped = [("arguments", r#"{"action":"read_file","id":"a"}"#)];
    admin.act("/console/call?tool=files&form=grouped", &grouped).await.says(r#"sent {"id":"a"}"#);
}

#[tokio::test]
async fn a_withheld_tool_looks_like_one_that_never_existed() {
    let mut user = Server::start().await.signed_in("agency-bot").await;
    let mut call = async |tool| {
        let page = user.act(&format!("/console/call?tool={tool}"), &[("arguments", r#"{"id":"a"}"#)]).await;
        page.is(400).says("Unknown tool").text().replace(tool, "TOOL")
    };
    assert_eq!(call("files_delete_file").await, call("files_invented").await);
}

#[tokio::test]
async fn a_user_disconnects_its_own_account_alone() {
    let server = Server::start().await;
    let (mut user, mut other) = (server.signed_in("support-bot").await, server.signed_in("review-bot").await);
    user.get("/console/connections")
        .await
        .has("href=\"http://localhost/connect/tickets\"")
        .lacks("javascript:");
    user.submit("/console/connections", &[("app", "crm")]).await.is(303);
    user.get("/console/connections").await.says("crm not connected Connect");
    other.get("/console/connections").await.says("crm connected Disconnect");
}

#[tokio::test]
async fn the_snippets_have_a_placeholder_and_no_key() {
    let server = Server::start().await;
    let page = server.signed_in("support-bot").await.get("/console/client").await;
    page.says(&format!("mullion {}/mcp --header 'Authorization: Bearer YOUR_KEY'", server.origin));
    page.says(r#""Authorization": "Bearer YOUR_KEY""#).lacks("support-bot-key");
}

#[tokio::test]
async fn what_the_hosts_request_filter_hides_cannot_be_tried() {
    let server = Server::start().await;
    server
        .reconfigure(|settings| {
            settings.filter_requests(|caller, _| match caller.user() {
                "support-bot" => Filter::default().tags(["public"]),
                _ => Filter::default(),
            })
        })
        .await;
    let (path, form) = ("/console/call?tool=crm_get_customer", [("arguments", r#"{"id": "1"}"#)]);
    server.signed_in("report-job").await.act(path, &form).await.says("report-job sent");
    let mut filtered = server.signed_in("support-bot").await;
    filtered.act(path, &form).await.says("Unknown tool");
    filtered.get("/console/tools").await.lacks("crm_get_customer");
}

#[tokio::test]
async fn each_connection_says_its_true_state_and_what_can_be_done() {
    let mut user = Server::start().await.signed_in("support-bot").await;
    let page = user.get("/console/connections").await;
    page.says("billing refused The service does not accept").says("it waits for an admin to connect");
    assert_eq!(page.link("Replace the account for billing"), "http://localhost/connect/billing");
    assert_eq!(page.link("Replace the account for crm"), "http://localhost/connect/crm");
}

#[tokio::test]
async fn disconnecting_the_account_that_lists_an_apps_tools_takes_a_second_step() {
    let (mut admin, path) = (Server::start().await.signed_in("platform-admin").await, "/console/connections");
    admin.act(path, &[("app", "repos")]).await.says("Everyone loses repos").says("repos connected");
    admin.act(path, &[("app", "repos"), ("warned", "yes")]).await.says("repos not connected");
}
