//! `mullion access`.

use std::collections::{BTreeMap, BTreeSet};

use mullion::access::{Principal, Slug, Tenant};
use mullion::surface::parse_name;
use mullion::{Admin, AppState, Callable, closest, did_you_mean};
use serde::Serialize;

use crate::args::{Access, GlobalArgs, SurfaceArgs};
use crate::failure::{Failure, Outcome};
use crate::gateway::{Gateway, Prepared, Program};
use crate::output::{self, Table, say, tell};

const COLUMNS: [&str; 7] = ["who", "tenant", "app", "tool", "role", "through", "conditions"];

/// Who can call what under one config.
#[derive(Default)]
struct Report {
    /// By who, tenant and tool.
    rows: BTreeMap<(Principal, Tenant, String), Callable>,
    /// Why an option names nothing, if one does.
    unknown: Option<String>,
    /// Whether an app has failed, so that its rows are missing.
    is_incomplete: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    change: Option<&'static str>,
    who: &'a Principal,
    tenant: &'a Tenant,
    #[serde(flatten)]
    callable: &'a Callable,
    /// For a row that has changed, its conditions under the first config.
    #[serde(skip_serializing_if = "Option::is_none")]
    conditions_before: Option<&'a [String]>,
}

pub(crate) fn run(arguments: &Access, program: Program) -> Outcome {
    let (as_json, surface) = (program.global.json, SurfaceArgs::default());
    let other = arguments.against.clone().map(|config| Program {
        global: GlobalArgs { config, servers: None, ..program.global.clone() },
        built_in: program.built_in.clone(),
    });
    let own = program.prepare(&surface)?;
    let other = other.map(|other| other.prepare(&surface)).transpose()?.map(|other| other.in_place_of(&own));
    let own = Report::of(own, arguments)?;
    let other = other.map(|other| Report::of(other, arguments)).transpose()?;
    // An empty report would pass for "nobody can".
    if let Some(why) = own.unknown.as_ref().filter(|_| other.as_ref().is_none_or(|it| it.unknown.is_some())) {
        return Err(Failure::failed(why));
    }

    let rows = match &other {
        Some(other) => differences(&own, other),
        None => own.rows.iter().map(|(key, callable)| Row::new(None, key, callable)).collect(),
    };
    if as_json {
        output::json(&rows)?
    } else {
        print(&rows, other.is_some(), arguments.csv)?
    }
    if own.is_incomplete || other.as_ref().is_some_and(|other| other.is_incomplete) {
        return Err(Failure::failed("the report lacks the apps that have failed"));
    }
    if other.is_some() && !rows.is_empty() { Err(Failure::Reported) } else { Ok(()) }
}

impl Report {
    fn of(prepared: Prepared, arguments: &Access) -> Outcome<Self> {
        let Access { who, app, tool, within, .. } = arguments;
        let tool_name = tool.as_ref().map(ToString::to_string).filter(|name| name.contains('_'));
        let is_wanted = |slug: &Slug| {
            app.as_ref().is_none_or(|app| app == slug)
                && tool_name.as_ref().is_none_or(|name| parse_name(name).0 == slug.as_str())
        };
        let (start, mut report) = (prepared.start_unlocked(is_wanted), Self::default());
        prepared.starting_eagerly().run(start, async |gateway| {
            gateway.wait_for_apps().await;
            let admin = gateway.admin(None)?;
            for app in admin.apps()?.iter().filter(|app| is_wanted(&app.slug) && !app.failures.is_empty()) {
                tell(format!("warning: the app `{}` has failed: {}", app.slug, app.failures.join("; ")));
                report.is_incomplete = true;
            }
            for (caller, tenant) in callers(gateway, &admin, who.as_ref()).await? {
                if within.tenant.as_ref().is_some_and(|wanted| *wanted != tenant) {
                    continue;
                }
                for callable in admin.clone().within(tenant.clone())?.callable_by(&caller)? {
                    if is_wanted(&callable.app)
                        && tool.as_ref().is_none_or(|tool| tool.matches(&callable.tool))
                    {
                        report.rows.insert((caller.clone(), tenant.clone(), callable.tool.clone()), callable);
                    }
                }
            }
            if report.rows.is_empty() && !report.is_incomplete {
                report.unknown = unknown_name(gateway, &admin, arguments).await?;
            }
            Ok(())
        })?;
        Ok(report)
    }
}

/// Each user in each tenant that it can act in and, where a token can name groups, each group. Or only `wanted`.
async fn callers(
    gateway: &Gateway,
    admin: &Admin,
    wanted: Option<&Principal>,
) -> Outcome<BTreeSet<(Principal, Tenant)>> {
    let (config, apps) = (&gateway.loaded.config, admin.apps()?);
    let (memberships, rules, guards) =
        (admin.memberships().await?, admin.rules().await?, admin.guards().await?);
    let bindings = || apps.iter().flat_map(|app| &app.bindings);

    let mut callers = BTreeSet::new();
    for (id, user) in &config.users {
        let id = Principal::user(id)?;
        callers.extend(user.all_tenants().map(|tenant| (id.clone(), tenant)));
    }
    for key in admin.keys().await? {
        callers.extend(key.tenants.into_iter().chain([key.tenant]).map(|tenant| (key.user.clone(), tenant)));
    }
    let reaches = (bindings().map(|it| &it.reach))
        .chain(memberships.iter().map(|it| &it.item.reach))
        .chain(rules.iter().map(|it| &it.item.reach))
        .chain(guards.iter().map(|it| &it.item.reach));
    let named_tenants: BTreeSet<_> = (reaches.filter_map(|reach| reach.tenant()))
        .chain(apps.iter().flat_map(|app| app.serves.iter().flatten().chain(app.tenants.keys())))
        .chain(callers.iter().map(|(_, tenant)| tenant))
        .cloned()
        .chain([Tenant::default()])
        .collect();

    let mut everyone = admin.users()?;
    everyone
        .extend(bindings().map(|it| it.who.clone()).chain(memberships.into_iter().map(|it| it.item.member)));
    everyone
        .extend(rules.into_iter().map(|it| it.item.who).chain(admin.groups().await?).chain(wanted.cloned()));
    for who in everyone.into_iter().filter(|who| !who.is_everyone()) {
        let issuers: Vec<_> = match config.issuer_of(&who) {
            None if who.is_group() => config.issuers.iter().collect(),
            issuer => issuer.into_iter().collect(),
        };
        let mut tenants: Vec<_> =
            issuers.iter().map(|issuer| issuer.tenant.clone().unwrap_or_default()).collect();
        if issuers.iter().any(|issuer| issuer.tenant_claim.is_some()) {
            tenants.extend(named_tenants.iter().cloned());
        } else if issuers.is_empty() && (gateway.endpoint.user(&who).is_some() || Some(&who) == wanted) {
            tenants.push(admin.caller(&who)?.tenant_id().clone());
        }
        callers.extend(tenants.into_iter().map(|tenant| (who.clone(), tenant)));
    }
    callers.retain(|(who, _)| wanted.is_none_or(|wanted| wanted == who));
    Ok(callers)
}

async fn unknown_name(gateway: &Gateway, admin: &Admin, arguments: &Access) -> Outcome<Option<String>> {
    let apps = admin.apps()?;
    let unknown = |kind, name: &str, known: Vec<&str>| {
        Some(format!("there is no {kind} `{name}`{}", did_you_mean(closest(name, known))))
    };
    if let Some(who) = arguments.who.as_ref().filter(|who| gateway.loaded.config.issuer_of(who).is_none())
        && !admin.knows(who).await?
    {
        let known: Vec<_> = admin.users()?.into_iter().chain(admin.groups().await?).collect();
        return Ok(unknown("user or group", who.as_str(), known.iter().map(Principal::as_str).collect()));
    }
    let is_app = |slug: &Slug| *slug == Slug::mullion() || apps.iter().any(|app| app.slug == *slug);
    if let Some(slug) = arguments.app.as_ref().filter(|slug| !is_app(slug)) {
        return Ok(unknown("app", slug.as_str(), apps.iter().map(|app| app.slug.as_str()).collect()));
    }
    let Some(tool) = &arguments.tool else { return Ok(None) };
    let (name, actions) = (tool.to_string(), apps.iter().flat_map(|app| &app.actions));
    let names: Vec<_> = actions.map(|action| action.flat_name.as_str()).collect();
    // An app that is off lists nothing, and built-ins are no app's.
    let slug = parse_name(&name).0;
    let may_exist = slug == Slug::mullion().as_str()
        || apps.iter().any(|app| app.slug.as_str() == slug && app.state != AppState::Ready);
    Ok(if may_exist || names.iter().any(|name| tool.matches(name)) {
        None
    } else {
        unknown("action", &name, names)
    })
}

/// How a role is held, and what it is called, is no difference.
fn differences<'a>(before: &'a Report, after: &'a Report) -> Vec<Row<'a>> {
    let keys: BTreeSet<_> = before.rows.keys().chain(after.rows.keys()).collect();
    let difference = |key| match (before.rows.get(key), after.rows.get(key)) {
        (None, Some(new)) => Some(Row::new(Some("gained"), key, new)),
        (Some(old), None) => Some(Row::new(Some("lost"), key, old)),
        (Some(old), Some(new)) if old.conditions != new.conditions => {
            Some(Row { conditions_before: Some(&old.conditions), ..Row::new(Some("changed"), key, new) })
        }
        _ => None,
    };
    keys.into_iter().filter_map(difference).collect()
}

fn print(rows: &[Row<'_>], has_changes: bool, as_csv: bool) -> Outcome {
    let headings: Vec<_> = match has_changes {
        true => ["change"].into_iter().chain(COLUMNS).chain(["conditions_before"]).collect(),
        false => COLUMNS.into(),
    };
    if as_csv {
        let lines = rows.iter().map(|row| csv_line(&row.cells()));
        return say([headings.join(",")].into_iter().chain(lines).collect::<Vec<_>>().join("\n"));
    }
    let headings: Vec<_> = headings.iter().map(|heading| heading.to_uppercase().replace('_', " ")).collect();
    let mut table = Table::new(headings.iter().map(String::as_str));
    rows.iter().for_each(|row| table.row(row.cells()));
    table.say_or(if has_changes { "Both configs give the same access." } else { "Nobody has such access." })
}

impl<'a> Row<'a> {
    fn new(
        change: Option<&'static str>,
        (who, tenant, _): &'a (Principal, Tenant, String),
        callable: &'a Callable,
    ) -> Self {
        Self { change, who, tenant, callable, conditions_before: None }
    }

    fn cells(&self) -> Vec<String> {
        let Callable { app, tool, role, through, conditions, .. } = self.callable;
        let cells = [
            self.who.to_string(),
            self.tenant.to_string(),
            app.to_string(),
            tool.clone(),
            role.clone().unwrap_or_default(),
            through.as_ref().map(ToString::to_string).unwrap_or_default(),
            conditions.join("; and "),
        ];
        let before = self.change.map(|_| self.conditions_before.unwrap_or_default().join("; and "));
        self.change.map(str::to_owned).into_iter().chain(cells).chain(before).collect()
    }
}

fn csv_line(cells: &[String]) -> String {
    // Now, so that nothing is removed from the front of a cell after it has been judged.
    mullion::export::csv_line(cells.iter().map(|cell| output::printable(cell)))
}
