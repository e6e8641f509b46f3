//! `mullion check`.

mod expectations;
mod ineffective;
mod lock_file;
mod tenants;

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use indexmap::{IndexMap, IndexSet};
use mullion::access::Principal;
use mullion::{AppState, Caller};
use mullion_oidc::Issuers;
use mullion_surface::{Finding, review, review_instructions};
use serde::Serialize;

use super::app;
use super::confinement::{self, ConfinedApp};
use crate::address::Address;
use crate::args::Check;
use crate::config::Config;
use crate::failure::{Failure, Outcome};
use crate::gateway::{
    Gateway, Program, Start, config_errors, locked_credentials, unmatched_authorizer_patterns,
};
use crate::output::{self, count, listed, say, tell};
use crate::tls::TlsServer;

/// Of the tools that one client has the same trouble with, how many are described.
const MAX_EXAMPLES: usize = 5;

#[derive(Default, Serialize)]
struct Report {
    ok: bool,
    apps: Vec<ConfinedApp>,
    /// What is broken, besides the apps that have failed.
    errors: Vec<String>,
    /// What works, but is unlikely to be meant.
    warnings: Vec<String>,
    /// What known clients would cut or refuse.
    clients: Vec<Finding>,
}

pub(crate) fn run(Check { strict, no_start, caller_args }: &Check, program: Program) -> Outcome {
    let is_of_list = program.global.servers.is_some();
    let prepared = program.prepare(&caller_args.surface)?;
    let (start, prepared) = if *no_start {
        prepared
            .loaded
            .unresolved(|_| true)
            .iter()
            .for_each(|value| tell(format!("note: a server needs this: {value}")));
        (Start::FromLock(Vec::new()), prepared.without_store())
    } else {
        prepared.loaded.require(|_| true)?;
        (Start::All, prepared)
    };
    prepared.starting_eagerly().run(start, async |gateway| {
        let callers = if caller_args.names_a_caller() {
            vec![gateway.caller(caller_args, "cli")?]
        } else {
            everyone(gateway).await?
        };
        gateway.wait_for_apps().await;
        let apps = gateway.endpoint.apps();
        let mut report = Report { apps: ConfinedApp::all(gateway, apps.clone()).await?, ..Report::default() };
        report.warnings.extend(ineffective::settings(&gateway.loaded, &apps));
        let (admin, loaded) = (gateway.admin(None)?, &gateway.loaded);
        report.warnings.extend(admin.ineffective_rules().await?);
        let allowed = loaded.config.authorizer.allow.as_deref().unwrap_or_default();
        report.warnings.extend(unmatched_authorizer_patterns(loaded, &apps, "allow", allowed));
        for app in &apps {
            report.warnings.extend(admin.guard_warnings(&app.slug)?);
        }
        report.errors.extend(gateway.endpoint.ineffective_restrictions());
        report.errors.extend(config_errors(loaded, &apps));
        report.errors.extend(expectations::failures(gateway, &apps, &mut report.warnings).await?);
        report.warnings.extend(lock_file::warnings(&loaded.config, &apps));
        if let Some(store) = gateway.endpoint.store() {
            report.warnings.extend(ineffective::stale_bindings(&store.load().await?, &apps));
        }
        report.warnings.extend(tenants::warnings(gateway).await?);
        report.warnings.extend(confinement::warnings(gateway, &report.apps));
        if !no_start {
            report.warnings.extend(gateway.search_warning().await);
            report.errors.extend(issuer_errors(&gateway.loaded.config).await?);
            report.errors.extend(TlsServer::problem(&gateway.loaded.config.server));
        }
        report.errors.extend(locked_credentials(gateway.vault.as_ref()).await?);
        review_surfaces(gateway, callers, &mut report).await;
        report.ok = report.error_count() == 0 && !(*strict && report.warning_count() > 0);

        if gateway.json {
            output::json(&report)?
        } else {
            report.print()?
        }
        if is_of_list && !gateway.json && !report.clients.is_empty() {
            say("With --servers, each of those settings is an option, such as --max-name-length 46.")?;
        }
        if report.ok { Ok(()) } else { Err(Failure::Reported) }
    })
}

async fn issuer_errors(config: &Config) -> Outcome<Vec<String>> {
    let endpoint = Address::new(&config.server, config.server.address())?.endpoint()?;
    let issuers = Issuers::new(&endpoint, config.issuer_settings())?;
    let errors = issuers.check().await.into_iter();
    Ok(errors.map(|(url, why)| format!("the issuer {url} cannot be used: {why}")).collect())
}

/// Each user, and a member of each group, since some groups get their members from elsewhere.
async fn everyone(gateway: &Gateway) -> Outcome<Vec<Caller>> {
    let (admin, member) = (gateway.admin(None)?, Caller::new(Principal::user("(a member)")?));
    let users = admin.users()?.into_iter().filter_map(|user| gateway.endpoint.user(&user));
    Ok(users
        .chain(admin.groups().await?.into_iter().map(|group| member.clone().in_groups([group])))
        .collect())
}

/// Reviews each distinct list that one of `callers` is shown.
async fn review_surfaces(gateway: &Gateway, callers: Vec<Caller>, report: &mut Report) {
    let (hasher, mut seen) = (RandomState::new(), HashSet::new());
    let (mut findings, mut errors) = (IndexMap::new(), IndexMap::new());
    for caller in callers {
        let client = gateway.endpoint.client(caller.clone());
        let tools = client.tools().await.unwrap_or_else(|error| {
            errors.entry(error.message).or_insert(caller);
            Vec::new()
        });
        if seen.insert(hasher.hash_one(tools.iter().map(|tool| tool.definition.get()).collect::<Vec<_>>())) {
            let of_instructions = client.instructions().await.as_deref().and_then(review_instructions);
            for finding in
                review(tools.iter().map(|tool| &*tool.definition)).into_iter().chain(of_instructions)
            {
                findings.entry((finding.client, finding.remedy, finding.tool.clone())).or_insert(finding);
            }
        }
    }
    report
        .errors
        .extend(errors.iter().map(|(why, caller)| format!("{} can list no tools: {why}", caller.user())));
    report.clients = findings.into_values().collect();
}

impl Report {
    fn error_count(&self) -> usize {
        self.errors.len()
            + self
                .apps
                .iter()
                .filter(|app| matches!(app.status.state, AppState::Failed | AppState::Down))
                .count()
    }

    fn warning_count(&self) -> usize {
        self.warnings.len()
            + self.clients.len()
            + self.apps.iter().map(|app| app.status.warnings.len()).sum::<usize>()
    }

    fn print(&self) -> Outcome {
        app::print(&self.apps)?;
        self.errors.iter().try_for_each(|error| say(format!("\nerror: {error}")))?;
        self.warnings.iter().try_for_each(|warning| say(format!("\nwarning: {warning}")))?;

        let mut kinds: IndexMap<_, Vec<&Finding>> = IndexMap::new();
        self.clients
            .iter()
            .for_each(|finding| kinds.entry((finding.client, finding.remedy)).or_default().push(finding));
        for ((client, remedy), findings) in kinds {
            say(format!("\nwarning: {client} would not take these as they are:"))?;
            for Finding { tool, problem, .. } in findings.iter().take(MAX_EXAMPLES) {
                say(format!("  {}: it {problem}", tool.as_deref().unwrap_or("the server")))?;
            }
            let others: IndexSet<_> =
                findings.iter().skip(MAX_EXAMPLES).filter_map(|it| it.tool.as_ref()).collect();
            if !others.is_empty() {
                say(format!("  likewise {}", listed(others)))?;
            }
            say(format!("  help: {remedy}"))?;
        }
        say(match (self.error_count(), self.warning_count()) {
            (0, 0) => "\nAll is well.".to_owned(),
            (errors, warnings) => format!("\n{}, {}.", count(errors, "error"), count(warnings, "warning")),
        })
    }
}
