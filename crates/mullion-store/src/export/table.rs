//! One table's columns, and the statements that copy its rows.

use crate::db::{Arg, Dialect, JsonRows, JsonType, Session};
use crate::{Error, Result};

pub(super) struct Table {
    name: &'static str,
    columns: Vec<(String, &'static JsonType)>,
    sql: &'static JsonRows,
}

impl Table {
    pub async fn read(session: &mut Session<'_>, dialect: &Dialect, name: &'static str) -> Result<Self> {
        let (sql, mut columns) = (dialect.json_rows, Vec::new());
        for row in session.all(sql.columns, &[Arg::Text(name)]).await? {
            let (column, type_name) = (row.text(0)?, row.text(1)?);
            let unknown = || Error::corrupt(format!("{name}.{column} has the type {type_name}"));
            let kind = sql.types.iter().find(|kind| kind.name == type_name).ok_or_else(unknown)?;
            columns.push((column.to_owned(), kind));
        }
        if columns.is_empty() {
            return Err(Error::corrupt(format!("the table {name} is missing")));
        }
        Ok(Self { name, columns, sql })
    }

    pub fn column_names(&self) -> Vec<String> {
        self.columns.iter().map(|(name, _)| name.clone()).collect()
    }

    /// Gives each row as the text of an array, in the order of the first column.
    pub fn select(&self) -> String {
        let items: Vec<_> =
            self.columns.iter().map(|(name, kind)| kind.write.replace("{}", &quoted(name))).collect();
        let order = self.columns.first().map(|(name, _)| quoted(name)).unwrap_or_default();
        format!(
            "SELECT {} FROM {} ORDER BY {order}",
            self.sql.array.replace("{}", &items.join(", ")),
            self.name
        )
    }

    /// Inserts the rows in the array `$1`, each of which is an array with the values of `columns`.
    pub fn insert(&self, columns: &[String]) -> Result<String> {
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for (position, column) in columns.iter().enumerate() {
            let unknown =
                || Error::BadExport(format!("this Mullion has no column {}.{column:.64}", self.name));
            let (name, kind) = self.columns.iter().find(|(name, _)| name == column).ok_or_else(unknown)?;
            names.push(quoted(name));
            values.push(kind.read.replace("{}", &format!("value ->> {position}")));
        }
        let (names, values) = (names.join(", "), values.join(", "));
        Ok(format!("INSERT INTO {} ({names}) SELECT {values} FROM {}", self.name, self.sql.items))
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
