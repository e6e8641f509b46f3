//! `mullion audit`.

use std::io::{self, Write};
use std::time::Duration;

use mullion::store::{AuditFilter, AuditKind, AuditRecord, Verdict};
use mullion::{Admin, AdminError};

use crate::args::{Audit, KindArg, VerdictArg};
use crate::audit::json::{self, WithCursor};
use crate::failure::{Failure, Outcome};
use crate::gateway::Program;
use crate::output::{self, Table, tell};

/// Of a call's arguments, how much the table shows. `--json` has all that is stored.
const ARGUMENT_CHARACTERS: usize = 200;
const DEFAULT_LIMIT: u32 = 50;
/// No more are held in memory, however many are asked for.
const RECORDS_PER_PAGE: u32 = 2000;
const POLL_EVERY: Duration = Duration::from_millis(200);
const RETRY_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Table,
    Array,
    Lines,
}

pub(crate) fn run(arguments: Audit, program: Program) -> Outcome {
    let Audit { limit, after, follow, jsonl, .. } = arguments;
    let mut filter = filter(arguments);
    program.run_on_store(async |gateway| {
        let admin = gateway.admin(None)?;
        let format = match (gateway.json, jsonl || gateway.json && follow) {
            (_, true) => Format::Lines,
            (true, false) => Format::Array,
            (false, false) => Format::Table,
        };
        let mut printer = Printer { format, has_begun: false };
        let (mut cursor, mut left, mut note) = (after.unwrap_or_default(), limit, None);
        if after.is_some() {
            warn_if_pruned(&admin, cursor).await?;
        } else {
            let latest = left.take().unwrap_or(DEFAULT_LIMIT);
            let span = admin.audit_span(filter.clone(), latest).await?;
            (cursor, filter.before_id) = (span.after, (!follow).then_some(span.last + 1));
            note = (span.is_cut_short && !(follow && latest == 0)).then(|| {
                let shown = output::count(latest as usize, "record");
                format!(
                    "note: cut short to the latest {shown}; more match: raise -n, or use `--after 0` for all"
                )
            });
        }
        if follow {
            note.into_iter().for_each(tell);
            return print_as_written(&admin, &filter, cursor, &mut printer).await;
        }
        loop {
            let wanted = left.map_or(RECORDS_PER_PAGE, |left| left.min(RECORDS_PER_PAGE));
            let page = admin.audit_after(filter.clone(), cursor, wanted).await?;
            if !printer.print(&page.records)? || !page.has_more {
                break;
            }
            (cursor, left) = (page.cursor, left.map(|left| left.saturating_sub(page.records.len() as u32)));
            if left == Some(0) {
                note =
                    Some(format!("note: cut short by -n; more records match: go on with `--after {cursor}`"));
                break;
            }
        }
        printer.finish()?;
        note.into_iter().for_each(tell);
        Ok(())
    })
}

/// Ends only when nobody reads any more. It outlasts a restart of the database.
async fn print_as_written(
    admin: &Admin,
    filter: &AuditFilter,
    mut cursor: i64,
    printer: &mut Printer,
) -> Outcome {
    loop {
        let wait = match admin.audit_after(filter.clone(), cursor, RECORDS_PER_PAGE).await {
            Ok(page) if !printer.print(&page.records)? => return Ok(()),
            Ok(page) => {
                cursor = page.cursor;
                if page.has_more { Duration::ZERO } else { POLL_EVERY }
            }
            Err(AdminError::Store(error)) => {
                tell(format!("warning: {error}; trying again"));
                RETRY_EVERY
            }
            Err(error) => return Err(error.into()),
        };
        tokio::time::sleep(wait).await;
    }
}

async fn warn_if_pruned(admin: &Admin, cursor: i64) -> Outcome {
    let mut earlier = AuditFilter::default();
    earlier.before_id = Some(cursor.saturating_add(1));
    if cursor > 0 && admin.audit(earlier, 1).await?.is_empty() {
        tell(
            "warning: the log no longer reaches back to this cursor, so records that followed it may be gone",
        );
    }
    Ok(())
}

fn filter(Audit { who, app, action, kind, verdict, since, until, within, .. }: Audit) -> AuditFilter {
    let mut filter = AuditFilter::default();
    (filter.who, filter.app, filter.action, filter.tenant) = (who, app, action, within.tenant);
    (filter.since, filter.until) = (since, until);
    filter.kind = kind.map(|kind| match kind {
        KindArg::Call => AuditKind::Call,
        KindArg::Change => AuditKind::Change,
        KindArg::SignIn => AuditKind::SignIn,
    });
    filter.verdict = verdict.map(|verdict| match verdict {
        VerdictArg::Allowed => Verdict::Allowed,
        VerdictArg::Denied => Verdict::Denied,
        VerdictArg::Failed => Verdict::Failed,
    });
    filter
}

/// Writes one answer, a page at a time.
struct Printer {
    format: Format,
    has_begun: bool,
}

impl Printer {
    /// False once the reader has gone.
    fn print(&mut self, records: &[AuditRecord]) -> Outcome<bool> {
        if records.is_empty() {
            return Ok(true);
        }
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let text = match self.format {
            Format::Lines => json::lines(records)?,
            Format::Array => {
                let page =
                    serde_json::to_string_pretty(&records.iter().map(WithCursor::from).collect::<Vec<_>>())?;
                let items = page.trim_start_matches('[').trim_end_matches("\n]");
                format!("{}{}", if is_first { '[' } else { ',' }, mullion_wire::visible(items))
            }
            Format::Table => {
                let mut table = Table::new([
                    "TIME (UTC)",
                    "WHO",
                    "VIA",
                    "FROM",
                    "TENANT",
                    "ACTION",
                    "VERDICT",
                    ">MS",
                    "REASON",
                ]);
                records.iter().for_each(|record| table.row(cells(record)));
                table.to_string().lines().skip(usize::from(!is_first)).flat_map(|line| [line, "\n"]).collect()
            }
        };
        match io::stdout().lock().write_all(text.as_bytes()) {
            Ok(()) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            Err(error) => Err(Failure::failed(format!("cannot write to standard output: {error}"))),
        }
    }

    fn finish(self) -> Outcome {
        match (self.format, self.has_begun) {
            (Format::Array, true) => output::say("\n]"),
            (Format::Array, false) => output::say("[]"),
            (Format::Table, false) => output::say("No record matches."),
            _ => Ok(()),
        }
    }
}

fn cells(record: &AuditRecord) -> [String; 9] {
    let AuditRecord { time, kind, actor, tenant, action, verdict, duration, .. } = record;
    let with = |text: &str, detail: Option<&str>| {
        detail.map_or_else(|| text.to_owned(), |it| format!("{text} ({it})"))
    };
    let mut reason = record.reason.clone();
    if let Some(count @ 2..) = record.count {
        reason += &format!("; {count} times");
    }
    if let Some(arguments) = &record.arguments {
        reason += &format!("; arguments {}", output::one_line(arguments, ARGUMENT_CHARACTERS));
    }
    [
        output::time(*time),
        with(if actor.who.is_empty() { "-" } else { &actor.who }, actor.name.as_deref()),
        with(&actor.via, actor.os_user.as_deref().or(actor.grant_id.as_deref()).or(actor.key_id.as_deref())),
        actor.origin().unwrap_or_default(),
        tenant.as_ref().map(ToString::to_string).unwrap_or_default(),
        action.clone(),
        verdict.as_str().to_owned(),
        if *kind == AuditKind::Call { duration.as_millis().to_string() } else { String::new() },
        reason,
    ]
}
