use mullion::Form;
use mullion::surface::prompt_tokens;

use crate::provider::{Upstream, tool};
use crate::server::{Server, slug, who};

#[tokio::test]
async fn cells_follow_nested_groups_and_denies() {
    let mut admin = Server::start().await.signed_in("platform-admin").await;
    let page = admin.get("/console/access").await;
    page.has("\"on-call, files:reader: 3 of 3 actions offered\"");
    page.has("\"contractors, files:writer: 1 of 3 actions offered, denied by a rule\"");
    page.has("\"sales, deploy:reader: 0 of 2 actions offered\"");
    let users = admin.get("/console/access?rows=users&q=AGENCY&app=files").await;
    users
        .has("\"agency-bot, files_move_file: 0 of 1 action offered, denied by a rule\"")
        .lacks("support-bot");
}

#[tokio::test]
async fn a_cell_gives_the_decisions_own_reasons() {
    let server = Server::start().await;
    let page = server
        .signed_in("platform-admin")
        .await
        .get("/console/access?who=group:contractors&cell=files:writer")
        .await;
    page.says("denied files_delete_file").says("offered files_write_file").says("mullion.toml:48");
    for tool in ["files_move_file", "files_write_file"] {
        page.says(&server.operator().explain(&who("group:contractors"), tool).unwrap().reasons.join(" "));
    }
}

#[tokio::test]
async fn view_as_shows_the_users_own_list_in_each_form() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    for form in Form::ALL {
        let client = server.endpoint.client(server.endpoint.user(&who("agency-bot")).unwrap()).form(*form);
        let (tools, page) = (
            client.tools().await.unwrap(),
            admin.get(&format!("/console/view-as?user=agency-bot&form={form}")).await,
        );
        assert_eq!(page.html.matches("<div class=\"tool\">").count(), tools.len());
        for tool in &tools {
            page.says(&format!("\"name\": \"{}\"", tool.name));
        }
        let own = tools.iter().filter(|tool| tool.name.starts_with("mullion")).map(|tool| &*tool.definition);
        page.says(&format!("mullion {}", prompt_tokens(own))).lacks("delete_file").lacks("/console/call");
    }
    admin.get("/console/view-as?user=browser").await.says("the user `browser` was not known").lacks("crm_");
    admin
        .get("/console/view-as?user=browser&groups=sales,+group:finance")
        .await
        .says("crm_")
        .says("billing_");
    admin.get("/console/view-as?form=round").await.is(400).says("flat");
}

#[tokio::test]
async fn a_thousand_apps_and_ten_thousand_groups_are_paged_and_searched() {
    let mut admin = Server::giant().await.signed_in("platform-admin").await;
    let pages = [
        ("apps?page=20", "951–1,000 of 1,000 apps"),
        ("apps?q=0777", "app-0777"),
        ("apps/app-0777", "group:team-00777"),
        ("access?page=401&columns=2", "10,001–10,001 of 10,001 groups"),
        (
            "access?q=team-00777&find=0777&who=group:team-00777&cell=app-0777:reader",
            "is bound to group:team-00777",
        ),
        ("view-as?q=0777", "app-0777"),
        ("groups?page=401", "10,001–10,001 of 10,001 groups"),
        ("groups/show?name=everyone&roles=40", "976–1,000 of 1,000 roles"),
    ];
    for (path, words) in pages {
        assert!(admin.get(&format!("/console/{path}")).await.says(words).html.len() < 150_000, "{path}");
    }
}

#[tokio::test]
async fn the_matrix_names_its_tenant_and_has_everyone_who_can_be_in_it() {
    let server = Server::start().await;
    let acme = server.operator().within("acme".parse().unwrap()).unwrap();
    acme.bind(&slug("deploy"), "reader", who("group:sales")).await.unwrap();
    let mut admin = server.signed_in("platform-admin").await;
    let page = admin.get("/console/access?find=deploy&who=group:sales&cell=deploy:reader").await;
    page.says("In tenant default").says("These apps can give something else in acme");
    admin
        .get(&page.link("acme"))
        .await
        .says("In tenant acme")
        .has("sales, deploy:reader: 2 of 2 actions offered");
    admin.get("/console/access?rows=users&tenant=acme").await.says("support-bot").lacks("review-bot");
}

#[tokio::test]
async fn view_as_sums_up_a_grouped_tool_and_doubts_a_misspelt_group() {
    let server = Upstream::new([tool("read", true), tool("list", true)]).served().await;
    let mut admin = server.signed_in("platform-admin").await;
    admin.get("/console/view-as?form=grouped&q=lab").await.says("tokens 2 actions: ");
    admin.get("/console/view-as?user=acme-bot&groups=finanse").await.says("did you mean `finance`?");
}

#[tokio::test]
async fn view_as_counts_each_form_without_the_budget_and_names_it() {
    let server = Server::start().await;
    let mut admin = server.signed_in("platform-admin").await;
    let mut flat = async || {
        let text = admin.get("/console/view-as").await.says(" flat ").text();
        (text.split_once(" flat ").unwrap().1.split(' ').next().unwrap().replace(',', ""), text)
    };
    let (unbudgeted, _) = flat().await;
    let client = server.endpoint.client(server.endpoint.user(&who("platform-admin")).unwrap());
    assert_eq!(unbudgeted, client.form(Form::Flat).listing().await.unwrap().tokens().to_string());
    server.reconfigure(|settings| settings.budget(3000)).await;
    let (budgeted, text) = flat().await;
    assert!(budgeted == unbudgeted && text.contains("a budget of 3,000 tokens"), "{text}");
}
