//! A child that is narrowed further.

use std::net::TcpListener;

use serde_json::json;

use crate::support::{everywhere, under};

#[test]
fn only_the_named_paths_can_be_read_or_written() {
    everywhere(|world| {
        world.host("ln -s ../notes.txt data/link");
        let mut shell = world.shell_with(json!({ "sandbox": [["data"], ["out"], true] })).unwrap();
        shell.can(
            "cp data/old.txt out/tmp && mv out/tmp out/copy && echo x > $(mktemp) && echo x > /dev/null",
        );
        assert_eq!(world.host("cat out/copy"), "old\n");
        for script in ["cat notes.txt", "cat data/link", "ls ..", "echo x >> data/old.txt", "rm data/old.txt"]
        {
            shell.cannot(script);
        }
        shell.cannot("ln data/old.txt out/link");
        shell.cannot("echo x > ../beside/new");
    });
}

#[test]
fn the_way_down_from_a_folder_that_it_is_pointed_at_can_be_listed() {
    everywhere(|world| {
        world.host("mkdir data/out private; touch private/name");
        for given in [".", "/"] {
            let setup = json!({ "args": [given], "sandbox": [[], ["data/out"], true] });
            let mut shell = world.shell_with(setup).unwrap();
            let listed = shell.can("echo x > data/out/new && ls . data");
            shell.cannot("cat data/old.txt");
            if world.mechanism == "namespaces" {
                assert_eq!(listed, ".:\napp.env\ndata\nmullion.db\nmullion.toml\n\ndata:\nout\n");
                shell.cannot("ls private");
            }
        }
    });
}

#[test]
fn a_sandbox_does_not_open_the_protected_files() {
    everywhere(|world| {
        let mut shell = world.shell_with(json!({ "sandbox": [["app.env"], [".."], true] })).unwrap();
        shell.can("echo x >> notes.txt");
        shell.cannot_touch("mullion.toml");
        shell.cannot_touch("app.env");
    });
}

#[test]
fn a_child_cannot_widen_its_sandbox_for_the_next_start() {
    everywhere(|world| {
        let setup = json!({ "sandbox": [[world.path("data/old.txt")], ["data"], true] });
        world.shell_with(setup.clone()).unwrap().can("ln -sf ../notes.txt data/old.txt");
        assert!(world.shell_with(setup).err().unwrap().contains("leads through a link"));
    });
}

#[test]
fn the_network_can_be_withheld() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    everywhere(|world| {
        let connect = format!("{} {}", world.harness().display(), server.local_addr().unwrap());
        let shell =
            |network| world.shell_with(json!({ "sandbox": [[world.harness()], [], network] })).unwrap();
        shell(true).can(&connect);
        shell(false).can(&format!("{connect} 2>&1 | grep PermissionDenied"));
    });
}

#[test]
fn a_sandbox_that_cannot_be_enforced_starts_nothing() {
    under("none", |world| {
        let error = world.shell_with(json!({ "sandbox": [[], [], false] })).err().unwrap();
        assert!(error.starts_with("its `sandbox` cannot be enforced"), "{error}");
    });
    everywhere(|world| {
        let error = world.shell_with(json!({ "sandbox": [["missing"], [], false] })).err().unwrap();
        assert!(error.starts_with("its `sandbox` names missing: No such file"), "{error}");
    });
}
