//! Denies and guards, each with its preview.

use serde_json::json;

use crate::server::{Server, who};

const DENY: &str = "/console/rules/deny";
const GUARD: &str = "/console/rules/guard";

#[tokio::test]
async fn a_deny_goes_from_a_cell_through_its_preview_and_back() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let has_it = || server.operator().explain(&who("review-bot"), "files_move_file").unwrap().offered;
    let cell = admin.get("/console/access?who=group:engineering&cell=files:writer").await;
    let form = admin.get(&cell.link("Deny")).await;
    form.has("value=\"group:engineering\"").has("value=\"files\"").has("move_file");

    let back = "/console/access?who=group:engineering&cell=files:writer";
    let typed = [("who", "group:engineering"), ("app", "files"), ("tools", "move_*"), ("back", back)];
    let preview = admin.submit_from(&form, DENY, &typed).await;
    preview.is(200).says(
        "2 groups, 2 people lose files_move_file group:engineering group:on-call platform-admin review-bot",
    );
    preview.says("You are among those who lose").lacks("support-bot").lacks("files_write_file");
    assert!(has_it());

    let save = [&typed[..], &[("step", "save")]].concat();
    let saved = admin.submit_from(&preview, DENY, &save).await;
    let cell = admin.follow(saved).await;
    cell.says("The deny is saved.").says("denied files_move_file");
    admin.submit_from(&preview, DENY, &save).await.is(303);
    assert!(!has_it() && server.operator().rules().await.unwrap().iter().filter(|it| it.stored).count() == 1);

    let removal = cell.link("Remove");
    admin.get(&removal).await.says("gain files_move_file group:engineering");
    assert!(!has_it());
    admin.act(&removal, &[]).await.says("The rule is removed.").says("Who can do what");
    assert!(has_it());
}

#[tokio::test]
async fn a_preview_doubts_a_misspelt_name_and_a_bad_form_comes_back_as_it_was() {
    let mut admin = Server::start().await.signed_in("platform-admin").await;
    let page = admin.submit(DENY, &[("who", "suport"), ("app", "crm"), ("tenant", "acne")]).await;
    page.says("did you mean `acme`?").says("the user `suport` was not known").says("Nobody who is known");
    admin
        .submit(DENY, &[("who", "*"), ("app", "cmr")])
        .await
        .says("did you mean `crm`?")
        .has("value=\"cmr\"");
    admin
        .submit(DENY, &[("who", "*"), ("app", "crm"), ("tools", "get_custmer")])
        .await
        .is(400)
        .says("get_customer");
    let elsewhere =
        [("who", "review-bot"), ("step", "save"), ("once", "1"), ("back", "https://other.example/console/")];
    assert_eq!(admin.submit(DENY, &elsewhere).await.header("location"), "/console/rules");
}

#[tokio::test]
async fn a_guard_is_made_from_a_tool_and_then_judges_its_calls() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let form = admin.get(&admin.clone().get("/console/apps/crm").await.link("Guard get_customer")).await;
    form.has("value=\"get_customer\"").has("<option value=\"limit\">");
    let typed = [
        ("app", "crm"),
        ("tools", "get_customer"),
        ("except", "group:analytics"),
        ("argument1", "id"),
        ("kind1", "one_of"),
        ("value1", "c_1, c_2"),
        ("argument2", "limit"),
        ("kind2", "max"),
        ("value2", "10"),
        ("optional2", "on"),
    ];
    let preview = admin.submit_from(&form, GUARD, &typed).await;
    preview.says("are guarded on crm_get_customer").says("support-bot").lacks("report-job");
    admin.submit_from(&preview, GUARD, &[&typed[..], &[("step", "save")]].concat()).await.is(303);

    let calls = [
        ("support-bot", json!({ "id": "c_2" }), true),
        ("support-bot", json!({ "id": "c_3" }), false),
        ("support-bot", json!({ "id": "c_1", "limit": 11 }), false),
        ("report-job", json!({ "id": "c_3" }), true),
    ];
    for (user, arguments, passes) in calls {
        let client = server.endpoint.client(server.endpoint.user(&who(user)).unwrap());
        assert_eq!(
            !client.call("crm_get_customer", &arguments).await.unwrap().is_error(),
            passes,
            "{arguments}"
        );
    }
    let removal = admin.get("/console/rules?app=crm").await.link("Remove");
    admin.get(&removal).await.says("are no longer guarded by it on crm_get_customer");
    admin.act(&removal, &[]).await.says("The guard is removed.");
    assert!(server.operator().guards().await.unwrap().is_empty());
}

#[tokio::test]
async fn an_argument_may_be_left_out_only_if_all_its_rows_say_so() {
    for optional in ["optional1", "optional2"] {
        let server = Server::start().await;
        let mut admin = server.signed_in("platform-admin").await;
        let typed = [
            ("app", "crm"),
            ("argument1", "limit"),
            ("kind1", "max"),
            ("value1", "10"),
            ("argument2", "limit"),
            ("kind2", "min"),
            ("value2", "2"),
            (optional, "on"),
        ];
        let preview = admin.submit(GUARD, &typed).await;
        admin.submit_from(&preview, GUARD, &[&typed[..], &[("step", "save")]].concat()).await.is(303);
        let client = server.endpoint.client(server.endpoint.user(&who("support-bot")).unwrap());
        assert!(client.call("crm_get_customer", &json!({ "id": "1" })).await.unwrap().is_error());
        assert!(
            !client.call("crm_get_customer", &json!({ "id": "1", "limit": 5 })).await.unwrap().is_error()
        );
    }
}

#[tokio::test]
async fn a_guard_that_would_not_do_what_its_form_seems_to_say_is_refused() {
    let mut admin = Server::start().await.signed_in("platform-admin").await;
    let refused: [(&[_], _); 7] = [
        (&[("argument1", "id"), ("kind1", "none_of"), ("value1", "[c_1, c_2]")], "not clear"),
        (&[("argument1", "id"), ("kind1", "none_of"), ("value1", r#""Smith, Ann", Lee"#)], "not clear"),
        (&[], "Give it a condition"),
        (&[("otherwise", "approval")], "Name who can approve"),
        (&[("approvers", "review-bot")], "no call waits for them"),
        (&[("kind1", "max"), ("value1", "5")], "names no argument"),
        (&[("argument1", "limit"), ("kind1", "max"), ("value1", "many")], "limit"),
    ];
    for (fields, why) in refused {
        admin.submit(GUARD, &[fields, &[("app", "crm"), ("step", "save")]].concat()).await.is(400).says(why);
    }
}

#[tokio::test]
async fn a_tenants_admin_previews_and_denies_within_its_tenant() {
    let server = Server::start().await;
    server.operator().add_member(who("group:support"), who("acme-bot")).await.unwrap();
    let mut admin = server.signed_in("acme-admin").await;
    let typed = [("who", "*"), ("app", "crm")];
    admin.submit(DENY, &typed).await.says("acme-bot").lacks("report-job");
    admin
        .act(DENY, &[&typed[..], &[("step", "save"), ("once", "1")]].concat())
        .await
        .says("saved in tenant acme");
    let has_it = |user| server.operator().explain(&who(user), "crm_get_customer").unwrap().offered;
    assert!(!has_it("acme-bot") && has_it("report-job"));
}
