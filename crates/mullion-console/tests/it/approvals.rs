use mullion::guard::{Condition, Guard};

use crate::server::Server;

const CALL: &str = "/console/call?tool=crm_get_customer";

async fn guarded() -> Server {
    let server = Server::start().await;
    let guard = Guard::new("crm".parse().unwrap()).tools(["get_customer".parse().unwrap()]);
    let guard =
        guard.argument("id", Condition::new().one_of(["1"])).approvers(["review-bot".parse().unwrap()]);
    server.reconfigure(|settings| settings.guard(guard)).await;
    server
}

fn request_path(html: &str) -> String {
    let start = html.find("/console/approvals/").unwrap();
    html[start..].split('"').next().unwrap().to_owned()
}

#[tokio::test]
async fn an_approver_sees_the_exact_arguments_and_answers() {
    let server = guarded().await;
    let (mut caller, mut approver) =
        (server.signed_in("support-bot").await, server.signed_in("review-bot").await);
    let arguments = [("arguments", "{\"id\":\"<b>2\u{202e}\"}")];
    caller.act(CALL, &arguments).await.says("it needs a person's approval");
    caller.get("/console/approvals").await.says("nobody approves their own call").lacks("Reject");
    server.signed_in("agency-bot").await.get("/console/approvals").await.says("No call is waiting");

    let page = approver.get("/console/approvals").await;
    page.says(r#""id": "<b>2\u202e""#);
    assert!(!page.html.contains("<b>"));
    let path = request_path(&page.html);
    caller.submit(&path, &[("answer", "approve")]).await.is(403);
    let mut admin = server.signed_in("platform-admin").await;
    admin.get(&path).await.says("you are not among its approvers");
    admin.submit(&path, &[("answer", "approve")]).await.is(404);
    approver.submit(&path, &[("answer", "approve")]).await.is(303);
    caller.act(CALL, &arguments).await.says("support-bot sent");

    caller.act(CALL, &arguments).await.says("it needs a person's approval");
    let path = request_path(&approver.get("/console/approvals").await.html);
    approver.submit(&path, &[("answer", "reject"), ("reason", "Not twice")]).await.is(303);
    caller.act(CALL, &arguments).await.says("was rejected by review-bot: Not twice");
    approver.get("/console/approvals").await.says("No call is waiting").says("rejected").says("used");
}

#[tokio::test]
async fn the_matrix_and_view_as_show_guards() {
    let mut admin = guarded().await.signed_in("platform-admin").await;
    let rule = r#"`id` must be one of "1"; else it needs approval by review-bot"#;
    let cell = "/console/access?app=crm&rows=users&who=support-bot&cell=crm_get_customer";
    admin.get(cell).await.has("offered, under a guard").says(rule);
    admin.get("/console/view-as?user=support-bot").await.says(rule);
}
