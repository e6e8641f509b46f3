//! Paging, selecting and finding.

use mullion_results::{Query, QueryError};

use crate::support::*;

fn select(text: &str, path: &str, fields: &[&str]) -> Result<String, QueryError> {
    let fields = fields.iter().map(ToString::to_string).collect();
    let query =
        Query { path: Some(path.to_owned()).filter(|path| !path.is_empty()), fields, ..Query::default() };
    pieces(&document(text), query, LIMIT).map(|pieces| pieces.concat())
}

fn find(text: &str, wanted: &str) -> String {
    pieces(&document(text), Query { find: Some(wanted.into()), ..Query::default() }, LIMIT).unwrap().concat()
}

#[test]
fn cuts_fall_between_items_lines_or_words() {
    let json_lines: String = issues(200).as_array().unwrap().iter().map(|it| format!("{it}\n")).collect();
    for (text, end) in [
        (issues(200).to_string(), "]},"),
        (pretty(&issues(200)), "\n  },\n"),
        (json_lines, "]}\n"),
        ("один, два, три\r\n".repeat(500), "три\r\n"),
        ("one very long line ".repeat(800), " "),
        ("🦀".repeat(1500), "🦀"),
    ] {
        let pieces = pieces(&document(&text), Query::default(), 500).unwrap();
        assert_eq!(pieces.concat(), text);
        let (_, full) = pieces.split_last().unwrap();
        assert!(
            full.len() > 3 && full.iter().all(|piece| piece.ends_with(end) && count_tokens(piece) > 300),
            "{full:?}"
        );
    }
}

#[test]
fn an_offset_inside_a_character_or_past_the_end_is_handled() {
    let from = |offset| pieces(&document("aéz"), Query { offset, ..Query::default() }, LIMIT);
    assert_eq!(from(2).unwrap(), ["éz"]);
    assert_eq!(from(usize::MAX), Err(QueryError::PastTheEnd(4)));
}

#[test]
fn a_path_and_fields_select() {
    let text = pretty(&json!({ "total": 250, "items": issues(250) }));
    let open = r#"["issue, 0","issue, 100","issue, 200"]"#;
    for (path, fields, expected) in [
        ("$.items[?@.state=='open'].name", &[][..], open),
        ("items[?(@.state == \"open\")].name", &[], open),
        ("$..[?search(@.name, ', [12]?0?0$') && @.number != 10 && @.number != 20].name", &[], open),
        ("$.total", &[], "250"),
        ("$.items[-1].user", &[], r#"{"login":"u249"}"#),
        ("$.items[?@.number > 1000]", &["name"], "[]"),
        (
            "$.items[1:3]",
            &["user.login", "number", "none"],
            r#"[{"user.login":"u1","number":1},{"user.login":"u2","number":2}]"#,
        ),
        ("", &["total"], r#"{"total":250}"#),
    ] {
        assert_eq!(select(&text, path, fields).as_deref(), Ok(expected), "{path}");
    }
    let numbers: Vec<_> = (0..250).map(|number| json!({ "number": number })).collect();
    assert_eq!(select(&text, "$.items", &["number"]).unwrap(), json!(numbers).to_string());
    assert_eq!(select(&text, "$.items", &[]).unwrap(), issues(250).to_string());
}

#[test]
fn fields_trim_the_values_of_a_map_and_leave_its_keys() {
    let text = r#"{"packages": {"a": {"version": 1, "size": 9}, "b\"": {"size": 9}}}"#;
    assert_eq!(select(text, "$.packages", &["version"]).unwrap(), r#"{"a":{"version":1},"b\"":{}}"#);
}

#[test]
fn every_digit_stays() {
    let text = r#"[{"id": 1234567890123456789, "n": 18446744073709551616.10}, {"id": 1234567890123456788, "n": 1e999}]"#;
    assert_eq!(select(text, "$[*].n", &[]).unwrap(), "[18446744073709551616.10,1e999]");
    let by_id = select(text, "$[?@.id == '1234567890123456789']", &["id"]);
    assert_eq!(by_id.unwrap(), r#"[{"id":1234567890123456789}]"#);
    assert!(matches!(select(text, "$[?@.id == 1234567890123456789]", &[]), Err(QueryError::InvalidPath(_))));
}

#[test]
fn json_lines_and_tables_are_lists() {
    assert_eq!(select("{\"a\":1}\r\n\r\n{\"a\":2}\r\n", "$[*].a", &[]).unwrap(), "[1,2]");
    for delimiter in [",", "\t", ";"] {
        let table = "name|zip|size\n\"a|b\"|01|5\nc|02|\nd|03|12345678901234567890\n".replace('|', delimiter);
        let expected = r#"[{"zip":"01","size":5},{"zip":"03","size":12345678901234567890}]"#;
        assert_eq!(select(&table, "$[?@.size > 1]", &["zip", "size"]).unwrap(), expected);
    }
}

#[test]
fn a_selection_that_cannot_be_made_says_why() {
    let text = issues(3).to_string();
    assert_eq!(select("plain words", "$.a", &[]), Err(QueryError::NotJson));
    assert_eq!(select(&text, "$.items", &[]), Err(QueryError::NothingAt("$.items".into())));
    let keys = "number, name, state, user, labels".into();
    assert_eq!(select(&text, "$[*]", &["title"]), Err(QueryError::NoSuchFields { keys }));
    assert!(matches!(select(&text, "$[?@.state = 'open']", &[]), Err(QueryError::InvalidPath(_))));
    assert!(matches!(select(&text, &".a".repeat(600), &[]), Err(QueryError::TooLong { .. })));
    let nested = format!("$[?{}@{} > 1]", "length(".repeat(40), ")".repeat(39));
    assert!(matches!(select(&text, &nested, &[]), Err(QueryError::InvalidPath(_))));
}

#[test]
fn a_path_that_multiplies_its_work_is_stopped() {
    let deep = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(select(&deep(60), &format!("${}", "[0,0,0,0]".repeat(40)), &[]), Err(QueryError::TooCostly));
    assert_eq!(select(&deep(100), &format!("${}", "..*".repeat(20)), &[]), Err(QueryError::TooCostly));
    assert_eq!(select(&deep(100_000), "$..a", &[]), Err(QueryError::TooCostly));
}

#[test]
fn find_gives_lines_after_their_offsets() {
    let text = "ok\r\nERROR one, error two\r\nok\r\nОшибка (3)\r\n";
    assert_eq!(find(text, "error"), "4: ERROR one, error two\n");
    assert_eq!(find(text, "ошибка (3"), "30: Ошибка (3)\n");
    assert_eq!(find(text, "warning"), "Not found.");
}

#[test]
fn find_shows_each_hit_of_a_long_line_whole() {
    for gap in 110..125 {
        let text = format!("{0}needle{1}needle{0}", "é".repeat(2000), "x".repeat(gap));
        let found = find(&text, "needle");
        assert!(found.len() < 600 && found.contains("xneedle") && found.contains("éneedle"), "{found}");
        for (offset, excerpt) in found.lines().map(|line| line.split_once(": ").unwrap()) {
            assert!(text[offset.parse().unwrap()..].starts_with(excerpt));
        }
    }
}

#[test]
fn a_piece_after_many_blank_lines_takes_one_pass() {
    let blank_lines = 1 << 20;
    let text = format!("[0,{}{}0]", "\n".repeat(blank_lines), "1,\n".repeat(300));
    let query = Query { offset: 3 + blank_lines, ..Query::default() };
    let pieces = pieces(&document(&text), query, 500).unwrap();
    assert!(pieces.len() > 1 && pieces[0].ends_with("1,\n"));
}

#[test]
fn a_table_that_json_would_swell_a_hundredfold_is_text() {
    let names: Vec<_> = (0..100).map(|number| format!("n{number:099}")).collect();
    let table = |rows| format!("{}\n{}", names.join(","), format!("{}\n", ",".repeat(99)).repeat(rows));
    assert_eq!(select(&table(2), &format!("$[1].{}", names[0]), &[]).unwrap(), r#""""#);
    assert_eq!(select(&table(15_000), "$[0]", &[]), Err(QueryError::NotJson));
}
