//! The whole store as one file, the same for both databases.
//!
//! The tables are those of the schema, and their columns those that the database reports, so none can be forgotten.

mod file;
mod import;
mod table;

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::ControlFlow;

use sqlx::AssertSqlSafe;

pub use self::file::is_export;
use self::file::{Marker, Writer};
use self::table::Table;
use crate::{Result, Store, schema};

/// How many rows each table has.
pub type RowCounts = BTreeMap<&'static str, u64>;

impl Store {
    /// Writes all that the store holds at one moment, a row at a time. Others may go on writing meanwhile.
    ///
    /// It blocks its thread while `output` does.
    #[doc(hidden)]
    pub async fn export(&self, output: impl Write + Send) -> Result<RowCounts> {
        let (mut session, mut counts) = (self.db().begin_read().await?, RowCounts::new());
        schema::refuse_newer(session.one("SELECT format FROM mullion_meta", &[]).await?.int(0)?)?;
        let mut file = Writer::new(output, schema::FORMAT)?;
        for name in schema::tables() {
            let table = Table::read(&mut session, self.db().dialect, name).await?;
            file.marker(&Marker::Table { name: name.to_owned(), columns: table.column_names() })?;
            let count = counts.entry(name).or_default();
            let writing = session.each(AssertSqlSafe(table.select()), &[], |row| {
                *count += 1;
                file.line(row.text(0)?).map(ControlFlow::Continue)
            });
            writing.await?;
        }
        file.finish()?;
        Ok(counts)
    }
}
