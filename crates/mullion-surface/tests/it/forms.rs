use mullion_surface::{
    Action, ActionId, Catalog, Dialect, Filter, Form, Namespace, NamespacePattern, Options, Split, View,
};
use serde_json::{Value, json};

use crate::support::*;

fn billing(options: Options) -> Catalog {
    let id = json!({"type": "string", "description": "Invoice id"});
    let definitions = [
        json!({"name": "billing.get", "description": "Fetch one invoice. Drafts too.", "annotations": {"readOnlyHint": true},
            "inputSchema": {"properties": {"account": {"type": "string"}, "id": id, "format": {"enum": ["pdf", "json"]}}, "required": ["account"]}}),
        json!({"name": "billing.refund", "description": "Refund an invoice", "annotations": {"destructiveHint": true, "idempotentHint": true},
            "inputSchema": {"properties": {"account": {"type": "string"}, "id": id, "amount": {"type": "number"}}, "required": ["account", "id", "amount"]}}),
        json!({"name": "billing.export", "description": "Export all invoices",
            "inputSchema": {"properties": {"account": {"type": "string"}, "format": {"enum": ["csv"], "description": "Only CSV"}}, "required": ["account"]}}),
        json!({"name": "support.tickets.search"}),
        json!({"name": "ping"}),
    ];
    let actions = definitions.iter().map(|one| parse(one).unwrap().namespaced().unwrap()).collect();
    let namespace = Namespace { description: Some("Invoices".to_owned()), ..Namespace::new("billing") };
    Catalog::new(Some("shop"), actions, vec![namespace], options)
}

fn hinted(name: &str, annotations: Value) -> Action {
    parse(json!({"name": name, "annotations": annotations})).unwrap()
}

#[test]
fn each_form_lists_its_own_tools() {
    let catalog = billing(Options::default());
    let flat = [
        "shop_billing_get",
        "shop_billing_refund",
        "shop_billing_export",
        "shop_support_tickets_search",
        "shop_ping",
    ];
    assert_eq!(tool_names(&catalog, Form::Flat), flat);
    assert_eq!(
        tool_names(&catalog, Form::Authored),
        ["shop_billing", "shop_support_tickets_search", "shop_ping"]
    );
    assert_eq!(tool_names(&catalog, Form::Grouped), ["shop_billing", "shop_support_tickets", "shop"]);
    assert_eq!(tool_names(&catalog, Form::Brief), tool_names(&catalog, Form::Grouped));
    assert!(tool_names(&catalog, Form::Search).is_empty());
}

#[test]
fn a_group_says_which_action_takes_which_field() {
    let expected = json!({
        "name": "shop_billing",
        "description": "Invoices\n\nActions:\nget readonly: Fetch one invoice. Drafts too.\n\
            refund destructive idempotent: Refund an invoice\nexport: Export all invoices",
        "inputSchema": {
            "type": "object",
            "properties": {
                "action": {"type": "string", "enum": ["get", "refund", "export"]},
                "account": {"type": "string", "description": "(always required)"},
                "id": {"type": "string", "description": "Invoice id. Required for: refund. For: get"},
                "format": {
                    "anyOf": [
                        {"enum": ["pdf", "json"], "description": "For get"},
                        {"enum": ["csv"], "description": "For export: Only CSV"},
                    ],
                    "description": "For: get, export",
                },
                "amount": {"type": "number", "description": "Required for: refund"},
            },
            "required": ["action", "account"],
        },
        "annotations": {"destructiveHint": true},
    });
    assert_eq!(list_all(&billing(Options::default()), Form::Authored)[0], expected);
}

#[test]
fn a_reader_keeps_the_groups_name_and_sees_a_read_only_tool() {
    let [tool] = list(&billing(Options::default()), &set(&[0]), &View::default()).try_into().unwrap();
    assert_eq!(
        (&tool["name"], &tool["annotations"]),
        (&json!("shop_billing"), &json!({"readOnlyHint": true}))
    );
    assert!(["refund", "amount", "export", "csv"].iter().all(|word| !tool.to_string().contains(word)));
}

#[test]
fn toon_and_brief_tables() {
    let catalog = billing(Options::default());
    let toon = &list(&catalog, &catalog.all(), &View::default().with_toon(true))[0];
    assert_eq!(
        toon["description"],
        "Invoices\n\nactions[3]{action,params,hints,description}:\n  \
        get,account id? format?,readonly,Fetch one invoice. Drafts too.\n  \
        refund,account id amount,destructive idempotent,Refund an invoice\n  \
        export,account format?,\"\",Export all invoices\n\n? = optional"
    );
    assert_eq!(toon["inputSchema"]["properties"]["id"]["description"], "Invoice id");
    assert_eq!(
        list_all(&catalog, Form::Brief)[0]["description"],
        "Invoices\n\nCall with action plus its parameters. Details: mullion_describe shop_billing_<action>\n\
        get(account…) readonly: Fetch one invoice\n\
        refund(account id amount) destructive idempotent: Refund an invoice\n\
        export(account…): Export all invoices\n… = more optional parameters"
    );
    assert_eq!(
        catalog.hit(ActionId::new(0)),
        r#"shop_billing_get(account: string, id?: string, format?: "pdf"|"json") readonly: Fetch one invoice"#
    );
}

#[test]
fn a_summary_is_one_line_and_one_sentence() {
    for (description, summary) in [
        ("\n  Finds files, e.g. logs. More.", "Finds files, e.g. logs"),
        ("Wrapped over\n  two lines.\nArgs: none", "Wrapped over two lines"),
        ("🎯 Purpose:\nDeploys the site. More.", "Deploys the site"),
        ("# Search\n\n**When to use**\n- Finds a page.", "Finds a page"),
        (
            "Export\n======\n<usecase>\nWrites a report with these columns:\n- Id",
            "Writes a report with these columns",
        ),
        ("## Ping", "Ping"),
        ("検索します。次の文。", "検索します。"),
    ] {
        let catalog = app(vec![named("a").with_description(description)]);
        assert_eq!(catalog.hit(ActionId::new(0)), format!("app_a(): {summary}"));
    }
    let catalog = app(vec![action("a", json!({"required": ["x\ny"]})).with_compact_description("one\ntwo")]);
    assert_eq!(catalog.hit(ActionId::new(0)), r#"app_a("x\ny": any): one two"#);
}

#[test]
fn a_hit_shows_what_a_first_call_needs() {
    let edit = json!({ "type": "object", "properties": { "old": { "type": "string" }, "at": { "type": "object", "properties": { "line": {} } } }, "required": ["old"] });
    let properties = json!({
        "edits": { "type": "array", "items": { "$ref": "#/$defs/edit" } },
        "states": { "type": ["array", "null"], "items": { "enum": ["open", "shut"] } },
        "month": { "enum": (1..=13).collect::<Vec<_>>() },
    });
    let schema = json!({ "properties": properties, "required": ["edits"], "$defs": { "edit": edit } });
    let catalog = app(vec![action("a", schema).with_description("Edits")]);
    assert_eq!(
        catalog.hit(ActionId::new(0)),
        r#"app_a(edits: {old: string, at?: object}[], states?: ("open"|"shut")[], month?: 1|2|3|4|5|6|7|8|9|10|11|12|…): Edits"#
    );
    assert_eq!(catalog.short_hit(ActionId::new(0)), "app_a(edits: {old: string, at?: object}[], …): Edits");
}

#[test]
fn an_action_is_deprecated_only_if_it_says_so_of_itself() {
    for (description, is_deprecated) in [
        ("Reads a file. DEPRECATED: Use b instead.", true),
        ("[Deprecated] Reads a file", true),
        ("Reads a file.\n\n**Deprecated** since 2.0", true),
        ("Reads a file. This tool is deprecated and will go.", true),
        ("Lists deprecated APIs.", false),
        ("Deprecated APIs are listed.", false),
        ("Reads a file. `mode` is deprecated.", false),
        ("Reads a file.\nmode (deprecated): how", false),
    ] {
        let hit = app(vec![named("a").with_description(description)]).hit(ActionId::new(0));
        assert_eq!(hit.starts_with("app_a() deprecated: "), is_deprecated, "{description}");
    }
}

#[test]
fn replacement_compact_text_and_note() {
    let one = named("a").with_description("Full").with_compact_description("Short").with_note("In: open");
    let catalog = app(vec![one]);
    let text = |view: View| list(&catalog, &catalog.all(), &view)[0]["description"].clone();
    assert_eq!(text(View::new(Form::Flat)), "Full. In: open");
    assert_eq!(text(View::new(Form::Flat).with_compact(set(&[0]))), "Short. In: open");
    assert_eq!(text(View::new(Form::Grouped).with_compact(set(&[0]))), "Actions:\na: Short. In: open");
    assert!(catalog.describe(ActionId::new(0)).get().contains("Full. In: open"));
}

#[test]
fn a_group_claims_only_the_safety_that_all_declare() {
    let safe = json!({"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true, "openWorldHint": false});
    let unsafe_ = json!({"readOnlyHint": false, "destructiveHint": true, "idempotentHint": false, "openWorldHint": true});
    for (other, expected) in
        [(safe.clone(), safe.clone()), (json!({}), Value::Null), (unsafe_.clone(), unsafe_)]
    {
        assert_eq!(group(vec![hinted("a", safe.clone()), hinted("b", other)])["annotations"], expected);
    }
}

#[test]
fn a_group_has_an_output_schema_only_if_all_share_it() {
    let returning = |name, kind| parse(json!({"name": name, "outputSchema": {"type": kind}})).unwrap();
    let same = group(vec![returning("a", "object"), returning("b", "object")]);
    assert_eq!((&same["outputSchema"], same.get("_meta")), (&json!({"type": "object"}), None));
    let mixed = group(vec![returning("a", "object"), named("b")]);
    assert_eq!(mixed.get("outputSchema"), None);
    assert_eq!(mixed["_meta"], json!({"mullion/actions": {"a": {"outputSchema": {"type": "object"}}}}));
    let arrays = app(vec![returning("a", "array")]);
    let view = View::new(Form::Grouped).with_dialect(Dialect::Handshake);
    assert_eq!(list(&arrays, &arrays.all(), &view)[0].get("outputSchema"), None);
}

#[test]
fn what_clients_look_up_by_tool_keeps_an_action_alone() {
    for mut definition in [
        json!({"execution": {"taskSupport": "required"}}),
        json!({"_meta": {"ui": {"resourceUri": "ui://a"}}}),
        json!({"inputSchema": {"properties": {"r": {"type": "string", "x-mcp-header": "Region"}}}}),
    ] {
        definition["name"] = "a".into();
        let catalog = app(vec![parse(definition).unwrap(), named("b")]);
        for form in [Form::Grouped, Form::Brief] {
            assert_eq!(tool_names(&catalog, form), ["app_a", "app"]);
            assert_eq!(catalog.invocation(ActionId::new(0), form, |_| true).tool, "app_a");
        }
    }
}

#[test]
fn a_safety_split_never_routes_a_write_through_the_read_tool() {
    let mut options = Options::default();
    options.split = Split::Safety;
    let catalog = billing(options);
    assert_eq!(tool_names(&catalog, Form::Authored)[..2], ["shop_billing_read", "shop_billing_write"]);
    let error =
        catalog.route("shop_billing_read", Some(&raw(r#"{"action":"refund"}"#)), |_| true).unwrap_err();
    assert_eq!(error.to_string(), "Unknown `action`: it must be one of get.");
}

#[test]
fn patterns_gather_actions_without_renaming_them() {
    let catalog = app_with(["jira_get", "jira_put", "wiki", "other"].map(named).into(), |options| {
        let patterns = vec!["jira_*".to_owned(), "wiki".to_owned()];
        options.namespaces = vec![NamespacePattern::new("work", patterns)];
    });
    assert_eq!(tool_names(&catalog, Form::Authored), ["app_work", "app_other"]);
    assert_eq!(tool_names(&catalog, Form::Flat), ["app_jira_get", "app_jira_put", "app_wiki", "app_other"]);
}

#[test]
fn each_description_of_a_field_says_which_actions_it_is_for() {
    let with = |name, text: &str| action(name, json!({"properties": {"id": {"description": text}}}));
    let tool =
        group(vec![with("a", "User id"), with("b", "Team id"), with("c", "User id"), with("d", "Key")]);
    assert_eq!(
        tool["inputSchema"]["properties"]["id"]["description"],
        "For b: Team id\nFor d: Key\nOthers: User id\nFor: a, b, c, d"
    );
    let typed = |name, kind| action(name, json!({"properties": {"id": {"type": kind, "description": "Id"}}}));
    assert_eq!(
        group(vec![typed("a", "string"), typed("b", "integer")])["inputSchema"]["properties"]["id"],
        json!({"description": "Id. For: a, b", "anyOf": [
            {"description": "For a", "type": "string"}, {"description": "For b", "type": "integer"}]})
    );
}

#[test]
fn a_table_names_the_real_discriminator_explains_its_marks_and_shows_no_escapes() {
    let catalog = app(vec![
        action("a", json!({"properties": {"action": {}}})).with_description("Two\n\"lines\""),
        hinted("b", json!({"openWorldHint": false, "destructiveHint": false})).with_description("One"),
    ]);
    assert_eq!(
        list(&catalog, &catalog.all(), &View::new(Form::Grouped).with_toon(true))[0]["description"],
        "actions[2]{operation,params,hints,description}:\n  a,action?,\"\",see below\n  b,\"\",additive closed-world,One\n\n\
        ? = optional; additive = destroys nothing; closed-world = no outside access\n\na: Two\n\"lines\""
    );
}

#[test]
fn filters_and_spellings() {
    let filter: Filter =
        serde_json::from_value(json!({"tags": ["a"], "any_tag": ["b", "c"], "exclude": ["d"]})).unwrap();
    assert!(filter.admits(&["a", "c"]));
    assert!(!filter.admits(&["a"]) && !filter.admits(&["b"]) && !filter.admits(&["a", "b", "d"]));
    assert_eq!("Grouped".parse(), Ok(Form::Grouped));
    assert_eq!(json!(Split::Safety), "safety");
    let error = serde_json::from_value::<Split>(json!("both")).unwrap_err();
    assert_eq!(error.to_string(), "unknown value `both`, expected one of: none, safety");
    let mut shrunk = set(&[1, 500]);
    shrunk.remove(ActionId::new(500));
    assert!(std::collections::HashSet::from([shrunk]).contains(&set(&[1])));
}
