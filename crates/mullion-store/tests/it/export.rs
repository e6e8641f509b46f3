use std::collections::BTreeMap;

use mullion_store::{AuditFilter, Change, Error, Store};
use serde_json::{Value, json};

use crate::database::{TestDatabase, actor, bind, commit, p, tree};
use crate::released::write_format_1;

on_each_database!(
    a_store_moves_whole_to_sqlite_and_back,
    every_table_and_column_of_the_schema_is_exported,
    an_export_that_is_not_whole_leaves_no_store,
    only_an_empty_store_takes_an_import,
);

async fn export(store: &Store) -> String {
    let mut file = Vec::new();
    store.export(&mut file).await.unwrap();
    String::from_utf8(file).unwrap()
}

async fn import(database: &TestDatabase, file: &str) -> Result<Store, Error> {
    Store::import(p(&database.url), file.as_bytes()).await.map(|(store, _)| store)
}

/// Each table's columns, and then its rows in a fixed order.
fn tables(file: &str) -> BTreeMap<String, Vec<Value>> {
    let (mut tables, mut name) = (BTreeMap::<_, Vec<Value>>::new(), String::new());
    for line in file.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        if let Some(table) = line.get("table") {
            name = table["name"].as_str().unwrap().to_owned();
            tables.insert(name.clone(), vec![table["columns"].clone()]);
        } else if line.is_array() {
            tables.get_mut(&name).unwrap().push(line);
        }
    }
    tables.values_mut().for_each(|lines| lines[1..].sort_by_key(Value::to_string));
    tables
}

async fn a_store_moves_whole_to_sqlite_and_back(database: &TestDatabase) {
    let (first, last) = (TestDatabase::sqlite(), TestDatabase::sqlite());
    write_format_1(&first).await;
    let (store, notes) = (first.open().await, tree("default", "notes"));
    let values = [("", Vec::new()), ("a\0\n\"é", (0..=255).collect()), ("large", vec![7; 600_000])];
    for (key, value) in &values {
        store.tree(&notes).put(key, value).await.unwrap();
    }
    let file = export(&store).await;

    // As a checkout on Windows would leave it.
    let between = import(database, &format!("\u{feff}{}", file.replace('\n', "\r\n"))).await.unwrap();
    let back = import(&last, &export(&between).await).await.unwrap();
    assert_eq!(tables(&export(&back).await), tables(&file));
    let log = store.audit(&AuditFilter::default(), 999).await.unwrap();
    for copy in [between, back] {
        assert_eq!(copy.load().await.unwrap(), store.load().await.unwrap());
        assert_eq!(copy.audit(&AuditFilter::default(), 999).await.unwrap(), log);
        for (key, value) in &values {
            assert_eq!(copy.tree(&notes).get(key).await.unwrap().as_ref(), Some(value));
        }
        commit(&copy, [bind("notes", "cluster")]).await;
        assert!(copy.audit(&AuditFilter::default(), 1).await.unwrap()[0].id > log[0].id);
    }
}

/// It learns the schema from SQLite itself, and so also fails for a table or a type that export does not expect.
async fn every_table_and_column_of_the_schema_is_exported(database: &TestDatabase) {
    let source = TestDatabase::sqlite();
    let store = source.open().await;
    let columns = "SELECT c.\"notnull\" OR c.pk > 0, t.name || ' ' || c.name || ' ' || c.type
        FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'";
    let mut expected = BTreeMap::<String, [Vec<Value>; 3]>::new();
    let mut inserts = BTreeMap::<String, [Vec<String>; 2]>::new();
    for (is_required, column) in source.pairs(columns).await {
        let [table, name, kind] = column.split(' ').collect::<Vec<_>>()[..] else { panic!("{column}") };
        let sample = |row: i64| match (name, kind) {
            _ if row == 1 && is_required == 0 => ("NULL".to_owned(), Value::Null),
            ("time", _) => ("'2026-03-01 09:30:00.000001Z'".to_owned(), json!("2026-03-01 09:30:00.000001Z")),
            (_, "BLOB") => (format!("x'00ff0{row}'"), json!(format!("00ff0{row}"))),
            (_, "TEXT") => (format!("'[{row}]\n\\\"é'"), json!(format!("[{row}]\n\\\"é"))),
            _ => (((1 << 60) + row).to_string(), json!((1 << 60) + row)),
        };
        let (lines, rows) =
            (expected.entry(table.into()).or_default(), inserts.entry(table.into()).or_default());
        lines[0].push(json!(name));
        for (row, (sql, value)) in [sample(0), sample(1)].into_iter().enumerate() {
            rows[row].push(sql);
            lines[row + 1].push(value);
        }
    }
    for (table, [full, with_nulls]) in inserts.iter().filter(|(table, _)| *table != "mullion_meta") {
        let (full, with_nulls) = (full.join(", "), with_nulls.join(", "));
        source
            .sql(&format!("DELETE FROM {table}; INSERT INTO {table} VALUES ({full}), ({with_nulls})"))
            .await;
    }

    let copied = tables(&export(&import(database, &export(&store).await).await.unwrap()).await);
    assert_eq!(Vec::from_iter(copied.keys()), Vec::from_iter(expected.keys()));
    for (table, lines) in expected {
        let checked = if table == "mullion_meta" { 1 } else { lines.len() };
        assert_eq!(copied[&table][..checked], lines.map(Value::from)[..checked], "{table}");
    }
}

async fn an_export_that_is_not_whole_leaves_no_store(database: &TestDatabase) {
    let source = TestDatabase::sqlite();
    write_format_1(&source).await;
    let file = export(&source.open().await).await;
    let last_line = file.trim_end().rfind('\n').unwrap() + 1;
    for (damaged, expected) in [
        (String::new(), "not one that"),
        ("SQLite format 3\0".to_owned(), "not one that"),
        (file[..last_line].to_owned(), "cut short"),
        (file[..file.find("analyst").unwrap()].to_owned(), "cut short"),
        (file.replace("analyst", "analyzt"), "checksum"),
        (file.replacen(r#""format":2"#, r#""format":3"#, 1), "newer Mullion"),
        (file.replace("mullion_cells", "pg_class"), "no table pg_class"),
        (file.replace("set_by", "x) --"), "no column mullion_entries.x"),
    ] {
        let error = import(database, &damaged).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert!(matches!(Store::open_existing(p(&database.url)).await, Err(Error::NoStore)));
    }
    import(database, &file).await.unwrap();
}

async fn only_an_empty_store_takes_an_import(database: &TestDatabase) {
    let source = Store::open("sqlite::memory:").await.unwrap();
    commit(&source, [bind("notes", "cluster")]).await;
    let (file, running) = (export(&source).await, database.open().await);
    let mut state = running.load().await.unwrap();

    import(database, &file).await.unwrap();
    running.refresh(&mut state).await.unwrap();
    assert_eq!(state, source.load().await.unwrap());

    running.commit(&actor(), [Change::AddMember(crate::database::member("later"))]).await.unwrap();
    assert!(matches!(import(database, &file).await, Err(Error::NotEmpty(_))));
    assert_eq!(running.load().await.unwrap().memberships.len(), 1);
}
