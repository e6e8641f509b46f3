//! The commands that only report.

use serde_json::json;

use crate::support::*;

#[test]
fn call_prints_the_result_and_exits_by_it() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    let call = |rest: &str| project.run(&format!("call --as reader {rest}"));
    assert_eq!(call(r#"files_read_file '{"path": "a"}'"#).exits(0).stdout, "read_file a\n");
    assert_eq!(call(r#"files_read_file '{"path": "fail"}' --json"#).exits(1).json()["isError"], true);
    call(r#"--form grouped files '{"action": "read_file", "path": "b"}'"#).exits(0).says("read_file b");
    call("files_read_file").exits(1).says("path");
    call("files_read_file '{path: 1}'").exits(2).says("not JSON");
    call("files_read_file '[]'").exits(2);
    assert_eq!(call("files_write_file").exits(1).stderr, "error: Unknown tool: files_write_file\n");
    Ran::of(&mut project.command("call --as reader files_read_file -"), r#"{"path": "c"}"#)
        .exits(0)
        .says("read_file c");
}

#[test]
fn explain_names_the_deciding_line() {
    let files = Mock::files();
    let project =
        Project::new(&format!("{}\n[[deny]]\nwho = 'group:editors'\ntools = ['write_*']", two_users(&files)));
    project.run("explain --as editor files_read_file").exits(0).says("editor > group:editors > group:staff");
    let withheld = project.run("explain --as editor files_write_file").exits(1).says("mullion.toml:13");
    assert!(withheld.stdout.lines().count() <= 5);
    assert_eq!(project.run("explain --as reader files_write_file --json").exits(1).json()["offered"], false);
}

#[test]
fn check_reports_what_fails_and_what_has_no_effect() {
    let files = Mock::new(vec![tool("read_file", true), tool(&"long".repeat(12), false)]);
    let config = two_users(&files);
    let sound = Project::new(&config);
    sound.run("check").exits(0).says("VS Code").says("max_name_length = 46");
    sound.run("check --strict").exits(1);
    Project::new(&format!("{config}max_name_length = 46")).run("check --strict").exits(0).says("All is well");

    let deny = "[[deny]]\nwho = 'reader'\napp = 'files'\ntools = ['files_read_file', 'read_*']";
    let report = Project::new(&format!("{config}roles = {{ writer = ['raed_file'] }}\n{deny}"))
        .run("check --json")
        .exits(1)
        .json();
    let errors = report["errors"].as_array().unwrap();
    assert_eq!(errors.len(), 2, "{report}");
    assert!(errors[0].as_str().unwrap().contains("did you mean `read_file`?"));
    assert!(errors[1].as_str().unwrap().contains("matches nothing"));

    let unpaired = Project::new(&format!("{config}tools = [{{ name = 'gone', role = 'reader' }}]"));
    unpaired
        .run("check")
        .exits(1)
        .says("\"gone\" is declared but not implemented")
        .says("implemented but not declared");
}

#[test]
fn check_reports_instructions_that_are_too_long_and_lists_with_too_many_tools() {
    let files = Mock::new((0..129).map(|index| tool(&format!("read_{index}"), true)).collect());
    files.set_instructions("word ".repeat(500));
    let project = Project::new(&two_users(&files));
    project.run("check").exits(0).says("cuts a server's instructions at 2048").says("at most 128 tools");
}

#[test]
fn the_authorizers_deny_outlasts_options_on_naming_or_is_reported() {
    let files = Mock::files();
    let authorizer = "[authorizer]\ndeny = ['files_write_file', 'files_wirte_*']";
    let project = Project::new(&format!("{}strip_prefix = 'write_'\n{authorizer}", two_users(&files)));
    assert_eq!(project.tools("editor"), ["files_read_file"]);
    project.run("check").exits(1).says("`files_wirte_*` under `deny`").says("1 error");
}

#[cfg(unix)]
#[test]
fn check_shows_why_a_process_ended_and_what_it_could_reach() {
    let app = |folder| {
        format!("[apps.files]\ncommand = 'sh'\nargs = ['-c', 'echo no database >&2', '--root={folder}']")
    };
    Project::new(&app(".")).run("check").exits(1).says("| no database").says("which holds mullion.toml");
    let project = Project::new(&app("shared"));
    project.write("shared/notes", "");
    assert_eq!(project.run("check --json").exits(1).json()["warnings"], json!([]));
}

#[test]
fn tokens_counts_each_form_and_advises() {
    let files = Mock::new((0..60).map(|number| tool(&format!("task_{number}"), number < 10)).collect());
    let project = Project::new(&two_users(&files));
    let all = project.run("tokens --json").exits(0).json();
    let total = |form: &str| all["total"][form].as_u64().unwrap();
    assert!(
        total("flat") > total("grouped")
            && total("grouped") > total("brief")
            && total("brief") > total("search")
    );
    assert_eq!((&all["apps"][0]["actions"], &all["now"]), (&json!(60), &all["total"]["flat"]));
    assert_eq!(project.run("tokens --as reader --json").json()["apps"][0]["actions"], 10);
    project.run("tokens").exits(0).says("█").says("form = \"search\" saves");
    assert!(project.run("tokens --budget 1000 --json").json()["now"].as_u64().unwrap() <= 1000);
}

#[test]
fn tokens_and_tools_give_one_figure_and_name_the_budget() {
    let files = Mock::new((0..60).map(|number| tool(&format!("task_{number}"), false)).collect());
    let project = Project::new(&two_users(&files));
    let counts = |budget| {
        let counts = project.run(&format!("tokens --as editor --json {budget}")).exits(0).json();
        let now = counts["now"].as_u64().unwrap();
        let tools = project.run(&format!("tools --as editor {budget}")).exits(0).stdout.replace(',', "");
        assert!(tools.contains(&format!(" {now} tokens")), "{now}: {tools}");
        (counts["total"]["flat"].as_u64().unwrap(), now, tools)
    };
    let ((flat, now, _), (flat_in_budget, now_in_budget, tools)) = (counts(""), counts("--budget 900"));
    assert!(flat == now && flat == flat_in_budget && now_in_budget <= 900);
    assert!(tools.contains("under a budget of 900"), "{tools}");
}

#[test]
fn tokens_shows_what_the_results_of_real_calls_cost() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    assert_eq!(project.run("tokens --json").json()["results"], json!([]));
    project
        .run(&format!(r#"call --as reader files_read_file '{{"path": "{}"}}'"#, "a".repeat(4000)))
        .exits(0);
    let report = project.run("tokens --as reader --json").json();
    let dearest = &report["results"][0];
    assert_eq!((&dearest["tool"], &dearest["calls"]), (&json!("files_read_file"), &json!(1)));
    assert!((1000..1100).contains(&dearest["tokens"].as_u64().unwrap()), "{dearest}");
    assert_eq!(project.run("tokens --as editor --json").json()["results"], json!([]));
    project.run("tokens").exits(0).says("The dearest results").says("files_read_file");
}

#[test]
fn tokens_counts_the_instructions_of_each_form() {
    let files = Mock::files();
    files.set_instructions("word ".repeat(1000));
    let project = Project::new(&two_users(&files));
    let report = project.run("tokens --json").exits(0).json();
    let (instructions, total) = (&report["instructions"], &report["total"]);
    assert!(
        instructions["flat"].as_u64() > Some(1000) && total["flat"].as_u64() > instructions["flat"].as_u64()
    );
    assert!(instructions["search"] == 0 && total["search"].as_u64() <= Some(600), "{report}");
    assert_eq!(report["now"], total["flat"]);
    project.run("tokens").says("(instructions)");
}

#[test]
fn a_budget_that_nothing_fits_is_a_bad_config() {
    let project = Project::new("[users.me]\n[surface]\nbudget = 50");
    for command in ["check", "tools", "stdio", "serve --listen 0"] {
        project.run(command).exits(2).says("too small").says("mullion.toml:3");
    }
}

#[test]
fn the_schema_and_completions_need_no_config() {
    let project = Project::empty();
    let schema = project.run("schema").exits(0).json();
    assert_eq!(schema["$defs"]["SurfaceConfig"]["properties"]["form"]["enum"][1], "flat", "{schema}");
    project.run("completions bash").exits(0).says("explain");
    project.run("check").exits(2).says("mullion init");
}

#[test]
fn a_search_model_that_does_not_load_is_reported_and_search_goes_on() {
    let files = Mock::files();
    let project = Project::new(&format!("{}form = 'search'\n[search]\nmodel = './model'", two_users(&files)));
    project.write("model/config.json", "not a model");
    project.run("check").exits(0).says("by words alone");
    project.run(r#"call --as reader mullion_search '{"query": "read"}'"#).exits(0).says("files_read_file");
}

#[test]
fn tools_as_json_is_what_a_client_gets() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    let sent = project.serve("").client("editor", Era::Stateless).request("tools/list", json!({}));
    assert_eq!(sent["result"]["cacheScope"], "private");
    assert_eq!(project.run("tools --as editor --json").exits(0).json(), sent["result"]);
}
