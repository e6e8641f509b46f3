//! What holds of any text.

use mullion_results::{MIN_LIMIT, Query, cut};
use mullion_wire::to_object;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::*;

fn texts() -> impl Strategy<Value = String> {
    let part = prop_oneof![
        "\\PC{0,30}",
        "[\\[\\]{}\",:\\\\ \r\n#`0-9a-c]{1,20}",
        Just("{\"a\":[1,\"b,c\"]}\n".to_owned()),
        Just("\u{1f468}\u{200d}\u{1f469}\0".to_owned()),
    ];
    prop::collection::vec((part, 1..30_usize), 1..8)
        .prop_map(|parts| parts.into_iter().map(|(part, times)| part.repeat(times)).collect())
}

proptest! {
    #![proptest_config(Config { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_reply_is_within_the_limit_and_the_pieces_join(text in texts(), limit in MIN_LIMIT..400) {
        let result = json!({ "content": [block(&text)] });
        if cut(&to_object(&result), limit, "0123456789abcdef").is_some() {
            let (reply, kept) = cut_to(&result, limit);
            let rest = pieces(&kept[0], Query { offset: reply.next().unwrap(), ..Query::default() }, limit).unwrap();
            prop_assert_eq!(format!("{}{}", reply.text(0), rest.concat()), text);
        }
    }

    #[test]
    fn what_is_in_a_text_is_found(text in texts(), at in any::<prop::sample::Index>()) {
        let wanted: String = text.chars().skip(at.index(text.chars().count() + 1)).take(3).collect();
        prop_assume!(!wanted.is_empty());
        let found = pieces(&document(&text), Query { find: Some(wanted), ..Query::default() }, LIMIT).unwrap();
        prop_assert_ne!(found.concat(), "Not found.");
    }
}
