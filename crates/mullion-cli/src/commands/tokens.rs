//! `mullion tokens`.

use std::collections::HashMap;
use std::fmt::Write;

use indexmap::IndexMap;
use mullion::access::{Principal, Slug};
use mullion::store::ResultSizes;
use mullion::surface::Form;
use mullion::{ActionStatus, AppState, AppStatus, Caller, ListedApp};
use serde::Serialize;

use super::result_costs;
use crate::args::CallerArgs;
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Program, Start};
use crate::output::{self, Table, count, say, thousands};

/// The columns: a name, a form, and whether it is written in TOON.
const FORMS: [(&str, Form, bool); 6] = [
    ("authored", Form::Authored, false),
    ("flat", Form::Flat, false),
    ("grouped", Form::Grouped, false),
    ("toon", Form::Grouped, true),
    ("brief", Form::Brief, false),
    ("search", Form::Search, false),
];
/// The user who is measured when none is named.
const EVERYTHING: &str = "(everything)";
const BAR_WIDTH: usize = 24;
/// A saving below either of these is not worth a change of form.
const WORTHWHILE_TOKENS: usize = 300;
const WORTHWHILE_PERCENT: usize = 10;

/// Tokens, by the name of the form.
type Costs = IndexMap<&'static str, usize>;

#[derive(Serialize)]
struct Report {
    /// Without one, every action counts.
    user: Option<String>,
    apps: Vec<AppCosts>,
    /// Of Mullion's own tools.
    builtins: Costs,
    /// Of what a client is given when it connects.
    instructions: Costs,
    instructions_now: usize,
    total: Costs,
    /// In the forms that the config gives.
    now: usize,
    /// What `now` is kept within. The forms are counted without it.
    budget: Option<usize>,
    advice: Vec<String>,
    /// What real calls have cost, by tool.
    results: Vec<ResultSizes>,
}

#[derive(Serialize)]
struct AppCosts {
    slug: Slug,
    actions: usize,
    tokens: Costs,
    now: usize,
}

pub(crate) fn run(caller_args: &CallerArgs, program: Program) -> Outcome {
    let by_option = program.global.servers.is_some();
    let everything = Principal::user(EVERYTHING)?;
    program.prepare(&caller_args.surface)?.granting_all_roles_to(everything.clone()).run(
        Start::Apps,
        async |gateway| {
            let caller = if caller_args.names_a_caller() {
                gateway.caller(caller_args, "cli")?
            } else {
                Caller::new(everything).in_tenant(caller_args.tenant.clone().unwrap_or_default())
            };
            gateway.wait_for_apps().await;
            gateway.tell_failures();
            let mut report = measure(gateway, caller).await?;
            if report.apps.is_empty()
                && gateway.endpoint.apps().iter().any(|app| app.state == AppState::Failed)
            {
                return Err(Failure::failed("no app has started\nhelp: `mullion check` says more"));
            }
            report.advice = advice(&report, by_option);
            let measured = |app: &&AppStatus| report.apps.iter().any(|costs| costs.slug == app.slug);
            let prefixes: Vec<_> = gateway
                .endpoint
                .apps()
                .iter()
                .filter(measured)
                .filter_map(|app| prefix_advice(app, by_option))
                .collect();
            report.advice.extend(prefixes);
            report.results = result_costs::measure(gateway, report.user.clone(), caller_args).await?;
            if gateway.json { output::json(&report) } else { say(text(&report)?) }
        },
    )
}

async fn measure(gateway: &Gateway, caller: Caller) -> Outcome<Report> {
    let user = Some(caller.user().to_owned()).filter(|user| user != EVERYTHING);
    let client = gateway.endpoint.client(caller);
    let served = client.listing().await?;
    let mut apps = Vec::new();
    for app in served.apps().iter().filter(|app| !app.is_builtin()) {
        let (slug, actions) = (app.slug().parse()?, app.actions().count());
        apps.push(AppCosts { slug, actions, tokens: Costs::new(), now: app.tokens() });
    }
    let (mut builtins, mut instructions, mut total) = (Costs::new(), Costs::new(), Costs::new());
    for (name, form, toon) in FORMS {
        let listing = client.clone().without_budget().form(form).toon(toon).listing().await?;
        let by_slug: HashMap<_, _> = listing.apps().iter().map(|app| (app.slug(), app.tokens())).collect();
        for app in &mut apps {
            app.tokens.insert(name, by_slug.get(app.slug.as_str()).copied().unwrap_or(0));
        }
        builtins
            .insert(name, listing.apps().iter().filter(|app| app.is_builtin()).map(ListedApp::tokens).sum());
        instructions.insert(name, listing.instruction_tokens());
        total.insert(name, listing.tokens());
    }
    apps.sort_by_key(|app| std::cmp::Reverse(of(&app.tokens, "flat")));
    let (instructions_now, now, budget) = (served.instruction_tokens(), served.tokens(), client.budget());
    Ok(Report {
        user,
        apps,
        builtins,
        instructions,
        instructions_now,
        total,
        now,
        budget,
        advice: Vec::new(),
        results: Vec::new(),
    })
}

fn of(costs: &Costs, form: &str) -> usize {
    costs.get(form).copied().unwrap_or(0)
}

/// The percentage by which `after` is cheaper, if it is enough to be worth saying.
fn saving(before: usize, after: usize) -> Option<usize> {
    let saved = before.checked_sub(after).filter(|saved| *saved >= WORTHWHILE_TOKENS)?;
    Some(saved * 100 / before).filter(|percent| *percent >= WORTHWHILE_PERCENT)
}

/// With `by_option` there is no config file to set a form in.
fn advice(report: &Report, by_option: bool) -> Vec<String> {
    let Report { total, now, apps, .. } = report;
    let lossless = if of(total, "toon") < of(total, "grouped") { "toon" } else { "grouped" };
    let mut lines = Vec::new();
    let mut cheapest = *now;
    for (name, effect) in [
        (lossless, "every schema stays in the list"),
        ("brief", "every action stays named, and its schema is fetched when needed"),
        ("search", "the agent searches for actions, however many there are"),
    ] {
        let cost = of(total, name);
        if let Some(percent) = saving(cheapest, cost).and_then(|_| saving(*now, cost)) {
            let setting = match (name, by_option) {
                ("toon", true) => "--form grouped --toon".to_owned(),
                ("toon", false) => r#"form = "grouped" with toon = true"#.to_owned(),
                (form, true) => format!("--form {form}"),
                (form, false) => format!("form = {form:?}"),
            };
            lines.push(format!("{setting} saves {percent}%: {effect}."));
            cheapest = cost;
        }
    }

    let largest = apps.iter().max_by_key(|app| app.now).filter(|app| apps.len() > 1 && app.now * 2 > *now);
    if let Some(AppCosts { slug, tokens, now: cost, .. }) = largest.filter(|_| !by_option)
        && let Some(percent) = saving(*now, now - cost + of(tokens, "brief") + of(&report.builtins, "brief"))
    {
        lines.push(format!(
            "form = \"brief\" under [apps.{slug}] alone saves {percent}%, and leaves the rest as it is."
        ));
    }
    lines.push(match (lines.is_empty(), by_option) {
        (true, _) => "No other form would save much.".to_owned(),
        (false, true) => {
            "--budget N gives each app the fullest form that keeps the list within N tokens.".to_owned()
        }
        (false, false) => {
            "budget = N gives each app the fullest form that keeps a caller's list within N tokens."
                .to_owned()
        }
    });
    lines
}

/// Names the prefix, if at least half of an app's tools start with one that only repeats its slug.
fn prefix_advice(AppStatus { slug, actions, .. }: &AppStatus, by_option: bool) -> Option<String> {
    let normal = |name: &str| name.to_ascii_lowercase().replace(['-', '.'], "_");
    let once = normal(&format!("{slug}_"));
    let repeats = |action: &&ActionStatus| normal(&action.flat_name).starts_with(&once.repeat(2));
    let example = actions
        .iter()
        .find(repeats)
        .filter(|_| actions.iter().filter(repeats).count() * 2 >= actions.len())?;
    let (prefix, name) = (example.name.get(..once.len())?, &example.flat_name);
    let setting = if by_option {
        format!("--strip-prefix {slug}={prefix}")
    } else {
        format!("strip_prefix = {prefix:?} under [apps.{slug}]")
    };
    Some(format!(
        "{setting} shortens names that repeat the app's: {name} becomes {slug}_{}.",
        name.get(2 * once.len()..)?
    ))
}

fn bar(tokens: usize, longest: usize) -> String {
    let eighths = (tokens * BAR_WIDTH * 8).div_ceil(longest.max(1));
    let tip = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"].get(eighths % 8).copied().unwrap_or_default();
    "█".repeat(eighths / 8) + tip
}

fn text(report: &Report) -> Outcome<String> {
    let Report { user, apps, builtins, instructions, instructions_now, total, now, budget, advice, results } =
        report;
    if apps.is_empty() {
        return Ok(user
            .as_ref()
            .map_or("No app has any tool.".to_owned(), |user| format!("{user} has no app's tools.")));
    }
    let headings: Vec<_> = total.keys().map(|name| format!(">{}", name.to_uppercase())).collect();
    let mut by_app = Table::new(
        ["APP", ">ACTIONS"].into_iter().chain(headings.iter().map(String::as_str)).chain([">NOW", ""]),
    );
    let mut row = |name: &str, actions: String, costs: &Costs, now: usize, bar: String| {
        let numbers = costs
            .values()
            .chain([&now])
            .map(|tokens| if *tokens == 0 { "-".to_owned() } else { thousands(*tokens) });
        by_app.row([name.to_owned(), actions].into_iter().chain(numbers).chain([bar]));
    };
    let longest = apps.iter().map(|app| app.now).max().unwrap_or(0);
    for app in apps {
        row(app.slug.as_str(), thousands(app.actions), &app.tokens, app.now, bar(app.now, longest));
    }
    row(
        "(built-ins)",
        String::new(),
        builtins,
        now - instructions_now - apps.iter().map(|app| app.now).sum::<usize>(),
        String::new(),
    );
    if instructions.values().any(|tokens| *tokens > 0) {
        row("(instructions)", String::new(), instructions, *instructions_now, String::new());
    }
    row("total", thousands(apps.iter().map(|app| app.actions).sum()), total, *now, String::new());

    let mut by_form = Table::new(["FORM", ">TOKENS", ">OF FLAT", ""]);
    let (flat, longest) = (of(total, "flat").max(1), total.values().copied().max().unwrap_or(0));
    for (name, tokens) in total {
        let share = format!("{}%", (tokens * 100 + flat / 2) / flat);
        by_form.row([(*name).to_owned(), thousands(*tokens), share, bar(*tokens, longest)]);
    }

    let whose =
        user.as_ref().map_or("All actions together".to_owned(), |user| format!("The actions of {user}"));
    let mut text = format!(
        "{by_app}\n\n{by_form}\n\n{whose} now cost {} in each request to a model{}.",
        count(*now, "token"),
        output::under_budget(*budget)
    );
    advice.iter().try_for_each(|line| write!(text, "\n  {line}"))?;
    Ok(text + &result_costs::text(results))
}
