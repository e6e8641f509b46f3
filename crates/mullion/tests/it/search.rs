//! The `search` form as a model meets it.

use mullion::surface::{count_tokens, prompt_tokens};
use mullion::*;

use crate::support::*;

fn app(slug: &str, names: &[&str]) -> App {
    let tools = names.iter().map(|name| tool(name, !name.contains("delete")));
    Mock::new(tools).app(slug).bind("reader", parse("reader")).bind("*", parse("writer"))
}

fn git() -> App {
    app("git", &["git_status", "git_add", "git_list_branches", "git_get_branch", "git_delete_tag"])
}

fn instructed(slug: &str, instructions: &str) -> App {
    let registry = Registry::new().instructions(instructions).merge(query("ping").handle(async || "pong"));
    App::derived(parse(slug)).provider(registry.unwrap()).bind("reader", parse("reader"))
}

async fn client(apps: impl IntoIterator<Item = App>, user: &str) -> Client {
    start(apps.into_iter().fold(Settings::new(), Settings::app)).await.client(caller(user)).form(Form::Search)
}

async fn directory(client: &Client) -> String {
    let tools = tools(client).await;
    let search = tools.iter().find(|tool| tool["name"] == "mullion_search").unwrap();
    search["description"].as_str().unwrap().split_once("Apps: ").unwrap_or_default().1.to_owned()
}

async fn cost(client: &Client) -> usize {
    let tools = client.tools().await.unwrap();
    let instructions = client.instructions().await.unwrap_or_default();
    prompt_tokens(tools.iter().map(|tool| &*tool.definition)) + count_tokens(&instructions)
}

async fn search(client: &Client, arguments: Value) -> String {
    call(client, "mullion_search", arguments).await
}

#[tokio::test]
async fn the_form_names_the_callers_own_apps_and_what_they_are_for() {
    let apps = || {
        let secret = Mock::new([tool("open", true)]).app("vault").bind("*", parse("writer"));
        [git(), app("shop", &["refund"]).describe("Orders and refunds. Staff only."), secret]
    };
    assert_eq!(
        directory(&client(apps(), "reader").await).await,
        "git: branches status; shop: Orders and refunds."
    );
    let writer = client(apps(), "writer").await;
    assert_eq!(directory(&writer).await, "git: branches status tag; shop: Orders and refunds; vault: open.");
    assert_eq!(directory(&writer.form(Form::Brief)).await, "");
}

#[tokio::test]
async fn the_form_costs_at_most_600_tokens_whatever_its_apps_are() {
    let descriptions = [
        "Reads and changes the orders, invoices, refunds and subscriptions of every customer in the shop",
        "Liest und ändert Bestellungen, Rechnungen, Rückerstattungen und Abonnements aller Kundinnen",
        "读取和修改商店中每位客户的订单、发票、退款和订阅 🧾",
        "Читает и изменяет заказы, счета, возвраты и подписки каждого покупателя",
    ];
    let slugs: [fn(u32) -> String; 3] = [
        |number| format!("app-{number}"),
        |number| format!("x{:x}", number.wrapping_mul(0x9E37_79B9)),
        |number| (1..9).map(|at| char::from(b'a' + ((number + 7).pow(at % 3 + 1) / at % 26) as u8)).collect(),
    ];
    for (count, slug) in [(4, 0), (14, 0), (14, 2), (30, 1), (60, 1), (60, 2), (1000, 0)] {
        for description in descriptions.iter().take(if count <= 14 { 4 } else { 1 }) {
            let apps =
                (0..count).map(|number| instructed(&slugs[slug](number), description).describe(*description));
            let client = client(apps, "reader").await;
            let (cost, directory) = (cost(&client).await, directory(&client).await);
            assert!(cost <= 600 && !directory.is_empty(), "{cost} tokens with {directory}");
            let named = directory.split(", ").count() as u32;
            assert!(
                count < 1000 || directory.ends_with(&format!(" and {} more.", count - named)),
                "{directory}"
            );
        }
    }
}

#[tokio::test]
async fn instructions_that_do_not_fit_are_given_on_demand() {
    let long = "Ping twice. ".repeat(200);
    let client = client([instructed("long", &long), instructed("short", "Ping once.")], "reader").await;
    assert_eq!(client.instructions().await.unwrap(), "# short\nPing once.");
    let hits = search(&client, json!({ "query": "ping", "app": "long" })).await;
    assert!(hits.ends_with(r#"read its instructions: mullion_describe {"name":"long"}"#), "{hits}");
    assert!(call(&client, "mullion_describe", json!({ "name": "long" })).await.contains(&long));
    assert_eq!(call(&client, "mullion_call", json!({ "name": "long_ping" })).await, "pong");
    assert!(client.form(Form::Flat).instructions().await.unwrap().contains(&long));
}

#[tokio::test]
async fn a_budget_has_room_for_the_directory() {
    let names: Vec<_> = (0..200).map(|number| format!("weigh_parcel_{number}")).collect();
    let post = app("post", &names.iter().map(String::as_str).collect::<Vec<_>>());
    let client = start(Settings::new().budget(900).app(post).app(git())).await.client(caller("reader"));
    assert_eq!(directory(&client).await, "post: weigh parcel.");
    assert!(count_tokens(&json!({ "tools": tools(&client).await }).to_string()) <= 900);
}

#[tokio::test]
async fn search_says_how_many_more_there_are_and_when_nothing_fits() {
    let client = client([git(), app("chat", &["send_message"])], "reader").await;
    assert_eq!(
        search(&client, json!({ "query": "branch", "limit": 1 })).await,
        "git_git_list_branches() readonly: Does git_list_branches\nNote: 1 more; pass offset 1 for the next."
    );
    assert_eq!(
        search(&client, json!({ "query": "branch", "offset": 1 })).await,
        "git_git_get_branch() readonly: Does git_get_branch"
    );
    assert!(
        search(&client, json!({ "query": "branch", "offset": 1e30 })).await.starts_with("There are only 2")
    );
    assert!(
        search(&client, json!({ "query": "send an email" })).await.contains("\nNote: no action fits well")
    );
    assert!(search(&client, json!({ "query": "xylophone" })).await.starts_with("No action matches."));
}

#[tokio::test]
async fn a_model_can_list_the_apps_and_browse_one() {
    let hidden = Mock::new([tool("open", true)]).app("vault").bind("*", parse("writer"));
    let client = client([git(), app("chat", &["send"]), hidden], "reader").await;
    assert_eq!(search(&client, json!({})).await, "chat: send (1 action)\ngit: branches status (4 actions)");
    let actions = search(&client, json!({ "app": "git" })).await;
    assert!(actions.starts_with("git_git_status(") && actions.lines().count() == 4, "{actions}");
    assert!(search(&client, json!({ "app": "git", "query": "send" })).await.starts_with("No action"));
    assert_eq!(search(&client, json!({ "app": "gti" })).await, "error: Unknown app: gti\nDid you mean: git");
    for (tool, key) in [("mullion_search", "app"), ("mullion_describe", "name")] {
        let answer = async |slug| call(&client, tool, json!({ key: slug })).await.replace(slug, "SLUG");
        assert_eq!(answer("vault").await, answer("never").await);
    }
}

#[tokio::test]
async fn a_wrong_name_gets_the_nearest_that_the_caller_has() {
    let without =
        client([app("git", &["git_status", "git_add", "git_list_branches", "git_get_branch"])], "reader");
    let (without, withheld) = (without.await, client([git()], "reader").await);
    for builtin in ["mullion_describe", "mullion_read", "mullion_call"] {
        for (name, meant) in [
            ("git_add", "git_git_add"),
            ("status", "git_git_status"),
            ("git_git_stauts", "git_git_status"),
            ("git.branchesList", "git_git_list_branches"),
        ] {
            let answer = call(&withheld, builtin, json!({ "name": name })).await;
            assert!(
                answer.starts_with(&format!("error: Unknown tool: {name}\nDid you mean: {meant}")),
                "{answer}"
            );
        }
        for name in ["git_git_delete_tag", "git_delete_tag", "xylophone", ""] {
            let arguments = json!({ "name": name });
            assert_eq!(
                call(&withheld, builtin, arguments.clone()).await,
                call(&without, builtin, arguments).await
            );
        }
    }
    assert_eq!(call(&withheld, "git_add", json!({})).await, unknown("git_add"));
}

#[tokio::test]
async fn an_app_that_is_starting_is_named_to_those_who_would_have_it() {
    let git = Mock::starting();
    let apps = [git.app("git").bind("*", parse("writer")), app("files", &["edit_file", "file_status"])];
    let settings = apps.into_iter().fold(Settings::new(), Settings::app).first_list_wait(Default::default());
    let endpoint = Endpoint::builder(settings).start().await.unwrap();
    let [writer, reader] = ["writer", "reader"].map(|user| endpoint.client(caller(user)).form(Form::Search));
    let query = || json!({ "query": "git status" });
    eventually(async || search(&reader, query()).await.contains("files_file_status")).await;

    let told = "`git` is not available: it is still starting.";
    assert!(search(&writer, query()).await.lines().last().unwrap().starts_with(&format!("Note: {told}")));
    assert!(search(&writer, json!({})).await.contains(told));
    assert!(search(&writer, json!({ "app": "git" })).await.starts_with(&format!("error: {told}")));
    assert!(call(&writer, "mullion_describe", json!({ "name": "git_status" })).await.contains(told));
    assert!(!search(&writer, json!({ "query": "status", "app": "files" })).await.contains("git"));
    assert!(!search(&reader, query()).await.contains("git"));
    assert!(search(&reader, json!({ "app": "git" })).await.starts_with("error: Unknown app"));

    git.offer([tool("status", true)]);
    eventually(async || search(&writer, query()).await.starts_with("git_status(")).await;
    assert!(!search(&writer, query()).await.contains("not available"));
}
