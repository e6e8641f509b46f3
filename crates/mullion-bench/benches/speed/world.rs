//! An endpoint of any size. Each app has 50 actions, 100 users, 10 groups nested ten deep and 100 rules.
//!
//! A user's key is its name. Each user is denied one action of its app, so that surfaces differ.

use std::sync::Arc;

use anyhow::Result;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use mullion::access::{Principal, READER, Rule, Slug};
use mullion::{App, Endpoint, Form, LiveRegistry, Options, Registry, Settings, User};
use serde::Deserialize;

use crate::echo;
use crate::servers::mullion as server;
use crate::work::Caller;

pub const ACTIONS: usize = 50;
pub const USERS: usize = 100;
const DEPTH: usize = 10;
/// How many times each kind of change can be made.
pub const CHANGES: usize = 9;
/// The users who have the first ten apps, and every app.
pub const TEN_APPS: &str = "ten-apps";
pub const ALL_APPS: &str = "all-apps";

/// A change to the first app.
#[derive(Debug, Clone, Copy, Deserialize)]
pub enum Change {
    Binding,
    /// It gains a tool.
    App,
    Membership,
    Rule,
}

impl Change {
    /// A call that the change with this number turns from refused to allowed or, for a rule, the other way.
    pub fn probe(self, number: usize) -> Caller {
        match self {
            Self::App => Caller::new(ALL_APPS, format!("app-0_added_{number}")),
            _ => Caller::new(self.user(number), "app-0_echo"),
        }
    }

    fn user(self, number: usize) -> String {
        match self {
            Self::Membership => format!("joiner-{number}"),
            _ => format!("newcomer-{number}"),
        }
    }
}

/// The ordinary user with this number, who calls its own app. Neighbours have different apps.
pub fn caller(number: usize, apps: usize) -> Caller {
    Caller::new(user(number % apps, number / apps), format!("{}_echo", slug(number % apps)))
}

pub fn user(app: usize, number: usize) -> String {
    format!("user-{app}-{number}")
}

pub fn slug(app: usize) -> String {
    format!("app-{app}")
}

fn group(app: usize, level: usize) -> Result<Principal> {
    Ok(Principal::group(&format!("team-{app}-{level}"))?)
}

fn fillers(app: usize) -> impl Iterator<Item = usize> + Clone {
    (1..ACTIONS).map(move |number| app * ACTIONS + number)
}

fn with_user(settings: Settings, name: &str) -> Result<Settings> {
    Ok(settings.user(User::new(Principal::user(name)?).key(name)))
}

fn with_app(mut settings: Settings, number: usize, registry: LiveRegistry) -> Result<Settings> {
    let slug: Slug = slug(number).parse()?;
    for level in 1..DEPTH {
        settings = settings.group(group(number, level)?, [group(number, level - 1)?]);
    }
    for (each, denied) in (0..USERS).zip(fillers(number).cycle()) {
        let name = user(number, each);
        let who = Principal::user(&name)?;
        let rules = Rule::denies(&who, Some(&slug), Some(&[echo::filler_name(denied).parse()?]));
        settings = with_user(settings, &name)?.group(group(number, 0)?, [who]).rules(rules);
    }
    let mut app = App::derived(slug).provider(registry).bind(READER, group(number, DEPTH - 1)?);
    if number < 10 {
        app = app.bind(READER, Principal::user(TEN_APPS)?);
    }
    // Every role, since a tool that appears later is not believed to be read-only.
    Ok(settings.app(app.bind("*", Principal::user(ALL_APPS)?)))
}

struct World {
    endpoint: Endpoint,
    first: LiveRegistry,
}

/// With the registry of the first app.
pub fn settings(apps: usize) -> Result<(Settings, LiveRegistry)> {
    let first = LiveRegistry::new(echo::registry(fillers(0))?);
    let mut settings = with_app(Settings::new(), 0, first.clone())?;
    for app in 1..apps {
        settings = with_app(settings, app, LiveRegistry::new(echo::registry(fillers(app))?))?;
    }
    // One app in the `search` form gives its users the tool that searches all of theirs.
    let mut options = Options::default();
    options.form = Form::Search;
    let finder = App::derived("finder".parse()?).provider(Registry::new().merge(echo::echo("echo"))?);
    settings = settings.app(finder.options(options).bind(READER, Principal::user(ALL_APPS)?));
    let probes =
        (0..CHANGES).flat_map(|number| [Change::Binding, Change::Membership].map(|it| it.user(number)));
    for name in probes.chain([TEN_APPS.into(), ALL_APPS.into()]) {
        settings = with_user(settings, &name)?;
    }
    Ok((settings, first))
}

pub async fn serve(apps: usize) -> Result<()> {
    let (settings, first) = settings(apps)?;
    let endpoint = server::start(settings).await?;
    let world = Arc::new(World { endpoint: endpoint.clone(), first });
    let change = async |State(world): State<Arc<World>>, Path((change, number))| {
        world.change(change, number).await.map_err(|error| (StatusCode::CONFLICT, error.to_string()))
    };
    server::serve(
        endpoint,
        axum::Router::new().route("/change/{kind}/{number}", post(change)).with_state(world),
    )
    .await
}

impl World {
    async fn change(&self, change: Change, number: usize) -> Result<()> {
        let (admin, app) = (self.endpoint.operator("bench", None)?, slug(0).parse()?);
        let who = Principal::user(&change.user(number))?;
        match change {
            Change::Binding => _ = admin.bind(&app, READER, who).await?,
            Change::Membership => _ = admin.add_member(group(0, 0)?, who).await?,
            Change::Rule => _ = admin.add_rules(Rule::denies(&who, Some(&app), None)).await?,
            Change::App => {
                let added = echo::echo(&format!("added_{number}"));
                self.first.replace(echo::registry(fillers(0))?.merge(added)?);
            }
        }
        Ok(())
    }
}
