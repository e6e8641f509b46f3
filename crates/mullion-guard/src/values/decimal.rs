//! JSON numbers, compared exactly. As a float, `100.0000000000000001` would pass for `100`.

use std::cmp::Ordering;

/// The value `0.digits × 10^exponent`, with no zero at either end of its digits.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Decimal {
    /// -1, 0 or 1.
    sign: i8,
    exponent: i64,
    digits: String,
}

impl Decimal {
    /// Reads JSON text. `None` if it is no number, or its exponent is beyond any use.
    pub fn parse(json: &str) -> Option<Self> {
        let unsigned = json.strip_prefix('-').unwrap_or(json);
        if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
            return None;
        }
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        let significant = all.trim_start_matches('0');
        let digits = significant.trim_end_matches('0').to_owned();
        if digits.is_empty() {
            return Some(Self { sign: 0, exponent: 0, digits });
        }
        let shift = i64::try_from(significant.len()).ok()? - i64::try_from(fraction.len()).ok()?;
        let exponent = exponent.parse::<i64>().ok()?.checked_add(shift)?;
        Some(Self { sign: if json.starts_with('-') { -1 } else { 1 }, exponent, digits })
    }

    pub fn of(number: &serde_json::Number) -> Option<Self> {
        Self::parse(&number.to_string())
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let magnitude = (self.exponent, &self.digits).cmp(&(other.exponent, &other.digits));
        self.sign.cmp(&other.sign).then(if self.sign < 0 { magnitude.reverse() } else { magnitude })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
