//! How long each page of the console takes, at a tenth and the whole of the stated size.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use mullion::access::{Operation, Principal, Rule, Target, Tenant};
use mullion::store::{Actor, AuditKind, AuditRecord, Grant, Store, Timestamp, Verdict};
use mullion_console::Console;
use reqwest::header::{COOKIE, SET_COOKIE};
use reqwest::redirect::Policy;

use crate::load::{Pace, median, millis};
use crate::process::Server;
use crate::report::{figure, heading, row};
use crate::servers::mullion as server;
use crate::world::{self, ALL_APPS, TEN_APPS, USERS};

const CLUSTER_ADMIN: &str = ALL_APPS;
const TENANT_ADMIN: &str = TEN_APPS;
const USER: &str = "user-5-5";
/// One user in so many has a session.
const SIGNED_IN: usize = 10;

/// Who opens each page, its address, and words that it must have. A `!` sends the rest of the address as a form.
const PAGES: [(&str, &str, &str); 29] = [
    (CLUSTER_ADMIN, "apps", "app-0"),
    (CLUSTER_ADMIN, "apps/app-5", "team-5-9"),
    (CLUSTER_ADMIN, "people", "user-0-0"),
    (CLUSTER_ADMIN, "people?q=user-5-5", "user-5-55"),
    (CLUSTER_ADMIN, "people/new", "Add a person"),
    (CLUSTER_ADMIN, "people/show?id=user-5-5", "app-5_echo"),
    (CLUSTER_ADMIN, "people/show?id=all-apps", "app-0_echo"),
    (CLUSTER_ADMIN, "people/offboard?id=user-5-5", "Off-board"),
    (CLUSTER_ADMIN, "groups", "team-0-0"),
    (CLUSTER_ADMIN, "groups/show?name=team-5-0", "user-5-0"),
    (CLUSTER_ADMIN, "access", "team-0-0"),
    (CLUSTER_ADMIN, "access?rows=users&app=app-5&q=user-5-&who=user-5-0&cell=app-5_echo", "is bound to"),
    (CLUSTER_ADMIN, "rules", "user-"),
    (CLUSTER_ADMIN, "rules/guard?app=app-5", "Add a guard"),
    (CLUSTER_ADMIN, "rules/deny!who=group:team-5-9&app=app-5&tools=echo", "user-5-0"),
    (CLUSTER_ADMIN, "rules/deny!who=*&app=app-5", "user-5-0"),
    (CLUSTER_ADMIN, "view-as?user=user-5-5", "app-5_echo"),
    (CLUSTER_ADMIN, "view-as", "app-0_"),
    (CLUSTER_ADMIN, "grants", "user-"),
    (CLUSTER_ADMIN, "activity", "_echo"),
    (CLUSTER_ADMIN, "activity?who=USER-5-5", "app-5_echo"),
    (TENANT_ADMIN, "apps", "app-0"),
    (TENANT_ADMIN, "people", "user-0-0"),
    (TENANT_ADMIN, "access?rows=users", "user-0-0"),
    (TENANT_ADMIN, "activity", "_echo"),
    (USER, "tools", "app-5_echo"),
    (USER, "call?tool=app-5_echo", "Arguments as JSON"),
    (USER, "approvals", "No call is waiting"),
    (USER, "sessions", "this browser"),
];

pub async fn run(apps: u16, pace: Pace) -> Result<()> {
    let (tenth, whole) = (measure((apps / 10).max(10), pace).await?, measure(apps, pace).await?);
    let columns = ["", "A tenth, ms", "The whole, ms", "Its CPU ms", "Its first view, ms"];
    heading(&format!("The console's pages, with {apps} apps"), &columns);
    let mut failures = 0;
    for (((user, address, _), tenth), whole) in PAGES.iter().zip(tenth).zip(whole) {
        let name = format!("{user}: `{address}`");
        match (tenth, whole) {
            (Ok(tenth), Ok(whole)) => {
                row(&name, [tenth.median, whole.median, whole.cpu, whole.first].map(figure))
            }
            (Err(error), _) | (_, Err(error)) => {
                failures += 1;
                row(&name, [format!("{error:#}")]);
            }
        }
    }
    ensure!(failures == 0, "{failures} pages failed");
    Ok(())
}

struct Timing {
    first: f64,
    median: f64,
    /// The median of what the server's threads used.
    cpu: f64,
}

async fn measure(apps: u16, pace: Pace) -> Result<Vec<Result<Timing>>> {
    let server = Server::own(&["console", &apps.to_string()]).await?;
    let mut timings = Vec::new();
    for (user, address, words) in PAGES {
        timings.push(time(&server, Browser::signed_in(&server, user).await?, address, words, pace).await);
    }
    Ok(timings)
}

async fn time(
    server: &Server,
    mut browser: Browser,
    address: &str,
    words: &str,
    pace: Pace,
) -> Result<Timing> {
    let (mut times, mut cpu_times) = (Vec::new(), Vec::new());
    for _ in 0..=pace.turns {
        let (cpu, began) = (server.cpu()?, Instant::now());
        let mut html = browser.open(address).await?;
        times.push(millis(began.elapsed()));
        cpu_times.push(millis(server.cpu()?.saturating_sub(cpu)));
        ensure!(html.contains(words), "it lacks {words:?}");
        // What a first view counts in the background must not be charged to the next one.
        while html.contains("are being counted") {
            tokio::time::sleep(Duration::from_secs(2)).await;
            html = browser.open(address).await?;
        }
    }
    let first = times.remove(0);
    Ok(Timing { first, median: median(times), cpu: median(cpu_times) })
}

struct Browser {
    http: reqwest::Client,
    console: String,
    /// Each `name=value`, by its name.
    cookies: HashMap<String, String>,
    csrf: String,
}

impl Browser {
    async fn signed_in(server: &Server, key: &str) -> Result<Self> {
        let http =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).redirect(Policy::none()).build()?;
        let console = format!("http://127.0.0.1:{}/console", server.port);
        let mut browser = Self { http, console, cookies: HashMap::new(), csrf: String::new() };
        for address in ["sign-in", &format!("sign-in!key={key}"), "client"] {
            browser.open(address).await?;
        }
        Ok(browser)
    }

    async fn open(&mut self, address: &str) -> Result<String> {
        let request = match address.split_once('!') {
            Some((path, form)) => (self.http.post(format!("{}/{path}", self.console)))
                .header("content-type", "application/x-www-form-urlencoded")
                .body(format!("{form}&csrf={}", self.csrf)),
            None => self.http.get(format!("{}/{address}", self.console)),
        };
        let cookies = self.cookies.values().map(String::as_str).collect::<Vec<_>>().join("; ");
        let response = request.header(COOKIE, cookies).send().await?.error_for_status()?;
        for line in response.headers().get_all(SET_COOKIE) {
            let cookie = line.to_str()?.split(';').next().unwrap_or_default();
            let (name, _) = cookie.split_once('=').context("a cookie has no value")?;
            self.cookies.insert(name.to_owned(), cookie.to_owned());
        }
        let html = response.text().await?;
        if let Some(token) =
            html.split("name=\"csrf\" value=\"").nth(1).and_then(|rest| rest.split('"').next())
        {
            token.clone_into(&mut self.csrf);
        }
        Ok(html)
    }
}

pub async fn serve(apps: usize) -> Result<()> {
    let tenant_admin = Rule::allow(Principal::user(TENANT_ADMIN)?, Operation::Admin, Target::Cluster);
    let settings = world::settings(apps)?.0.admin(Principal::user(CLUSTER_ADMIN)?);
    let endpoint =
        server::start(settings.rules([tenant_admin.within(Some(Tenant::default()).into())])).await?;
    record_a_day(endpoint.store().context("no store")?, apps).await?;
    let console = Console::builder(endpoint.clone()).build().await?;
    server::serve(endpoint, console.router()).await
}

/// Each user has made a call in the last day, and some are signed in.
async fn record_a_day(store: &Store, apps: usize) -> Result<()> {
    let (now, day, users) = (Timestamp::now(), Duration::from_secs(23 * 3600), apps * USERS);
    let mut calls = Vec::new();
    for number in 0..users {
        let (user, app) = (world::user(number % apps, number / apps), world::slug(number % apps));
        let mut call = AuditRecord::new(
            AuditKind::Call,
            Actor::new(&user, "key"),
            format!("{app}_echo"),
            Verdict::Allowed,
        );
        call.time = now - day.mul_f64(1.0 - number as f64 / users as f64);
        (call.tenant, call.app) = (Some(Tenant::default()), Some(app.parse()?));
        (call.duration, call.result_bytes) = (Duration::from_millis(number as u64 % 500), Some(2000));
        call.method = Some("tools/call".into());
        calls.push(call);
        if number % SIGNED_IN == 0 {
            store
                .start_session(&Grant::new(number.to_string(), user.parse()?, Tenant::default(), now + day))
                .await?;
        }
    }
    Ok(store.append_audit(&calls).await?)
}
