//! Rows that wait to be inserted, in a few blocks of memory.
//!
//! Thousands of small strings that live for a moment and are freed together leave the allocator only memory that is not
//! in the processor's cache, which slows every request.

use std::array;
use std::net::IpAddr;
use std::ops::Range;

use jiff::Timestamp;

use super::Arg;

/// Each column keeps a value only where it differs from that of the row before.
#[derive(Debug)]
pub(crate) struct PackedRows<const N: usize> {
    /// Each value, with the first row that has it.
    columns: [Vec<(usize, Value)>; N],
    texts: String,
    len: usize,
}

#[derive(Debug)]
enum Value {
    Int(Option<i64>),
    Text(Option<Range<usize>>),
    Bytes(Box<[u8]>),
    Time(Timestamp),
    Address(Option<IpAddr>),
}

impl<const N: usize> Default for PackedRows<N> {
    fn default() -> Self {
        Self { columns: array::from_fn(|_| Vec::new()), texts: String::new(), len: 0 }
    }
}

impl<const N: usize> PackedRows<N> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn text_bytes(&self) -> usize {
        self.texts.len()
    }

    pub fn push(&mut self, row: &[Arg<'_>; N]) {
        for (column, arg) in self.columns.iter_mut().zip(row) {
            let arg = match *arg {
                Arg::Int(number) => Arg::MaybeInt(Some(number)),
                Arg::Text(text) => Arg::MaybeText(Some(text)),
                other => other,
            };
            if column.last().is_none_or(|(_, last)| last.unpack(&self.texts) != arg) {
                column.push((self.len, Value::pack(arg, &mut self.texts)));
            }
        }
        self.len += 1;
    }

    /// The rows, in order. Numbers and texts come back as those that may be null.
    pub fn iter(&self) -> impl Iterator<Item = [Arg<'_>; N]> {
        let mut rest = self.columns.each_ref().map(Vec::as_slice);
        let mut row = [Arg::MaybeInt(None); N];
        (0..self.len).map(move |number| {
            for (arg, rest) in row.iter_mut().zip(&mut rest) {
                if let [(first_row, value), later @ ..] = rest
                    && *first_row == number
                {
                    (*arg, *rest) = (value.unpack(&self.texts), later);
                }
            }
            row
        })
    }
}

impl Value {
    fn pack(arg: Arg<'_>, texts: &mut String) -> Self {
        let mut keep = |text: &str| {
            texts.push_str(text);
            texts.len() - text.len()..texts.len()
        };
        match arg {
            Arg::Int(_) | Arg::MaybeInt(_) => Self::Int(arg.to_int()),
            Arg::Text(text) => Self::Text(Some(keep(text))),
            Arg::MaybeText(text) => Self::Text(text.map(keep)),
            Arg::Bytes(bytes) => Self::Bytes(bytes.into()),
            Arg::Time(time) => Self::Time(time),
            Arg::MaybeAddress(address) => Self::Address(address),
        }
    }

    fn unpack<'a>(&'a self, texts: &'a str) -> Arg<'a> {
        match self {
            Self::Int(number) => Arg::MaybeInt(*number),
            Self::Text(range) => Arg::MaybeText(range.clone().and_then(|range| texts.get(range))),
            Self::Bytes(bytes) => Arg::Bytes(bytes),
            Self::Time(time) => Arg::Time(*time),
            Self::Address(address) => Arg::MaybeAddress(*address),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_come_back_as_they_were() {
        let rows = [(1, Some("a")), (1, Some("a")), (2, None), (2, Some("")), (1, Some("é")), (1, Some("a"))];
        let rows = rows.map(|(number, text)| [Arg::MaybeInt(Some(number)), Arg::MaybeText(text)]);
        let mut packed = PackedRows::default();
        rows.iter().for_each(|row| packed.push(row));
        assert!(packed.iter().eq(rows));
        assert_eq!((packed.len(), packed.text_bytes()), (6, 4));
    }
}
