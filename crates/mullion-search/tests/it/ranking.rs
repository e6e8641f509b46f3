use mullion_search::{Document, FixedBitSet, Hit, Index, Query, search, topics};

use crate::{Actions, everything, find, index};

const TOOLS: &Actions = &[
    ("create_issue_link", "Create a link between issues"),
    ("create_issue", "Create an issue"),
    ("listPullRequests", ""),
    ("delete_directory", "Deletes a directory"),
    ("take_screenshot", ""),
    ("turn_on", "Operate a lamp"),
    ("turn_off", "Operate a lamp"),
];

#[test]
fn everyday_wording_finds_the_action() {
    for (query, expected) in [
        ("creating issues", "create_issue"),
        ("file a ticket", "create_issue"),
        ("open PRs", "listPullRequests"),
        ("get rid of this folder", "delete_directory"),
        ("screnshot", "take_screenshot"),
        ("turn the lamp off", "turn_off"),
        ("turn the lamp on", "turn_on"),
    ] {
        assert_eq!(find(query, TOOLS).first(), Some(&expected), "{query}");
    }
}

#[test]
fn an_unrelated_query_finds_nothing() {
    for query in ["", " \n", "?!", "xylophone", "what is on the"] {
        assert_eq!(find(query, TOOLS), [""; 0], "{query}");
    }
}

#[test]
fn hits_that_miss_the_point_do_not_fit() {
    let index = index(&[("send_message", "Sends a message"), ("get_time", ""), ("list_issues", "")]);
    let fits = |query| search(&Query::new(query).unwrap(), &[(&index, &everything(&index))], 5).fits;
    for query in ["send a message", "what time is it in Tokyo", "show tickets", "app_get_time"] {
        assert!(fits(query), "{query}");
    }
    for query in ["send an email", "list docker containers", "xylophone"] {
        assert!(!fits(query), "{query}");
    }
}

#[test]
fn a_deprecated_action_is_first_only_for_its_exact_name() {
    let index = Index::new([
        Document { name: "read_file", is_deprecated: true, ..Document::default() },
        Document { name: "read_text_file", ..Document::default() },
    ]);
    let first = |query| search(&Query::new(query).unwrap(), &[(&index, &everything(&index))], 1).hits[0];
    assert_eq!((first("read file").document, first("read_file").document), (1, 0));
}

#[test]
fn topics_are_the_commonest_telling_words() {
    let names = ["git_get_status", "listBranches", "git_create_branch", "branch_of_v2"];
    assert_eq!(topics("git", &names), ["branches", "status"]);
    assert_eq!(topics("notes", &["get_note", "put", "get"]), ["get", "put"]);
}

#[test]
fn any_script_is_searchable() {
    let cases = [
        ("创建一个新的日历事件", "帮我查日历"),
        ("ファイルを削除します", "ﾌｧｲﾙ削除"),
        ("사용자에게 메시지를 보냅니다", "메시지"),
        ("ค้นหาเอกสารในระบบ", "เอกสาร"),
        ("Удаляет старые счета", "СЧЁТ"),
        ("Ändert die Straße", "STRASSE"),
        ("Créer un événement", "evenements"),
        ("إرسال رِسَالَة", "رسالة"),
        ("मौसम की जानकारी", "मौसम"),
    ];
    let actions = cases.map(|(description, _)| (description, ""));
    for (expected, query) in cases {
        assert_eq!(find(query, &actions), [expected], "{query}");
    }
}

#[test]
fn a_name_comes_first() {
    let actions = [
        ("get_user_by_user", "Get user. Get a user."),
        ("getUser", "Get user"),
        ("get_user", ""),
        ("about", ""),
    ];
    assert_eq!(find("get_user", &actions), ["get_user", "getUser", "get_user_by_user"]);
    assert_eq!(find(" getUser\n", &actions), ["getUser", "get_user", "get_user_by_user"]);
    assert_eq!(find("app_get_user", &actions)[0], "get_user");
    assert_eq!(find("APP.about", &actions)[0], "about");
    assert_eq!(find("about", &actions), ["about"]);
}

#[test]
fn fields_count_in_order() {
    let plain = Document { name: "act", ..Document::default() };
    let index = Index::new([
        Document { parameters: vec![("id", "A parcel")], ..plain.clone() },
        Document { description: "Acts. Also on a parcel.", ..plain.clone() },
        Document { description: "Acts on a parcel.", ..plain.clone() },
        Document { name: "parcel_act", ..plain.clone() },
        plain,
    ]);
    let hits = search(&Query::new("parcel").unwrap(), &[(&index, &everything(&index))], usize::MAX).hits;
    assert_eq!(hits.iter().map(|hit| hit.document).collect::<Vec<_>>(), [3, 2, 1, 0]);
}

#[test]
fn ties_keep_their_order_and_the_limit_holds() {
    let (twins, empty) = (index(&[("ping_a", ""), ("ping_a", "")]), index(&[]));
    let (too_long, too_short): (FixedBitSet, FixedBitSet) = ((0..200).collect(), (0..1).collect());
    let scopes = [(&empty, &too_long), (&twins, &too_short), (&empty, &too_short), (&twins, &too_long)];
    let expected = [(1, 0), (3, 0), (3, 1)].map(|(scope, document)| Hit { scope, document });
    for limit in 0..5 {
        assert_eq!(search(&Query::new("ping").unwrap(), &scopes, limit).hits, expected[..limit.min(3)]);
    }
}

#[test]
fn a_long_query_is_refused() {
    assert!(Query::new(&"語".repeat(Query::MAX_CHARS)).is_ok());
    let error = Query::new(&"a".repeat(Query::MAX_CHARS + 1)).unwrap_err();
    assert!(error.to_string().contains("2000 characters"));
}
