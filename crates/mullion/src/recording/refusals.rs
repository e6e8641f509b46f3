//! Counts refused sign-ins, so that a flood of them makes few records.

use std::borrow::Cow;
use std::collections::HashMap;
use std::time::{Duration, Instant};

use mullion_store::{Actor, AuditRecord};

/// Beyond this many groups, refusals are told apart by their peer alone. Beyond twice as many, not even by that.
const MAX_EXACT_GROUPS: usize = 20;
/// A group's first record is written at once. The wait for the next doubles, from the first of these to the second.
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_mins(1);

#[derive(Default)]
pub(super) struct Refusals {
    /// By who was refused, and the outcome.
    groups: HashMap<(Actor, Option<Cow<'static, str>>), Group>,
}

struct Group {
    /// The first refusal that has not been written, with the count of all such.
    unwritten: Option<AuditRecord>,
    written_at: Instant,
    wait: Duration,
}

impl Refusals {
    pub fn count(&mut self, mut record: AuditRecord, now: Instant) {
        for (limit, address) in [(MAX_EXACT_GROUPS, record.actor.address), (2 * MAX_EXACT_GROUPS, None)] {
            if self.groups.len() >= limit
                && !self.groups.contains_key(&(record.actor.clone(), record.outcome.clone()))
            {
                (record.actor, record.tenant) = (Actor::new("", record.actor.via), None);
                record.actor.address = address;
            }
        }
        let group = self.groups.entry((record.actor.clone(), record.outcome.clone()));
        let group = group.or_insert(Group { unwritten: None, written_at: now, wait: Duration::ZERO });
        let count = group.unwritten.get_or_insert(record).count.get_or_insert(0);
        *count = count.saturating_add(1);
    }

    /// The records that have waited long enough.
    pub fn take_due(&mut self, now: Instant) -> Vec<AuditRecord> {
        let mut due = Vec::new();
        self.groups.retain(|_, group| {
            let waited = now.duration_since(group.written_at);
            if let Some(record) = group.unwritten.take_if(|_| waited >= group.wait) {
                due.push(record);
                (group.written_at, group.wait) = (now, (group.wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT));
                return true;
            }
            waited < LONGEST_WAIT
        });
        due
    }

    pub fn take_all(&mut self) -> Vec<AuditRecord> {
        self.groups.drain().filter_map(|(_, group)| group.unwritten).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use mullion_store::{AuditKind, Verdict};

    use super::*;

    /// Ten minutes of 100 refusals a second: the records, and the refusals that they count.
    fn flood(address_of: fn(u32) -> u32) -> (usize, u32) {
        let (mut refusals, start, mut records) = (Refusals::default(), Instant::now(), Vec::new());
        for n in 0..60_000 {
            let now = start + Duration::from_millis(10) * n;
            let mut record = AuditRecord::new(AuditKind::SignIn, Actor::new("", "http"), "", Verdict::Denied);
            record.actor.address = Some(Ipv4Addr::from_bits(address_of(n)).into());
            refusals.count(record, now);
            if n % 10 == 0 {
                records.extend(refusals.take_due(now));
            }
        }
        records.extend(refusals.take_all());
        (records.len(), records.iter().filter_map(|record| record.count).sum())
    }

    #[test]
    fn a_flood_is_counted_exactly_in_few_records() {
        assert_eq!(flood(|_| 1), (17, 60_000));
        let (records, refusals) = flood(|n| n);
        assert!(records < 450 && refusals == 60_000, "{records} records of {refusals}");
    }
}
