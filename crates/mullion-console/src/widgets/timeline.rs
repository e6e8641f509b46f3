//! Records of one kind gathered into steps of time, and the charts of them.

use std::collections::BTreeMap;
use std::time::Duration;

use askama::Template;
use jiff::{SignedDuration, Timestamp};
use mullion::store::{AuditBin, AuditKind, Verdict};

use super::text;

#[derive(Template)]
#[template(path = "timeline.html")]
pub(crate) struct Timeline {
    start: Timestamp,
    step: SignedDuration,
    steps: Vec<Bucket>,
    total: Bucket,
    kind: AuditKind,
    /// A further tile, beside those of calls.
    pub refused_sign_ins: Option<usize>,
}

impl askama::filters::HtmlSafe for Timeline {}

#[derive(Clone, Default)]
struct Bucket {
    allowed: usize,
    denied: usize,
    failed: usize,
    /// The durations of the calls that were not refused, in microseconds, and how many took each.
    durations: BTreeMap<usize, usize>,
}

/// A rectangle's top and height, or a line's two ends, in percent from the top.
type Span = (String, String);

impl Timeline {
    pub fn new(
        kind: AuditKind,
        start: Timestamp,
        step: SignedDuration,
        count: usize,
        bins: &[AuditBin],
    ) -> Self {
        let (mut steps, mut total) = (vec![Bucket::default(); count], Bucket::default());
        for bin in bins {
            let index = bin.start.duration_since(start).as_secs() / step.as_secs();
            // Another replica's clock may be ahead.
            let index = usize::try_from(index).unwrap_or_default().min(count - 1);
            steps[index].add(bin);
            total.add(bin);
        }
        Self { start, step, steps, total, kind, refused_sign_ins: None }
    }

    fn title(&self) -> &'static str {
        match self.kind {
            AuditKind::Change => "Changes",
            AuditKind::SignIn => "Refused sign-ins",
            _ => "Calls",
        }
    }

    /// The steps that are labelled.
    fn ticks(&self) -> impl Iterator<Item = usize> {
        (0..4).map(|quarter| self.steps.len() * quarter / 4)
    }

    /// When the step begins.
    fn label(&self, index: usize) -> String {
        let time = self.start + self.step * i32::try_from(index).unwrap_or_default();
        let format = if self.step < SignedDuration::from_hours(1) { "%H:%M" } else { "%b %-d, %H:%M" };
        time.strftime(format).to_string()
    }

    /// The position of a point that lies `tenths` into a step.
    fn x(&self, index: usize, tenths: usize) -> String {
        text::percent(index * 10 + tenths, self.steps.len() * 10)
    }

    fn calls_top(&self) -> usize {
        round_up(self.steps.iter().map(Bucket::calls).max().unwrap_or_default())
    }

    fn micros_top(&self) -> usize {
        round_up(self.steps.iter().filter_map(|bucket| bucket.quantile(95)).max().unwrap_or(1000).max(20))
    }

    /// The parts of a step's bar, from the bottom, each with its class.
    fn bar(&self, bucket: &Bucket) -> Vec<(&'static str, Span)> {
        let (top, mut below) = (self.calls_top(), 0);
        let parts = [("allowed", bucket.allowed), ("failed", bucket.failed), ("denied", bucket.denied)];
        let stacked = parts.into_iter().filter(|(_, calls)| *calls > 0).map(|(class, calls)| {
            below += calls;
            (class, (text::percent(top - below, top), text::percent(calls, top)))
        });
        stacked.collect()
    }

    /// The line from a step's median to its 95th percentile.
    fn whisker(&self, bucket: &Bucket) -> Option<Span> {
        let top = self.micros_top();
        let y = |rank| Some(text::percent(top - bucket.quantile(rank)?, top));
        y(50).zip(y(95))
    }
}

impl Bucket {
    fn add(&mut self, bin: &AuditBin) {
        let count = bin.count as usize;
        match bin.verdict {
            Verdict::Denied => self.denied += count,
            Verdict::Allowed => self.allowed += count,
            _ => self.failed += count,
        }
        if bin.verdict != Verdict::Denied {
            *self.durations.entry(bin.duration.as_micros().try_into().unwrap_or(usize::MAX)).or_default() +=
                count;
        }
    }

    fn calls(&self) -> usize {
        self.allowed + self.denied + self.failed
    }

    /// By nearest rank.
    fn quantile(&self, percent: usize) -> Option<usize> {
        let rank = ((self.allowed + self.failed) * percent).div_ceil(100);
        let mut seen = 0;
        for (micros, count) in &self.durations {
            seen += count;
            if seen >= rank {
                return Some(*micros);
            }
        }
        None
    }

    fn latency(&self, percent: usize) -> String {
        self.quantile(percent).map_or_else(|| "–".to_owned(), micros)
    }
}

fn micros(value: usize) -> String {
    text::duration(Duration::from_micros(value as u64))
}

/// The top of an axis that holds `value`: a round number whose half is whole.
fn round_up(value: usize) -> usize {
    let unit = 10_usize.pow(value.max(1).ilog10());
    [2, 3, 4, 6, 8, 10]
        .map(|times| unit.saturating_mul(times))
        .into_iter()
        .find(|top| *top >= value && top % 2 == 0)
        .unwrap_or(value)
}
