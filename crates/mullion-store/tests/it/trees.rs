use futures_util::future::join_all;
use mullion_store::{Error, MAX_KEY_BYTES, MAX_PAGE_ENTRIES, MAX_VALUE_BYTES, Tree};

use crate::database::{TestDatabase, p, tree};

on_each_database!(
    values_are_put_replaced_and_deleted,
    a_swap_happens_only_from_the_expected_value,
    one_of_many_racing_swaps_wins,
    scans_follow_byte_order_with_any_character,
    pages_are_bounded_in_entries_and_bytes,
    trees_of_other_tenants_and_apps_are_apart,
    limits_hold_exactly,
    workflow_states_are_per_caller_and_in_no_tree,
);

async fn values_are_put_replaced_and_deleted(database: &TestDatabase) {
    let (store, id) = (database.open().await, tree("acme", "a/notes/pages"));
    let pages = store.tree(&id);
    for key in ["", "k", "'; DROP TABLE mullion_cells; --"] {
        assert_eq!(pages.get(key).await.unwrap(), None);
        for value in [&b"one"[..], b"", b"\0\xff"] {
            pages.put(key, value).await.unwrap();
            assert_eq!(pages.get(key).await.unwrap().as_deref(), Some(value));
        }
        assert!(pages.delete(key).await.unwrap());
        assert!(!pages.delete(key).await.unwrap());
    }
}

async fn a_swap_happens_only_from_the_expected_value(database: &TestDatabase) {
    let (store, id) = (database.open().await, tree("acme", "ledger"));
    let ledger = store.tree(&id);
    let values = [None, Some(&b""[..]), Some(b"x")];
    for held in values {
        for expected in values {
            for new in values {
                match held {
                    Some(value) => ledger.put("k", value).await.unwrap(),
                    None => _ = ledger.delete("k").await.unwrap(),
                }
                assert_eq!(ledger.compare_and_swap("k", expected, new).await.unwrap(), held == expected);
                let after = if held == expected { new } else { held };
                assert_eq!(ledger.get("k").await.unwrap().as_deref(), after);
            }
        }
    }
}

async fn one_of_many_racing_swaps_wins(database: &TestDatabase) {
    let (stores, id) = ([database.open().await, database.open().await], tree("acme", "ledger"));
    for (old, new) in [(None, Some(&b"a"[..])), (Some(&b"a"[..]), Some(b"b")), (Some(b"b"), None)] {
        let racers =
            stores.iter().cycle().take(8).map(|store| store.tree(&id).compare_and_swap("k", old, new));
        assert_eq!(join_all(racers).await.into_iter().filter(|won| *won.as_ref().unwrap()).count(), 1);
    }
}

async fn scan_all(tree: Tree<'_>, prefix: &str, limit: usize) -> Vec<String> {
    let mut keys: Vec<String> = Vec::new();
    loop {
        let page = tree.scan(prefix, keys.last().map(String::as_str), limit).await.unwrap();
        assert!(page.entries.len() == limit || !page.more);
        keys.extend(page.entries.into_iter().map(|(key, _)| key));
        if !page.more {
            return keys;
        }
    }
}

async fn scans_follow_byte_order_with_any_character(database: &TestDatabase) {
    let (store, id) = (database.open().await, tree("acme", "ledger"));
    let mut keys =
        ["b", "", "a", "B", "a\0", "a\0b", "a%", "a_", "a b", "ab", "é", "a\u{10ffff}", "\u{10ffff}"];
    for key in keys {
        store.tree(&id).put(key, b"v").await.unwrap();
    }
    keys.sort();
    for prefix in keys.into_iter().chain(["z"]) {
        let expected: Vec<_> = keys.into_iter().filter(|key| key.starts_with(prefix)).collect();
        for limit in [1, 3, 100] {
            assert_eq!(scan_all(store.tree(&id), prefix, limit).await, expected, "{prefix:?}");
        }
    }
    assert_eq!(store.tree(&id).scan("b", Some("a"), 9).await.unwrap().entries.len(), 1);
    assert_eq!(store.tree(&id).scan("a", Some("b"), 9).await.unwrap().entries, []);
}

async fn pages_are_bounded_in_entries_and_bytes(database: &TestDatabase) {
    let (store, id) = (database.open().await, tree("acme", "ledger"));
    let ledger = store.tree(&id);
    for n in 0..=MAX_PAGE_ENTRIES {
        ledger.put(&format!("small/{n}"), b"").await.unwrap();
    }
    let page = ledger.scan("small/", None, usize::MAX).await.unwrap();
    assert_eq!((page.entries.len(), page.more), (MAX_PAGE_ENTRIES, true));

    ledger.put("large/1", &vec![7; MAX_VALUE_BYTES]).await.unwrap();
    for key in ["large/2", "large/3"] {
        ledger.put(key, b"").await.unwrap();
    }
    let page = ledger.scan("large/", None, 10).await.unwrap();
    assert_eq!((page.entries.len(), page.more), (1, true));
    assert_eq!(ledger.scan("large/", Some("large/1"), 10).await.unwrap().entries.len(), 2);
}

async fn trees_of_other_tenants_and_apps_are_apart(database: &TestDatabase) {
    let store = database.open().await;
    let ids = [
        tree("acme", "pages"),
        tree("acme", "a/notes/pages"),
        tree("acme", "a/wiki/pages"),
        tree("acme/a/notes", "pages"),
        tree("Acme", "pages"),
    ];
    for (id, n) in ids.iter().zip(0..) {
        store.tree(id).put("k", &[n]).await.unwrap();
    }
    for (id, n) in ids.iter().zip(0..) {
        assert_eq!(store.tree(id).scan("", None, 9).await.unwrap().entries, [("k".into(), vec![n])]);
    }
    assert_eq!(store.trees(&p("acme")).await.unwrap(), [p("pages"), p("a/notes/pages"), p("a/wiki/pages")]);
}

async fn limits_hold_exactly(database: &TestDatabase) {
    // Random text, since PostgreSQL's limit on an index entry applies after compression.
    let noise = |bytes: usize| (0..bytes).map(|_| char::from(b'0' + (getrandom::u32().unwrap() % 75) as u8));
    let (tenant, name, key): (String, String, String) =
        (noise(512).collect(), noise(512).collect(), noise(MAX_KEY_BYTES).collect());
    let (store, id) = (database.open().await, tree(&tenant, &format!("a/{}/{name}", "x".repeat(32))));
    store.tree(&id).put(&key, b"v").await.unwrap();

    let error = store.tree(&id).put(&format!("{key}x"), b"v").await.unwrap_err();
    assert_eq!(error.to_string(), "the key has 1025 bytes, and the limit is 1024");
    let error = store.tree(&id).put(&key, &vec![0; MAX_VALUE_BYTES + 1]).await.unwrap_err();
    assert!(matches!(error, Error::TooLarge { what: "value", .. }));
    assert_eq!(store.tree(&id).get(&key).await.unwrap().unwrap(), b"v");
}

async fn workflow_states_are_per_caller_and_in_no_tree(database: &TestDatabase) {
    let store = database.open().await;
    let (acme, globex, analyst, reader, shop) =
        (p("acme"), p("globex"), p("analyst"), p("reader"), p("shop"));
    let checkout = store.workflow(&acme, &analyst, &shop, "checkout");
    assert!(checkout.compare_and_swap(None, Some("paying")).await.unwrap());
    assert!(!checkout.compare_and_swap(None, Some("paid")).await.unwrap());
    assert_eq!(checkout.get().await.unwrap().as_deref(), Some("paying"));

    assert_eq!(store.workflow(&globex, &analyst, &shop, "checkout").get().await.unwrap(), None);
    assert_eq!(store.workflow(&acme, &reader, &shop, "checkout").get().await.unwrap(), None);
    assert_eq!(store.tree(&tree("acme", "a/shop/analyst")).get("checkout").await.unwrap(), None);
    assert_eq!(store.trees(&acme).await.unwrap(), []);
}
