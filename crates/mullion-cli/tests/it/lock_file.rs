//! Pins in a lock file, and approving them.

use serde_json::{Value, json};

use crate::support::*;

/// `read_file` is changed, `write_file` now claims to be read-only, and `stat` is new.
fn next_version() -> Vec<Value> {
    let mut changed = tool("read_file", true);
    changed["description"] = "Reads\u{e0041} a file.".into();
    changed["inputSchema"]["properties"]["size"] = json!({"type": "number", "maximum": 1.0e30});
    vec![changed, tool("write_file", true), tool("stat", true)]
}

fn shown_digest(project: &Project) -> String {
    project.run("app diff files --json").exits(1).json()["digest"].as_str().unwrap().to_owned()
}

#[test]
fn two_stores_with_one_lock_file_agree_on_roles() {
    let files = Mock::files();
    let (old_store, new_store) = (Project::new(&two_users(&files)), Project::new(&two_users(&files)));
    old_store.run("app pin files").exits(0);
    files.set_tools(next_version());
    assert_ne!(old_store.tools("reader"), new_store.tools("reader"));

    new_store.run("app pin files --lock").exits(0).says("mullion.lock");
    let lock = new_store.read("mullion.lock");
    assert!(lock.contains(r#""Reads\udb40\udc41 a file.""#), "{lock}");
    old_store.write("mullion.lock", format!("\u{feff}{}", lock.replace('\n', "\r\n")));
    assert_eq!(old_store.tools("reader"), ["files_read_file", "files_stat", "files_write_file"]);
    assert_eq!(old_store.tools("reader"), new_store.tools("reader"));
}

#[test]
fn an_upgrade_and_its_way_back_have_no_outage() {
    let (old, new) = (Mock::files(), Mock::new(next_version()));
    let project = Project::new(&two_users(&old));
    project.run("app pin files").exits(0);
    let server = project.serve("");
    let mut reader = server.client("reader", Era::Stateless);

    let branch = Project::new(&format!(
        "server.store = 'sqlite:{}'{}",
        project.path("mullion.db").display(),
        two_users(&new)
    ));
    branch.run("app diff files").exits(1).says("write_file: writer -> reader").says("stat: (new) -> reader");
    branch
        .run(&format!("app pin files --keep-old --digest {}", shown_digest(&branch)))
        .exits(0)
        .says("2 versions");
    project.write("mullion.lock", branch.read("mullion.lock"));
    server.process.logs("Reloaded");
    assert_eq!(reader.tools(), ["files_read_file"]);

    for (upstream, tools) in [(&new, 3), (&old, 1), (&new, 3)] {
        project.write("mullion.toml", two_users(upstream));
        eventually("that version was served", || reader.tools().len() == tools);
        project.run("app diff files").exits(0);
    }
    project.run("app pin files").exits(0).says("1 version of");
    server.process.logs("Reloaded");
    project.write("mullion.toml", two_users(&old));
    server.process.logs("cannot be served as edited");
    assert_eq!(reader.tools().len(), 3);
    assert!(project.serve("").client("reader", Era::Stateless).tools().is_empty());
}

#[test]
fn a_version_that_is_deployed_before_it_is_pinned_waits_while_the_old_one_serves() {
    for option in ["", "--lock"] {
        let (old, new) = (Mock::files(), Mock::new(next_version()));
        let config = |upstream| format!("server.admins = ['editor']{}", two_users(upstream));
        let project = Project::new(&config(&old));
        project.run(&format!("app pin files {option}")).exits(0);
        let server = project.serve("");
        let mut editor = server.client("editor", Era::Stateless);
        let call_both = |editor: &mut Client| {
            assert_eq!(editor.call("files_read_file", json!({"path": "a"}))["result"]["isError"], false);
            [&old, &new].map(|upstream| upstream.received("tools/call").len())
        };

        project.write("mullion.toml", config(&new));
        server.process.logs("cannot be served as edited");
        // A further edit must not take the version that waits for the one that works.
        project.write("mullion.toml", format!("users.later = {{}}\n{}", config(&new)));
        project.run("status").exits(1).says("runs as it did before").says("read_file");
        assert_eq!(call_both(&mut editor), [1, 0]);

        let digest = shown_digest(&project);
        let review = editor.call("mullion_admin", json!({"action": "diff", "app": "files"}));
        assert!(review.to_string().contains(&digest), "{review}");
        project.run(&format!("app pin files --digest {digest}")).exits(0);
        eventually("nothing needed attention", || project.run("status").status == Some(0));
        assert_eq!(call_both(&mut editor), [1, 1]);
    }
}

#[test]
fn a_pin_approves_only_the_digest_that_was_shown() {
    for option in ["", "--lock"] {
        let files = Mock::files();
        let project = Project::new(&two_users(&files));
        let digest = shown_digest(&project);
        files.set_tools(next_version());
        project.run(&format!("app pin files {option} --digest {digest}")).exits(1).says("review them again");
        project.run("app diff files").exits(1).says("not pinned");
        let approve = format!("app pin files {option} --digest {}", shown_digest(&project));
        project.run(&approve).exits(0).says("stat: writer -> reader");
        project.run("app diff files").exits(0);
    }
}

#[test]
fn an_admins_tool_approves_by_digest_and_cannot_touch_a_locked_app() {
    let files = Mock::files();
    let project = Project::new(&format!("server.admins = ['editor']{}", two_users(&files)));
    let server = project.serve("");
    let mut admin = server.client("editor", Era::Stateless);
    let mut run = |arguments: Value| admin.call("mullion_admin", arguments).to_string();
    assert!(
        run(json!({"action": "pin", "app": "files", "digest": "0".repeat(64)})).contains("review them again")
    );
    let digest = shown_digest(&project);
    assert!(run(json!({"action": "pin", "app": "files", "digest": digest})).contains(&digest));

    project.run("app pin files --lock").exits(0);
    server.process.logs("Reloaded");
    for action in ["pin", "unpin"] {
        assert!(run(json!({"action": action, "app": "files"})).contains("change its lock file"));
    }
}

#[test]
fn a_damaged_lock_file_is_refused_and_a_partial_one_is_warned_of() {
    let files = Mock::files();
    let project = Project::new(&two_users(&files));
    project.run("app pin files --lock").exits(0);
    let lock = project.read("mullion.lock");
    for (text, why) in [
        (lock.replace("false", "true"), "not those that their digest stands for"),
        (lock.replace(r#""format": 1"#, r#""format": 2"#), "format 2"),
        (format!("<<<<<<< HEAD\n{lock}"), "line 1"),
        (String::new(), "EOF"),
    ] {
        project.write("mullion.lock", text);
        project.run("check").exits(2).says("mullion.lock").says(why);
    }
    project.write("mullion.lock", lock.replace(r#""files""#, r#""gone""#));
    project.run("check --strict").exits(1).says("lacks `files`").says("has `gone`");
    project.run("app unpin gone").exits(0);
    project.run("app pin files").exits(0);
    assert_eq!(project.read("mullion.lock"), lock);
}

#[test]
fn check_with_no_start_tests_the_policy_on_the_lock_file_alone() {
    let files = Mock::files();
    let locked = Project::new(&two_users(&files));
    locked.run("app pin files --lock").exits(0);
    let config = |denied: &str| {
        format!(
            "server = {{ store = '${{DATABASE_URL}}', secret = '${{SECRET}}' }}
             users.me.key = '${{KEY}}'
             apps.files = {{ command = 'touch', args = ['out/ran', '${{TOKEN}}'], bind.'*' = ['me'] }}
             deny = [{{ who = 'me', app = 'files', tools = ['{denied}'], prompts = ['any'] }}]
             expect = [{{ as = 'me', tool = 'files_write_file', verdict = 'deny' }}]"
        )
    };
    let project = Project::new(&config("write_file"));
    project.write("out/kept", "");
    project.run("check --no-start").exits(0).says("is not tested").says("`DATABASE_URL` is not set");
    project.write("mullion.lock", locked.read("mullion.lock"));
    project.run("check --no-start --strict").exits(0);
    project.write("mullion.toml", config("write_fiel"));
    project.run("check --no-start").exits(1).says("did you mean `write_file`?").says("does not hold");
    assert!(!project.path("out/ran").exists() && !project.path("mullion.db").exists());
}

#[cfg(target_os = "linux")]
#[test]
fn a_child_can_neither_read_nor_change_nor_make_the_lock_file() {
    let script = "(echo ran; cat mullion.lock; echo x > mullion.lock) > out/seen 2> /dev/null";
    let project = Project::new(&format!("[apps.probe]\ncommand = 'sh'\nargs = ['-c', '{script}']"));
    project.write("out/seen", "");
    project.run("check");
    assert!(!project.path("mullion.lock").exists());
    let lock = r#"{"format": 1, "apps": {}}"#;
    project.write("mullion.lock", lock);
    project.run("check");
    assert_eq!((&*project.read("out/seen"), &*project.read("mullion.lock")), ("ran\n", lock));
}
