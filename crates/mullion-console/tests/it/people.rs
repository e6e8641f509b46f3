//! People and groups.

use mullion::{AdminError, NewKey};

use crate::browser::{Browser, Page};
use crate::server::{Server, slug, who};

const NEW: &str = "/console/people/new";

fn secret(page: &Page) -> String {
    page.html.split_once("<pre class=\"secret\">").unwrap().1.split('<').next().unwrap().to_owned()
}

fn has(server: &Server, user: &str, tool: &str) -> bool {
    server.operator().explain(&who(user), tool).unwrap().offered
}

async fn add_analyst(admin: &mut Browser, groups: &str) -> String {
    secret(admin.submit(NEW, &[("id", "analyst"), ("groups", groups), ("with_key", "on")]).await.is(200))
}

#[tokio::test]
async fn a_new_persons_key_is_shown_once_and_works_until_it_is_revoked() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let form = admin.get(NEW).await;
    let fields = [
        ("id", " analyst "),
        ("groups", "finance, suport"),
        ("with_key", "on"),
        ("label", "Laptop"),
        ("days", "30"),
    ];
    let shown = admin.submit_from(&form, NEW, &fields).await;
    let key = secret(shown.is(200).says("did you mean `support`?"));
    let again = admin.submit_from(&form, NEW, &fields).await;
    let path = "/console/people/show?id=analyst";
    admin.follow(again).await.says("That form was sent before").says("Laptop").lacks(&key);
    admin.get(path).await.says("billing writer").says("is bound to group:finance").lacks(&key);
    admin.get("/console/people?q=ANALYST").await.says("analyst default finance");

    let keys = server.operator().person(&who("analyst")).await.unwrap().keys;
    assert!(keys.len() == 1 && keys[0].expires.is_some());
    let mut analyst = Browser::new(&server.origin);
    analyst.sign_in(&[("key", &key)]).await.is(303);
    admin.act(path, &[("operation", "revoke_key"), ("item", &keys[0].id)]).await.says("The key is revoked.");
    assert!(!analyst.is_signed_in().await && server.endpoint.sign_in(&key, None).await.is_err());
}

#[tokio::test]
async fn a_person_who_cannot_be_added_is_refused_with_the_form_as_it_was() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let refused = [
        (["analyst", "", ""], "a key or a group"),
        (["review-bot", "finance", ""], "already"),
        (["group:staff", "", "on"], "group"),
    ];
    for ([id, groups, with_key], why) in refused {
        let page = admin.submit(NEW, &[("id", id), ("groups", groups), ("with_key", with_key)]).await;
        page.is(400).says(why).has(&format!("value=\"{id}\""));
    }
    assert!(!has(&server, "review-bot", "billing_get_invoice"));
}

#[tokio::test]
async fn a_persons_page_changes_their_groups_and_ends_their_sessions() {
    let server = Server::start().await;
    let (mut admin, mut bot) =
        (server.signed_in("platform-admin").await, server.signed_in("review-bot").await);
    let path = "/console/people/show?id=review-bot";
    bot.act("/console/call?tool=repos_open_issue", &[("field/id", "7")]).await.says("review-bot sent");
    admin.get(path).await.says("What they did").says("default · console");

    admin.act(path, &[("operation", "join"), ("group", "finance")]).await.says("review-bot is in finance.");
    assert!(has(&server, "review-bot", "billing_get_invoice"));
    admin.act(path, &[("operation", "leave"), ("item", "finance")]).await.says("has left finance");
    assert!(!has(&server, "review-bot", "billing_get_invoice"));
    admin
        .act(path, &[("operation", "leave"), ("item", "engineering")])
        .await
        .is(400)
        .says("in the configuration");

    let session = server.operator().person(&who("review-bot")).await.unwrap().grants.remove(0).id;
    admin.act(path, &[("operation", "end_grant"), ("item", &session)]).await.says("The sign-in is ended.");
    assert!(!bot.is_signed_in().await);
    admin.get("/console/people/show?id=nobody").await.is(404);
}

#[tokio::test]
async fn a_group_gets_and_loses_members() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let path = "/console/groups/show?name=night+shift";
    admin.get(path).await.says("It exists once it has a member");
    admin
        .act(path, &[("operation", "add"), ("member", "report-job")])
        .await
        .says("report-job is in night shift.");
    let on_call = "/console/groups/show?name=on-call";
    admin.act(on_call, &[("operation", "add"), ("member", "group:night shift")]).await.says("deploy writer");
    assert!(has(&server, "report-job", "deploy_roll_back"));
    admin.get("/console/groups?q=night").await.says("night shift 1 member");
    admin
        .act(path, &[("operation", "add"), ("member", "report-jb")])
        .await
        .says("did you mean `report-job`?");
    admin.act(path, &[("operation", "remove"), ("member", "report-job")]).await.is(200);
    assert!(!has(&server, "report-job", "deploy_roll_back"));
}

#[tokio::test]
async fn off_boarding_says_what_it_ends_and_then_ends_it_all() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let key = add_analyst(&mut admin, "finance").await;
    server.operator().bind(&slug("crm"), "writer", who("analyst")).await.unwrap();
    let mut analyst = Browser::new(&server.origin);
    analyst.sign_in(&[("key", &key)]).await.is(303);

    let path = "/console/people/offboard?id=analyst";
    admin.get(path).await.says("1 stored key and 1 sign-in").says("1 stored membership, 1 stored binding");
    assert!(analyst.is_signed_in().await);
    admin.act(path, &[]).await.says("analyst has no access any more");
    assert!(!analyst.is_signed_in().await && server.endpoint.sign_in(&key, None).await.is_err());
    assert!(matches!(server.operator().person(&who("analyst")).await, Err(AdminError::UnknownUser(_))));

    let declared = "/console/people/offboard?id=review-bot";
    admin.get(declared).await.says("the config still declares them");
    admin.act(declared, &[]).await.says("No action in tenant default");
    assert!(!has(&server, "review-bot", "repos_get_issue"));
    admin.act("/console/people/offboard?id=platform-admin", &[]).await.is(400).says("your own access");
}

#[tokio::test]
async fn off_boarding_an_admin_names_the_keys_that_it_made_for_others() {
    let server = Server::start().await;
    let key = add_analyst(&mut server.signed_in("acme-admin").await, "").await;
    let named = format!("{} of analyst", server.operator().keys().await.unwrap()[0].id);
    let mut admin = server.signed_in("platform-admin").await;
    admin.get("/console/people/offboard?id=review-bot").await.lacks("made for others");
    let path = "/console/people/offboard?id=acme-admin";
    admin.get(path).await.says("Leaves 1 key that they made for others").says(&named);
    admin.act(path, &[]).await.says("They may have a copy of 1 key").says(&named);
    assert!(server.endpoint.sign_in(&key, None).await.is_ok());
}

#[tokio::test]
async fn off_boarding_in_a_further_tenant_denies_the_key_that_stays() {
    let server = Server::start().await;
    let mut new = NewKey::new(who("analyst"));
    new.other_tenants.insert("acme".parse().unwrap());
    server.operator().create_key(new).await.unwrap();
    server.operator().add_member(who("group:finance"), who("analyst")).await.unwrap();
    let in_acme = server.operator().within("acme".parse().unwrap()).unwrap();
    let has_it_in_acme = || in_acme.explain(&who("analyst"), "billing_get_invoice").unwrap().offered;
    assert!(matches!(in_acme.remove_user(&who("analyst")).await, Err(AdminError::Invalid(_))));
    assert!(has_it_in_acme());

    let mut admin = server.signed_in("platform-admin").await;
    let path = "/console/people/offboard?id=analyst&tenant=acme";
    admin.get(path).await.says("a key that they have in another tenant").says("0 stored memberships");
    admin.act(path, &[]).await.says("no access any more in tenant acme");
    assert!(!has_it_in_acme() && has(&server, "analyst", "billing_get_invoice"));
}

#[tokio::test]
async fn a_tenants_admin_manages_the_people_of_its_tenant_alone() {
    let server = Server::start().await;
    let mut admin = server.signed_in("acme-admin").await;
    let key = add_analyst(&mut admin, "").await;
    assert_eq!(server.endpoint.sign_in(&key, None).await.unwrap().tenant(), "acme");
    admin.get("/console/people").await.says("analyst").says("acme-bot").lacks("review-bot");
    admin.get("/console/groups/show?name=engineering").await.lacks("review-bot");

    let own = admin.get(NEW).await;
    for id in ["review-bot", "nobody"] {
        let (person, offboard) =
            (format!("/console/people/show?id={id}"), format!("/console/people/offboard?id={id}"));
        admin.get(&person).await.is(404);
        admin.submit_from(&own, &offboard, &[]).await.is(404);
    }
    let fields = [("id", "review-bot"), ("with_key", "on")];
    admin.submit(NEW, &fields).await.lacks("class=\"secret\"");
    let path = "/console/people/show?id=review-bot";
    admin.submit_from(&own, path, &[("operation", "create_key")]).await.lacks("class=\"secret\"");
    admin.submit(NEW, &[("id", "other"), ("with_key", "on"), ("tenant", "default")]).await.is(403);
    assert!(server.operator().person(&who("review-bot")).await.unwrap().keys.is_empty());
    admin.act("/console/people/offboard?id=analyst", &[]).await.says("no access any more in tenant acme");
    assert!(server.endpoint.sign_in(&key, None).await.is_err());
}

#[tokio::test]
async fn a_person_with_a_blank_tenant_is_added_to_default_alone() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    add_analyst(&mut admin, "finance").await;
    let in_acme = server.operator().within("acme".parse().unwrap()).unwrap();
    assert!(has(&server, "analyst", "billing_get_invoice"));
    assert!(!in_acme.explain(&who("analyst"), "billing_get_invoice").unwrap().offered);
    admin.submit(NEW, &[("id", "acme-bot"), ("groups", "finance")]).await.is(400).says("already");
}
