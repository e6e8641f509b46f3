//! JSON numbers, compared by value.

use std::cmp::Ordering;

use crate::json::Json;

/// A whole number is exact if it fits 128 bits.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Number {
    Whole(i128),
    Other(f64),
}

impl Number {
    pub fn of(value: &Json) -> Option<Self> {
        let Json::Raw(raw) = value else { return None };
        if let Ok(whole) = raw.0.get().parse() {
            return Some(Self::Whole(whole));
        }
        let number = raw.0.get().parse::<f64>().ok()?.clamp(f64::MIN, f64::MAX);
        let is_whole = number.fract() == 0.0 && number.abs() < i128::MAX as f64;
        Some(if is_whole { Self::Whole(number as i128) } else { Self::Other(number) })
    }

    pub fn is_multiple_of(self, divisor: i128) -> bool {
        match self {
            Self::Whole(number) => number.checked_rem(divisor) == Some(0),
            Self::Other(number) => number % divisor as f64 == 0.0,
        }
    }

    pub fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Whole(one), Self::Whole(other)) => one.cmp(&other),
            _ => self.rounded().total_cmp(&other.rounded()),
        }
    }

    fn rounded(self) -> f64 {
        match self {
            Self::Whole(number) => number as f64,
            Self::Other(number) => number,
        }
    }
}

/// Text that two values share exactly when JSON Schema takes them for equal, as it does `1` and `1.0`.
pub(super) fn comparable(value: &Json) -> String {
    match value {
        Json::Array(items) => format!("[{}]", items.iter().map(comparable).collect::<Vec<_>>().join(",")),
        Json::Object(members) => {
            let mut members: Vec<_> =
                members.iter().map(|(key, it)| format!("{key:?}:{}", comparable(it))).collect();
            members.sort_unstable();
            format!("{{{}}}", members.join(","))
        }
        _ => Number::of(value).map_or_else(|| value.to_string(), |number| format!("{number:?}")),
    }
}
