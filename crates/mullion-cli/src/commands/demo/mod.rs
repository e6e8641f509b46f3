//! `mullion demo`: three apps written with the library, and callers who see different things.

mod billing;
mod helpdesk;
mod records;
mod shipping;

use std::fmt::Write as _;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::Duration;

use mullion::access::{Principal, Tenant};
use mullion::{Caller, Endpoint, Form};
use mullion_store::Key;
use secrecy::ExposeSecret;
use serde::Serialize;
use serde_json::json;
use url::Url;

use super::serve;
use crate::args::{Demo, Serve};
use crate::config::{Listen, ServerConfig};
use crate::failure::{Failure, Outcome};
use crate::gateway::Program;
use crate::output;

const ADMIN: &str = "admin";
const USERS: [&str; 4] = ["support-bot", "accountant", "contractor", ADMIN];
/// The link is printed beside the key that it stands for, so it need not be short-lived.
const LINK_LIFE: Duration = Duration::from_secs(24 * 60 * 60);

/// How to connect.
#[derive(Serialize)]
struct ConnectionInfo {
    url: Url,
    /// Opens the console, signed in as the admin.
    console: Url,
    users: Vec<Account>,
}

#[derive(Serialize)]
struct Account {
    user: &'static str,
    key: String,
    /// What it sees.
    tools: Vec<String>,
    actions: usize,
}

pub(crate) fn run(arguments: Demo, mut program: Program) -> Outcome {
    let folder = tempfile::Builder::new().prefix("mullion-demo-").tempdir()?;
    let (mut config, mut users) = (include_str!("mullion.toml").to_owned(), Vec::new());
    for user in USERS {
        let (stored, key) = Key::mint(Principal::user(user)?, Tenant::default())?;
        write!(config, "\n[users.{user}]\nkey_sha256 = \"{}\"\n", stored.sha256)?;
        users.push(Account { user, key: key.expose_secret().to_owned(), tools: Vec::new(), actions: 0 });
    }
    (program.global.config, program.global.servers) = (folder.path().join("mullion.toml"), None);
    std::fs::write(&program.global.config, config)?;
    program.built_in.apps = vec![billing::app()?, helpdesk::app()?, shipping::app()?];

    let serving = Serve {
        listen: Some(arguments.listen.unwrap_or_else(free_address)),
        caller_args: Default::default(),
    };
    serve::http_after(&serving, program, async |gateway, site| {
        fill(&gateway.endpoint).await?;
        for account in &mut users {
            let client = gateway.endpoint.client(Caller::new(Principal::user(account.user)?));
            account.tools = client.tools().await?.into_iter().map(|tool| tool.name).collect();
            let flat = client.form(Form::Flat).tools().await?;
            account.actions = flat.iter().filter(|tool| !tool.name.starts_with("mullion_")).count();
        }
        let admin = users.iter().find(|account| account.user == ADMIN).map_or("", |account| &account.key);
        let console = site.address.root.join(&site.console.link(admin, LINK_LIFE)?)?;
        let info = ConnectionInfo { url: site.address.endpoint()?, console, users };
        output::report(gateway.json, &info, info.text()?)
    })
}

/// The usual address or, if something has it, any free port.
fn free_address() -> Listen {
    let usual = ServerConfig::default().address();
    Listen(TcpListener::bind(usual).map_or(SocketAddr::from((Ipv4Addr::LOCALHOST, 0)), |_| usual))
}

/// Gives the apps some data, through their own tools.
async fn fill(endpoint: &Endpoint) -> Outcome {
    let calls = [
        ("accountant", "billing_invoices_create", json!({ "customer": "Example Bakery", "cents": 42_000 })),
        ("accountant", "billing_invoices_create", json!({ "customer": "Example Garage", "cents": 129_950 })),
        ("accountant", "billing_invoices_mark_paid", json!({ "id": "inv-0001" })),
        ("support-bot", "helpdesk_tickets_open", json!({ "subject": "Charged twice for inv-0001" })),
        ("support-bot", "helpdesk_tickets_open", json!({ "subject": "The power cable is missing" })),
    ];
    for (user, tool, arguments) in calls {
        let caller = Caller::new(Principal::user(user)?).via("demo", None);
        let result = endpoint.client(caller).call(tool, &arguments).await?;
        if result.is_error() {
            return Err(Failure::failed(result.text()));
        }
    }
    // Above the guard's limit, so that the console has a call to approve.
    let large = json!({ "customer": "Example Shipyard", "cents": 2_400_000 });
    let accountant = Caller::new(Principal::user("accountant")?).via("demo", None);
    endpoint.client(accountant).call("billing_invoices_create", &large).await?;
    Ok(())
}

impl ConnectionInfo {
    fn text(&self) -> Outcome<String> {
        let url = &self.url;
        let mut text = format!("The demo serves billing, helpdesk and shipping at {url}\n");
        text += "Each key sees its own tools. Keys and data are thrown away when it stops.\n";
        for Account { user, key, tools, actions } in &self.users {
            write!(
                text,
                "\n{user}\n  key    {key}\n  sees   {} ({actions} app actions)\n",
                tools.join(", ")
            )?;
        }
        if let Some(Account { user, key, .. }) = self.users.first() {
            let server = json!({ "type": "http", "url": url, "headers": { "Authorization": format!("Bearer {key}") } });
            write!(
                text,
                "\nTo connect as {user}, give your MCP client:\n  {}\n",
                json!({ "mcpServers": { "mullion": server } })
            )?;
        }
        write!(text, "\nTo see the console as {ADMIN}, open:\n  {}\n", self.console)?;
        text += "\nA guard makes the contractor's tickets start with \"Contract: \". Another makes an invoice above 500,000 cents\n";
        text += "wait for the admin: one waits now, under Approvals in the console.\n";
        Ok(
            text + "\nAdd ?form=flat, grouped, brief or search to the URL for another form. Ctrl-C stops the demo."
        )
    }
}
