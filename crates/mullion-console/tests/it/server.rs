//! A small company's endpoint, and a very large one, each with its console on a loopback port.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mullion::access::{Principal, Rule, Slug};
use mullion::store::Store;
use mullion::{
    Action, Admin, App, Caller, Context, Endpoint, LiveRegistry, Manifest, Operation, Registry, Role, Scope,
    Settings, User, mutation, query,
};
use mullion_console::{Connection, ConnectionState, Connections, Console, ConsoleBuilder};
use mullion_oidc::Issuers;
use parking_lot::Mutex;
use serde_json::json;

use crate::browser::Browser;

pub const MARKUP: &str = "<img src=x onerror=\"alert('x')\">";

pub struct Server {
    pub endpoint: Endpoint,
    pub console: Console,
    pub origin: String,
    pub wiki: LiveRegistry,
    issuers: Arc<Mutex<Option<Issuers>>>,
}

pub async fn memory_store() -> Store {
    Store::open("sqlite::memory:").await.unwrap()
}

pub async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), waiting).await.unwrap();
}

pub fn who(name: &str) -> Principal {
    name.parse().unwrap()
}

pub fn slug(name: &str) -> Slug {
    name.parse().unwrap()
}

/// An action that answers with its caller and arguments. It is read-only if its name says so.
pub fn echo(name: &str, description: &str) -> Action {
    let verb = name.rsplit('.').next().unwrap();
    let reads = ["get", "list", "read", "search"].iter().any(|start| verb.starts_with(start));
    let schema = json!({
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "The identifier of the record, as a list or search gave it"},
            "fields": {"type": "array", "items": {"type": "string"}, "description": "The fields to return"},
            "limit": {"type": "integer", "minimum": 1, "description": "The most related records to include"},
        },
        "required": ["id"],
    });
    let builder = if reads { query(name) } else { mutation(name) };
    let answer = async |context: Context| format!("{} sent {}", context.caller().user(), context.arguments());
    builder.describe(description).input_schema(&schema).handle(answer)
}

pub fn registry(actions: impl IntoIterator<Item = Action>) -> Registry {
    actions.into_iter().fold(Registry::new(), |registry, action| registry.merge(action).unwrap())
}

fn app(name: &str, about: &str, actions: &str, readers: &str, writers: &str) -> App {
    let describe = |action: &str| {
        let words = action.replace('_', " ");
        format!("{}{}. The result has the record as it now stands.", words[..1].to_uppercase(), &words[1..])
    };
    let actions = actions.split(' ').map(|action| echo(action, &describe(action)));
    let app = App::derived(slug(name)).describe(about).provider(registry(actions));
    let bindings = [("reader", readers), ("writer", writers)];
    let bindings =
        bindings.iter().flat_map(|(role, groups)| groups.split_whitespace().map(move |it| (*role, it)));
    bindings.fold(app, |app, (role, group)| app.bind(role, Principal::group(group).unwrap()))
}

fn company(wiki: &LiveRegistry) -> Settings {
    let user = |id: &str| User::new(who(id)).key(&format!("{id}-key"));
    let acme = || "acme".parse().unwrap();
    let deny = |group, app, tools: &[&str]| {
        let tools: Vec<_> = tools.iter().map(|tool| tool.parse().unwrap()).collect();
        Rule::denies(&who(group), Some(&slug(app)), (!tools.is_empty()).then_some(&tools))
            .into_iter()
            .map(|rule| rule.origin("mullion.toml:48"))
    };
    let exports = Manifest::new(slug("exports"))
        .describe("Reports on the shared ledger")
        .adopt("ledger")
        .role(Role::new("reader").can(Operation::Read).on(Scope::adopted("ledger")))
        .tool("get_report", "reader");
    let apps = [
        app(
            "billing",
            "Invoices, payments and refunds",
            "get_invoice list_invoices search_payments refund_payment void_invoice",
            "finance support analytics",
            "finance",
        ),
        app(
            "crm",
            "Customers and their contacts",
            "get_customer list_contacts search_customers update_customer merge_customers",
            "sales support analytics",
            "sales",
        ),
        app(
            "deploy",
            "Releases and rollbacks",
            "get_release list_releases start_release roll_back",
            "engineering security",
            "on-call",
        ),
        app(
            "files",
            "The shared drive",
            "read_file list_folder search_files write_file move_file delete_file",
            "staff",
            "engineering contractors support",
        ),
        app(
            "repos",
            "Code, issues and reviews",
            "get_issue list_issues search_code read_blob get_review list_branches open_issue close_issue merge_review add_comment delete_branch",
            "engineering contractors security",
            "engineering",
        ),
        app(
            "tickets",
            "The support queue",
            "get_ticket search_tickets answer_ticket close_ticket",
            "staff",
            "support on-call",
        ),
        app("weather", "Forecasts", "get_forecast", "", "").installed(false),
        App::new(exports).provider(registry([echo("get_report", "Get a report")])),
        App::derived(slug("wiki"))
            .describe("The handbook")
            .provider(wiki.clone())
            .bind("*", who("group:staff")),
    ];
    let groups = [
        ("analytics", "report-job"),
        ("contractors", "agency-bot"),
        ("engineering", "review-bot group:on-call"),
        ("finance", "ledger-job"),
        ("on-call", "platform-admin"),
        ("sales", ""),
        ("security", ""),
        (
            "staff",
            "group:analytics group:contractors group:engineering group:finance group:sales group:support",
        ),
        ("support", "support-bot"),
    ];
    let settings = apps.into_iter().fold(Settings::new(), Settings::app);
    let settings = groups.into_iter().fold(settings, |settings, (group, members)| {
        settings.group(Principal::group(group).unwrap(), members.split_whitespace().map(who))
    });
    let tenant_admin = Rule::allow(who("acme-admin"), Operation::Admin, mullion::access::Target::Cluster);
    ["platform-admin", "agency-bot", "review-bot", "ledger-job", "report-job"]
        .map(user)
        .into_iter()
        .chain([
            user("support-bot").may_choose([acme()]),
            user("acme-admin").tenant(acme()),
            user("acme-bot").tenant(acme()),
        ])
        .fold(settings, Settings::user)
        .admin(who("platform-admin"))
        .rules([tenant_admin.within(Some(acme()).into())])
        .rules(deny("group:contractors", "files", &["delete_file", "move_*"]))
        .rules(deny("group:contractors", "tickets", &[]))
}

/// 1,000 apps and 10,000 groups. The administrator has every app.
fn giant() -> Settings {
    let apps = (0..1000).map(|n| {
        let actions = "get_record put_record";
        app(&format!("app-{n:04}"), "One of many", actions, &format!("everyone team-{n:05}"), "team-09999")
    });
    let settings =
        apps.fold(Settings::new(), Settings::app).group(who("group:everyone"), [who("platform-admin")]);
    (1..10_000)
        .fold(settings, |settings, n| settings.group(who(&format!("group:team-{n:05}")), []))
        .group(who("group:team-00000"), [])
        .user(User::new(who("platform-admin")).key("platform-admin-key"))
        .admin(who("platform-admin"))
}

impl Server {
    pub async fn start() -> Self {
        Self::with(|console| console).await
    }

    pub async fn with(set_up: impl FnOnce(ConsoleBuilder) -> ConsoleBuilder) -> Self {
        Self::on(Some(memory_store().await), set_up).await
    }

    pub async fn on(store: Option<Store>, set_up: impl FnOnce(ConsoleBuilder) -> ConsoleBuilder) -> Self {
        let wiki =
            LiveRegistry::new(registry([echo("get_page", "Get a page"), echo("edit_page", "Edit a page")]));
        Self::serve(company(&wiki), wiki, store, set_up).await
    }

    pub async fn trusting(issuers: &Issuers) -> Self {
        let server = Self::start().await;
        server.trust(Some(issuers)).await;
        server
    }

    pub async fn giant() -> Self {
        Self::serve(giant(), LiveRegistry::new(Registry::new()), Some(memory_store().await), |console| {
            console
        })
        .await
    }

    async fn serve(
        settings: Settings,
        wiki: LiveRegistry,
        store: Option<Store>,
        set_up: impl FnOnce(ConsoleBuilder) -> ConsoleBuilder,
    ) -> Self {
        let endpoint = match store {
            Some(store) => Endpoint::builder(settings).store(store).start().await.unwrap(),
            None => Endpoint::start(settings).await.unwrap(),
        };
        endpoint.ready().await;
        let issuers = Arc::new(Mutex::new(None));
        let current = issuers.clone();
        let console = Console::builder(endpoint.clone()).issuers(move || current.lock().clone());
        let console = set_up(console.connections(Accounts::default())).build().await.unwrap();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(endpoint.http().serve(listener, console.router(), std::future::pending()));
        Self { endpoint, console, origin, wiki, issuers }
    }

    /// Reloads the company's settings, with a change.
    pub async fn reconfigure(&self, change: impl FnOnce(Settings) -> Settings) {
        self.reconfigure_without_waiting(change).await;
        self.endpoint.ready().await;
    }

    pub async fn reconfigure_without_waiting(&self, change: impl FnOnce(Settings) -> Settings) {
        self.endpoint.reconfigure(change(company(&self.wiki))).await;
    }

    /// Gives the endpoint and the console the same issuers, as the binary does.
    pub async fn trust(&self, issuers: Option<&Issuers>) {
        *self.issuers.lock() = issuers.cloned();
        self.reconfigure(|settings| match issuers {
            Some(issuers) => settings.verifier(issuers.clone()),
            None => settings,
        })
        .await;
    }

    /// Whom a page of the host's own, such as `/connect`, takes `browser` for.
    pub async fn caller_of(&self, browser: &Browser) -> Option<Caller> {
        let cookie = browser.request(reqwest::Method::GET, "/").build().unwrap().headers()["cookie"].clone();
        let request = axum::http::Request::get("/own").header("cookie", cookie).body(()).unwrap();
        self.console.caller(&request.into_parts().0, None).await
    }

    pub fn operator(&self) -> Admin {
        self.endpoint.operator("test", None).unwrap()
    }

    pub async fn signed_in(&self, user: &str) -> Browser {
        let mut browser = Browser::new(&self.origin);
        assert_eq!(browser.sign_in(&[("key", &format!("{user}-key"))]).await.status, 303);
        browser
    }

    /// Changes the wiki's tools, and waits until the endpoint has seen `description`.
    pub async fn change_wiki(&self, description: &str) {
        let offered = || self.operator().offer_digest(&slug("wiki")).unwrap();
        let before = offered();
        self.wiki.replace(registry([echo("get_page", description), echo("export_all", "Export every page")]));
        eventually(async || offered() != before).await;
    }
}

/// Everyone starts with the same accounts.
#[derive(Default)]
struct Accounts(Arc<Mutex<BTreeMap<String, Slug>>>);

impl Connections for Accounts {
    fn list<'a>(&'a self, caller: &'a Caller) -> BoxFuture<'a, Result<Vec<Connection>, String>> {
        let disconnected = self.0.lock().get(caller.user()).cloned();
        let all = [
            ("billing", ConnectionState::Refused, "http://localhost/connect/billing"),
            ("crm", ConnectionState::Connected, "http://localhost/connect/crm"),
            ("files", ConnectionState::NotConnected, "javascript:alert(1)"),
            ("repos", ConnectionState::Connected, "http://localhost/connect/repos"),
            ("tickets", ConnectionState::Incomplete, "http://localhost/connect/tickets"),
        ];
        let all = all.map(|(app, state, link)| {
            let state = if disconnected == Some(slug(app)) { ConnectionState::NotConnected } else { state };
            let connection = Connection::new(slug(app), state).link(link.parse().unwrap());
            connection.lists_tools(app == "repos").awaits_admin(app == "files")
        });
        Box::pin(async { Ok(all.into()) })
    }

    fn disconnect<'a>(&'a self, caller: &'a Caller, app: &'a Slug) -> BoxFuture<'a, Result<(), String>> {
        self.0.lock().insert(caller.user().to_owned(), app.clone());
        Box::pin(async { Ok(()) })
    }
}
