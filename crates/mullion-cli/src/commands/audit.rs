//! `mullion audit`.

use mullion::store::{AuditFilter, AuditKind, AuditRecord, Verdict};

use crate::args::{Audit, KindArg, VerdictArg};
use crate::failure::Outcome;
use crate::gateway::{Program, Start};
use crate::output::{self, Table};

/// Of a call's arguments, how much the table shows. `--json` has them whole.
const ARGUMENT_CHARACTERS: usize = 200;

pub(crate) fn run(arguments: Audit, program: Program) -> Outcome {
    let limit = arguments.limit;
    let filter = filter(arguments);
    program.run(Start::None, async |gateway| {
        let mut records = gateway.admin(None)?.audit(filter, limit).await?;
        records.reverse();
        if gateway.json {
            return output::json(&records);
        }
        let mut table =
            Table::new(["TIME (UTC)", "WHO", "VIA", "TENANT", "ACTION", "VERDICT", ">MS", "REASON"]);
        records.into_iter().for_each(|record| table.row(cells(record)));
        table.say_or("No record matches.")
    })
}

fn filter(Audit { who, action, kind, verdict, since, until, within, .. }: Audit) -> AuditFilter {
    let mut filter = AuditFilter::default();
    (filter.who, filter.action, filter.tenant) = (who, action, within.tenant);
    (filter.since, filter.until) = (since, until);
    filter.kind = kind.map(|kind| match kind {
        KindArg::Call => AuditKind::Call,
        KindArg::Change => AuditKind::Change,
    });
    filter.verdict = verdict.map(|verdict| match verdict {
        VerdictArg::Allowed => Verdict::Allowed,
        VerdictArg::Denied => Verdict::Denied,
        VerdictArg::Failed => Verdict::Failed,
    });
    filter
}

fn cells(record: AuditRecord) -> [String; 8] {
    let AuditRecord { time, kind, actor, tenant, action, verdict, reason, duration, arguments, .. } = record;
    [
        output::time(time),
        actor.who,
        actor.os_user.map_or_else(|| actor.via.clone(), |account| format!("{} ({account})", actor.via)),
        tenant.map(|tenant| tenant.to_string()).unwrap_or_default(),
        action,
        verdict.as_str().to_owned(),
        if kind == AuditKind::Call { duration.as_millis().to_string() } else { String::new() },
        match arguments {
            Some(arguments) => format!(
                "{reason}; arguments {}",
                output::one_line(&arguments.to_string(), ARGUMENT_CHARACTERS)
            ),
            None => reason,
        },
    ]
}
