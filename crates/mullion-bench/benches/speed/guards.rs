//! What guards add to a call and to a list.

use anyhow::Result;
use axum::Router;
use clap::ValueEnum;
use mullion::access::{Principal, READER};
use mullion::guard::{Condition, Guard, IdentityPart};
use mullion::{App, Registry, Settings, User, query};

use crate::echo;
use crate::load::{Contender, Pace};
use crate::process::Server;
use crate::report::compare;
use crate::servers::mullion::{self as server, check_audit};
use crate::work::{Ask, Caller, Work};

const TOOLS: usize = 500;
const USERS: usize = 1000;
const OTHER_APPS: usize = 100;
const GUARDS_PER_OTHER_APP: usize = 100;

/// The guards of a server. All have the same apps and users.
#[derive(Clone, Copy, ValueEnum)]
pub enum Guards {
    None,
    ThreeConditions,
    OnOtherApps,
    FromUser,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[expect(dead_code, reason = "the guards read them")]
struct Order {
    text: String,
    path: String,
    amount: u32,
    cursor: Option<String>,
}

pub async fn run(pace: Pace) -> Result<()> {
    let start = async |guards| Server::own(&["guarded", guards]).await;
    let (none, three, others, from_user) = (
        start("none").await?,
        start("three-conditions").await?,
        start("on-other-apps").await?,
        start("from-user").await?,
    );
    let contender = |name, server, ask, users| {
        let callers = (0..users).map(|number| Caller::new(user_name(number), "bench_order"));
        Contender { name, server, work: Work::new(ask, callers) }
    };
    let calls = [("No guard", &none), ("Three conditions", &three), ("10,000 guards on other apps", &others)];
    compare("A guarded call", &calls.map(|(name, it)| contender(name, it, Ask::Order, 1)), pace).await?;
    check_audit(&three).await?;

    let none = start("none").await?;
    let lists = [("No guard", &none), ("An argument from the user", &from_user)];
    let lists = lists.map(|(name, it)| contender(name, it, Ask::List(TOOLS), USERS));
    compare("A guarded list of 500 tools, by 1,000 users in turn", &lists, pace).await
}

pub async fn serve(guards: Guards) -> Result<()> {
    let staff = Principal::group("staff")?;
    let users: Vec<_> =
        (0..USERS).map(|number| Principal::user(&user_name(number))).collect::<Result<_, _>>()?;
    let order = || query("order").handle(async |order: Order| order.text);
    let registry = (1..TOOLS).map(echo::filler).try_fold(Registry::new().merge(order())?, Registry::merge)?;
    let app = App::derived("bench".parse()?).provider(registry).bind(READER, staff.clone());
    let mut settings = Settings::new().app(app).group(staff, users.clone());
    for (number, user) in users.into_iter().enumerate() {
        settings = settings.user(User::new(user).key(&user_name(number)));
    }
    for number in 0..OTHER_APPS {
        let app = App::derived(format!("other-{number}").parse()?);
        settings = settings.app(app.provider(Registry::new().merge(order())?));
    }
    let settings = guards.make()?.into_iter().fold(settings, Settings::guard);
    server::serve(server::start(settings).await?, Router::new()).await
}

impl Guards {
    fn make(self) -> Result<Vec<Guard>> {
        let guard = Guard::new("bench".parse()?);
        Ok(match self {
            Self::None => Vec::new(),
            Self::ThreeConditions => vec![
                guard
                    .tools(["order".parse()?])
                    .argument("text", Condition::new().matches(r"hello \d+\.".parse()?))
                    .argument("path", Condition::new().under(["/srv/docs".parse()?]))
                    .argument("amount", Condition::new().max(100)),
            ],
            Self::OnOtherApps => (0..OTHER_APPS * GUARDS_PER_OTHER_APP)
                .map(|number| {
                    let guard = Guard::new(format!("other-{}", number % OTHER_APPS).parse()?);
                    Ok(guard.argument("amount", Condition::new().max(number)))
                })
                .collect::<Result<_>>()?,
            Self::FromUser => vec![guard.argument("cursor", Condition::from_caller(IdentityPart::User))],
        })
    }
}

/// It is the user's key too.
fn user_name(number: usize) -> String {
    format!("user-{number}")
}
