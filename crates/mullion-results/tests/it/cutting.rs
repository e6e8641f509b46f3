//! The first reply.

use mullion_results::cut;
use mullion_wire::to_object;

use crate::support::*;

fn is_cut(result: &Value, limit: usize) -> bool {
    cut(&to_object(result), limit, "r").is_some()
}

#[test]
fn the_limit_is_exact_and_counts_text_not_its_escapes() {
    for text in [pretty(&issues(40)), "数据库连接失败。\n".repeat(300), "\"\\\n".repeat(500)] {
        let (result, tokens) = (json!({ "content": [block(&text)] }), count_tokens(&text));
        assert!(!is_cut(&result, tokens), "{text:.30}");
        assert!(is_cut(&result, tokens - 20), "{text:.30}");
    }
}

#[test]
fn the_first_reply_has_the_beginning_the_size_and_an_outline() {
    let text = pretty(&json!({ "total": 500, "items": issues(500) }));
    let (reply, document) = cut_text(&text);
    assert_eq!(document.text(), text);
    let (end, tokens) = (reply.text(0).len(), count_tokens(&text));
    assert!(text.starts_with(reply.text(0)) && reply.text(0).ends_with("    },\n"));
    let meta = json!({ "id": "r", "bytes": text.len(), "tokens": tokens, "next": end });
    assert_eq!(reply.0["_meta"]["mullion/result"], meta);
    let expected = format!(
        r#"[Cut. The whole has {tokens} tokens, {} bytes. Call mullion_result with id "r" and `path`, `fields`, `find` or offset {end}.]
JSON:
$: {{total: number, items: list of 500}}
$.items[*]: {{number: number, name: string, state: "open"|"closed", user: object, labels: list of 1 ("bug")}}
$.items[*].user: {{login: string}}
"#,
        text.len()
    );
    assert_eq!(reply.text(1), expected);
}

#[test]
fn each_format_has_its_outline() {
    let outline = |text: &str| cut_text(text).0.text(1).split_once('\n').unwrap().1.to_owned();
    let lines = |line: &dyn Fn(usize) -> String| (0..900).map(line).collect::<String>();

    let json_lines = lines(&|n| {
        format!("{}\n", if n == 5 { json!({ "n": null, "x-y": {"z": true} }) } else { json!({ "n": n }) })
    });
    let expected = "JSON values, as one list:\n$: list of 900\n$[*]: {n: number|null, x-y: object (optional)}\n$[*][\"x-y\"]: {z: boolean}\n";
    assert_eq!(outline(&json_lines), expected);

    let table = format!("\u{feff}zip,size,note\r\n{}", lines(&|n| format!("0{n},{n},\"a,\nb\"\r\n")));
    let expected = "A table, as a list of objects:\n$: list of 900\n$[*]: {zip: string, size: number, note: \"a,\\nb\"}\n";
    assert_eq!(outline(&table), expected);

    let map: serde_json::Map<_, _> = (0..900).map(|n| (format!("key{n}"), json!({ "version": n }))).collect();
    let wrapped = format!("Contents of the page:\n{}\nThat is all.", json!({ "packages": map }));
    assert_eq!(
        outline(&wrapped),
        "JSON:\n$: {packages: map of 900 by keys such as \"key0\"}\n$.packages[*]: {version: number}\n"
    );

    assert_eq!(outline(&lines(&|n| format!("2026-01-01 10:00:00,{n} started\n"))), "Text of 900 lines.\n");
    assert_eq!(outline(&lines(&|n| format!("[INFO] step {n} of 900, started\n"))), "Text of 900 lines.\n");

    let body = "Some words here.\n".repeat(600);
    let markdown = format!("# Title\n```\n# a comment\n```\n{body}## Use\n{body}");
    let expected = "Text of 1205 lines.\nHeadings, each after its offset:\n0: # Title\n10228: ## Use\n";
    assert_eq!(outline(&markdown), expected);
}

#[test]
fn json_lines_of_which_one_is_broken_are_text() {
    let line = "{\"state\":\"open\",\"n\":1}\n";
    let (reply, _) = cut_text(&format!("{}{{\"state\":\n{}", line.repeat(900), line.repeat(5)));
    assert!(reply.text(1).contains("Text of 906 lines"), "{}", reply.text(1));
}

#[test]
fn a_twin_is_kept_once_and_other_structured_content_has_an_id_of_its_own() {
    let (value, prose) = (json!({ "items": issues(300) }), "A line of prose.\n".repeat(900));
    let kept = |text: &str, structured: Value| {
        let (reply, kept) =
            cut_to(&json!({ "content": [block(text)], "structuredContent": structured }), LIMIT);
        assert!(reply.0.get("structuredContent").is_none());
        (kept.iter().map(|it| (it.id().to_owned(), it.text().to_owned())).collect::<Vec<_>>(), reply)
    };
    assert_eq!(kept(&pretty(&value), value.clone()).0, [("r".into(), pretty(&value))]);
    assert_eq!(kept(&prose, json!({ "content": prose })).0, [("r".into(), prose.clone())]);

    let (both, reply) = kept(&prose, value.clone());
    assert_eq!(both, [("r".into(), prose.clone()), ("rs".into(), value.to_string())]);
    assert!(reply.text(1).contains("Its structuredContent has id \"rs\".\nJSON:\n$: {items: list of 300}"));

    let (structured, reply) = kept("Found 300.", value.clone());
    assert_eq!((structured, reply.text(2)), (vec![("r".into(), value.to_string())], "Found 300."));
}

#[test]
fn errors_images_links_and_unknown_members_keep_their_meaning() {
    let image = json!({ "type": "image", "mimeType": "image/png", "data": "iVBOR".repeat(50_000) });
    let link = json!({ "type": "resource_link", "uri": "file:///a", "name": "a" });
    assert!(!is_cut(&json!({ "content": [image, block("A picture.")] }), LIMIT));
    assert!(!is_cut(&json!({ "content": [image], "structuredContent": { "content": [image] } }), LIMIT));

    let content = json!([block(&"at frame\n".repeat(2000)), image, link]);
    let result =
        format!(r#"{{"content":{content},"isError":true,"x":18446744073709551616,"_meta":{{"a/b":1}}}}"#);
    let reply = cut(&serde_json::from_str(&result).unwrap(), LIMIT, "r").unwrap().reply;
    assert!(
        reply
            .to_string()
            .contains(r#""isError":true,"x":18446744073709551616,"_meta":{"a/b":1,"mullion/result""#)
    );
    assert_eq!(Reply::new(&reply).0["content"].as_array().unwrap()[2..], [link, image]);
}

#[test]
fn many_blocks_become_lines_and_no_link_is_lost() {
    let blocks: Vec<_> = (0..900).map(|n| block(&pretty(&json!({ "n": n })))).collect();
    let (reply, kept) = cut_to(&json!({ "content": blocks }), LIMIT);
    assert!(kept[0].text().starts_with("{\n  \"n\": 0\n}\n{\n  \"n\": 1\n}\n"));
    assert!(reply.text(1).contains("$: list of 900"));

    let links: Vec<_> =
        (0..900).map(|n| json!({ "type": "resource_link", "uri": format!("x:{n}"), "name": "x" })).collect();
    let (reply, kept) = cut_to(&json!({ "content": links }), LIMIT);
    let in_text = kept[0].text().lines().map(|line| serde_json::from_str(line).unwrap());
    let all: Vec<Value> =
        reply.0["content"].as_array().unwrap()[2..].iter().cloned().chain(in_text).collect();
    assert_eq!(all, links);
}

#[test]
fn a_status_that_follows_the_body_is_shown_too() {
    let (body, status) = (issues(300).to_string(), "X-Total-Count: 900");
    let (reply, kept) = cut_to(&json!({ "content": [block(&body), block(status)] }), LIMIT);
    assert_eq!((kept[0].text(), reply.text(2)), (&*format!("{body}\n"), status));
    assert!(reply.text(1).contains("$: list of 300"));
    let table = format!("id,name\n{}", "1,a name\n".repeat(900));
    let (reply, _) = cut_to(&json!({ "content": [block(&table), block(status)] }), LIMIT);
    assert!(reply.text(1).contains("`path`"), "{}", reply.text(1));
}

#[test]
fn an_embedded_resource_is_named() {
    let text = "A line of prose.\n".repeat(900);
    let resource = |uri| json!({ "type": "resource", "resource": { "uri": uri, "text": text } });
    let (reply, kept) = cut_to(&json!({ "content": [resource("x:a")] }), LIMIT);
    assert_eq!(kept[0].text(), text);
    assert!(reply.text(1).contains("It is the resource x:a\n"));
    let (_, kept) = cut_to(&json!({ "content": [resource("x:a"), resource("x:b")] }), LIMIT);
    assert_eq!(kept[0].text(), format!("[resource x:a]\n{text}[resource x:b]\n{text}"));
}

#[test]
fn half_a_surrogate_pair_does_not_hide_a_text() {
    let result = format!(r#"{{"content":[{{"type":"text","text":"{}\ud83d"}}]}}"#, "word ".repeat(5000));
    let kept = cut(&serde_json::from_str(&result).unwrap(), LIMIT, "r").unwrap().kept;
    assert_eq!(kept[0].text().matches("word ").count(), 5000);
}
