//! Changes that are made while a child runs.

use serde_json::json;

use crate::support::{SECRET, everywhere, under};

#[test]
fn an_editors_work_stays_hidden() {
    everywhere(|world| {
        let mut shell = world.shell();
        world.host("cp mullion.toml sed1x2y; cp mullion.toml .mullion.toml.swp; mv mullion.toml saved; mv sed1x2y mullion.toml");
        world.host("cp mullion.db mullion.db-shm; echo later > later.txt");
        if world.mechanism == "namespaces" {
            assert_eq!(shell.soon_can("cat later.txt"), "later\n");
        }
        for name in ["mullion.toml", ".mullion.toml.swp", "saved", "mullion.db-shm"] {
            shell.cannot_touch(name);
        }
    });
}

#[test]
fn a_write_reaches_a_file_that_the_operator_has_replaced() {
    under("namespaces", |world| {
        let mut shell = world.shell();
        world.host("echo second > next; mv next notes.txt; mv data gone; mkdir data");
        shell.can("echo third >> notes.txt && echo x > data/new");
        assert_eq!(world.host("cat notes.txt; ls data"), "second\nthird\nnew\n");
        world.host("rm notes.txt");
        shell.cannot("echo lost >> notes.txt");
    });
}

#[test]
fn a_file_that_becomes_protected_is_taken_from_a_running_child() {
    everywhere(|world| {
        world.host("echo draft > draft");
        let (mut reloaded, mut renamed) = (world.shell(), world.shell());
        reloaded.protect(&["mullion.toml", "notes.txt"]);
        if world.mechanism == "namespaces" {
            reloaded.cannot_touch("notes.txt");
        } else {
            assert!(reloaded.ending().contains("restarted"));
        }
        world.host(&format!("mv draft mullion.toml; echo {SECRET} > mullion.toml"));
        if world.mechanism == "namespaces" {
            renamed.cannot_touch("draft");
        } else {
            assert!(renamed.ending().contains("restarted"));
        }
    });
}

#[test]
fn a_child_that_holds_a_newly_protected_file_open_is_ended() {
    everywhere(|world| {
        let mut shell = world.shell();
        shell.can("exec 4< notes.txt");
        shell.protect(&["mullion.toml", "notes.txt"]);
        assert!(shell.ending().contains("restarted"));
    });
}

#[test]
fn a_child_is_ended_when_protected_files_move_to_another_folder() {
    everywhere(|world| {
        let mut shell = world.shell();
        shell.protect(&["mullion.toml", "data/old.txt"]);
        assert!(shell.ending().contains(world.path("data").to_str().unwrap()));

        let mut shell = world.shell_with(json!({ "files": [world.path("mullion.toml")] })).unwrap();
        world.host("cd ..; mv site previous; cp -r previous site");
        assert!(shell.ending().contains("restarted"));
    });
}

#[test]
fn a_daemon_does_not_outlive_the_view() {
    under("namespaces", |world| {
        let pid = world.shell().can("(setsid sleep 60 > /dev/null 2>&1 & echo $!)");
        world.host(&format!(
            "timeout 20 sh -c 'while grep -qs \"(sleep) [^Z]\" /proc/{}/stat; do sleep 0.05; done'",
            pid.trim()
        ));
    });
}

#[test]
fn a_file_that_is_no_longer_protected_is_shown_again() {
    under("namespaces", |world| {
        let mut shell = world.shell_with(json!({ "files": ["mullion.toml", "notes.txt"] })).unwrap();
        shell.cannot("cat notes.txt");
        shell.protect(&["mullion.toml"]);
        assert_eq!(shell.soon_can("cat notes.txt"), "notes\n");
    });
}
