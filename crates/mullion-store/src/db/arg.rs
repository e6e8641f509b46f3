//! A statement's arguments.

use std::net::IpAddr;

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use sqlx::query::Query;
use sqlx::{Database, Encode, SqlStr, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Arg<'a> {
    Int(i64),
    MaybeInt(Option<i64>),
    Text(&'a str),
    MaybeText(Option<&'a str>),
    Bytes(&'a [u8]),
    Time(Timestamp),
    MaybeAddress(Option<IpAddr>),
}

impl Arg<'_> {
    /// The text that is sent for it. None for a null, a number or bytes.
    pub(super) fn to_text(self) -> Option<String> {
        /// The form of SQLite's own date functions, which sorts as text and which PostgreSQL reads too.
        const PRINTER: DateTimePrinter = DateTimePrinter::new().separator(b' ').precision(Some(6));
        /// Earlier years need a sign.
        const YEAR_1: Timestamp = Timestamp::constant(-62_135_596_800, 0);
        match self {
            // PostgreSQL refuses a NUL in text.
            Self::Text(text) | Self::MaybeText(Some(text)) => Some(text.replace('\0', "\u{fffd}")),
            Self::Time(time) => Some(PRINTER.timestamp_to_string(&time.max(YEAR_1))),
            Self::MaybeAddress(address) => address.map(|address| address.to_string()),
            Self::MaybeText(None) | Self::Int(_) | Self::MaybeInt(_) | Self::Bytes(_) => None,
        }
    }

    pub(super) fn to_int(self) -> Option<i64> {
        match self {
            Self::Int(number) | Self::MaybeInt(Some(number)) => Some(number),
            _ => None,
        }
    }
}

pub(super) fn bind<DB: Database>(sql: SqlStr, args: &[Arg<'_>]) -> Query<'static, DB, DB::Arguments>
where
    Option<i64>: for<'a> Encode<'a, DB> + Type<DB>,
    Option<String>: for<'a> Encode<'a, DB> + Type<DB>,
    for<'a> &'a [u8]: Encode<'a, DB> + Type<DB>,
{
    let mut query = sqlx::query(sql);
    for arg in args {
        query = match *arg {
            Arg::Int(_) | Arg::MaybeInt(_) => query.bind(arg.to_int()),
            Arg::Bytes(bytes) => query.bind(bytes),
            Arg::Text(_) | Arg::MaybeText(_) | Arg::Time(_) | Arg::MaybeAddress(_) => {
                query.bind(arg.to_text())
            }
        };
    }
    query
}
