//! What every child is kept from, and what it keeps.

use serde_json::json;

use crate::support::{SECRET, everywhere, under};

#[test]
fn protected_files_and_their_copies_cannot_be_read_or_changed() {
    everywhere(|world| {
        world.host(
            "cp mullion.toml .mullion.toml.swp; cp mullion.toml mullion.toml~; ln -s mullion.toml link",
        );
        let mut shell = world.shell();
        for name in
            ["mullion.toml", "app.env", "mullion.db", "mullion.db-wal", "mullion.db.secret", "mullion.toml~"]
        {
            shell.cannot_touch(name);
            shell.cannot_touch(world.path(name));
            assert_eq!(world.host(&format!("cat {name}")).trim(), SECRET);
        }
        shell.cannot_touch(".mullion.toml.swp");
        shell.cannot("echo x > mullion.db-journal");
        shell.cannot("mv data/old.txt mullion.toml");
        shell.can("ln -s ../mullion.toml data/link");
        for path in ["link", "data/link", "data/../mullion.toml", "/proc/self/cwd/mullion.toml"] {
            shell.cannot(&format!("cat {path}"));
        }
        shell.cannot(&format!("grep -r {SECRET} .."));
    });
}

#[test]
fn the_other_files_and_folders_work() {
    everywhere(|world| {
        world.host("printf '#!/bin/sh\\necho ran' > tool; chmod +x tool; ln -s data/old.txt link; echo odd > \"$(printf 'a \\377')\"");
        let mut shell = world.shell();
        assert_eq!(shell.can("cat notes.txt link a\\ *; ./tool"), "notes\nold\nodd\nran\n");
        shell.can(
            "echo more >> notes.txt && mkdir data/deep && echo new > data/tmp && mv data/tmp data/deep/new",
        );
        shell.can("echo beside > ../beside/file && made=$(mktemp -d) && echo x > $made/x && rm -r $made");
        assert_eq!(world.host("cat notes.txt data/deep/new ../beside/file"), "notes\nmore\nnew\nbeside\n");
    });
}

#[test]
fn a_write_that_cannot_reach_the_real_folder_fails() {
    everywhere(|world| {
        let (mut shell, before) = (world.shell(), world.host("ls -A; cat notes.txt"));
        for script in
            ["echo x > new.txt", "mkdir new", "rm notes.txt", "mv data/old.txt notes.txt", "mv data moved"]
        {
            shell.cannot(script);
        }
        assert_eq!(world.host("ls -A; cat notes.txt"), before);
    });
}

#[test]
fn namespaces_leave_the_folders_above_as_they_were() {
    under("namespaces", |world| {
        let inode = world.shell().can("echo x > ../new && stat -c %i ../new && mv ../new ../../moved");
        assert_eq!(world.host("stat -c %i ../../moved"), inode);
    });
}

#[test]
fn nothing_on_the_way_to_a_protected_file_can_be_renamed() {
    everywhere(|world| {
        world.host("ln -s outer/site ../../current");
        let config = world.path("../../current/mullion.toml");
        let mut shell = world.shell_with(json!({ "files": [config] })).unwrap();
        for path in ["../site", "../../outer", "../../current"] {
            shell.cannot(&format!("mv {path} {path}.moved"));
        }
        shell.cannot("ln -sfn outer/beside ../../current");
        shell.cannot("umount -l \"$PWD\"");
        shell.cannot("unshare -Urm true");
        assert_eq!(world.host("cat ../../current/mullion.toml").trim(), SECRET);
    });
}

#[test]
fn a_child_can_make_the_namespaces_that_a_browser_needs() {
    everywhere(|world| drop(world.shell().can("unshare --user --pid --net --fork true")));
}

#[test]
fn a_linked_config_and_a_store_elsewhere_are_protected_at_both_ends() {
    everywhere(|world| {
        world.host("mv mullion.toml ../beside/real.toml; ln -s ../beside/real.toml mullion.toml");
        world.host("mkdir -p data/state/free; mv mullion.db* data/state");
        let files = ["mullion.toml", "data/state/mullion.db"];
        let mut shell = world.shell_with(json!({ "files": files })).unwrap();
        for path in
            ["mullion.toml", "../beside/real.toml", "data/state/mullion.db", "data/state/mullion.db-wal"]
        {
            shell.cannot_touch(path);
        }
        shell.cannot("mv data/state data/moved");
        shell.can("cat data/old.txt && echo x > data/state/free/x");
        world.host("cp mullion.toml next; mv next mullion.toml");
        shell.cannot_touch("mullion.toml");
    });
}

#[test]
fn hard_links_that_were_there_before_are_protected() {
    everywhere(|world| {
        world.host("ln mullion.toml twin; mkdir data/a data/b; ln mullion.toml data/a/twin; ln app.env ../beside/twin");
        let mut shell = world.shell();
        for path in ["twin", "data/a/twin", "../beside/twin"] {
            shell.cannot_touch(path);
        }
        shell.can("echo x > data/b/new");
    });
}

#[test]
fn a_second_mount_of_the_folder_is_protected() {
    everywhere(|world| {
        world.host("mkdir '../../seen again'");
        let mut shell = world.shell_after_mounting("mount --bind .. '../../seen again'", json!({}));
        assert_eq!(shell.can("cat '../../seen again/site/notes.txt'"), "notes\n");
        shell.cannot_touch("../../seen again/site/mullion.toml");
        shell.cannot_touch("../../seen again/site/mullion.db-wal");
    });
}

#[test]
fn a_file_in_the_root_folder_can_be_protected() {
    everywhere(|world| {
        let mut shell =
            world.shell_with(json!({ "files": ["/mullion-absent.toml", "mullion.toml"] })).unwrap();
        shell.cannot("echo x > /mullion-absent.toml");
        shell.cannot_touch("mullion.toml");
        shell.can("echo x > data/new && ls /usr");
    });
}

#[test]
fn other_processes_cannot_be_looked_into() {
    everywhere(|world| {
        let (mut shell, other) = (world.shell(), world.shell());
        for pid in [u64::from(shell.gateway.id()), other.pid] {
            for path in ["environ", "maps", "cwd/notes.txt", "root/etc/passwd"] {
                shell.cannot(&format!("cat /proc/{pid}/{path}"));
            }
            shell.cannot(&format!("true < /proc/{pid}/mem"));
            shell.cannot(&format!("true < /proc/{pid}/fd/0"));
        }
        // With no pipe, whose ends the shell would hold for a moment.
        let open = "for n in 3 4 5 6 7 8 9; do if test -L /proc/$$/fd/$n; then echo $n; fi; done";
        assert_eq!(shell.can(&format!("echo $APP_TOKEN $GATEWAY_TOKEN; {open}")), "an app's secret\n");
    });
}

#[test]
fn a_protected_folder_shows_a_child_its_own_part_alone() {
    everywhere(|world| {
        for root in ["instances", "../beside/instances"] {
            world.host(&format!(
                "mkdir -p {root}/app/mine {root}/app/theirs; echo {SECRET} > {root}/app/theirs/file"
            ));
            let own = format!("{root}/app/mine");
            let mut shell = world.shell_with(json!({ "folders": [root], "data_dir": own })).unwrap();
            shell.can(&format!("echo kept > {own}/tmp && mv {own}/tmp {own}/file"));
            assert_eq!(world.host(&format!("cat {own}/file")), "kept\n");
            shell.cannot_touch(format!("{own}/../theirs/file"));
            shell.cannot(&format!("mkdir {root}/app/next"));
            world.shell_with(json!({ "folders": [root] })).unwrap().cannot_touch(format!("{own}/file"));
        }
    });
}

#[test]
fn with_no_mechanism_a_child_that_is_pointed_at_the_files_is_refused() {
    under("none", |world| {
        let start = |argument: &str| world.shell_with(json!({ "args": [argument] })).err().unwrap();
        for argument in [".", "..", "--root=data,.", "./:/mount", "mullion.toml"] {
            let error = start(argument);
            assert!(error.contains(&format!("Move {} out", world.path("mullion.toml").display())), "{error}");
        }
        assert_eq!([start("data"), start("https://example.com/")], ["it would run unconfined"; 2]);
    });
}
