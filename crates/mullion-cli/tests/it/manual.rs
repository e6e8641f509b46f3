//! The samples of the manual's page on commands, run in order.

use crate::support::*;

#[test]
fn the_samples_that_end_by_themselves_work() {
    let files =
        Mock::new(vec![tool("read_text_file", true), tool("write_file", false), tool("move_file", false)]);
    let project = Project::new(&format!(
        "users.support-bot = {{}}
         groups = {{ staff = ['support-bot'], support = [], contractors = [] }}
         apps.files = {{ url = '{0}', bind.reader = ['staff'] }}
         apps.notes = {{ url = '{0}', bind.reader = ['staff'] }}",
        files.url
    ));
    let lines =
        include_str!("../../../../docs/commands.md").lines().filter_map(|line| line.strip_prefix("mullion "));
    for line in
        lines.filter(|line| !["demo", "serve", "stdio"].iter().any(|command| line.starts_with(command)))
    {
        // The action that is explained is a writer's, and so withheld.
        let (ran, status) = (project.run(line), i32::from(line.starts_with("explain")));
        assert_eq!(ran.status, Some(status), "mullion {line}\n{}{}", ran.stdout, ran.stderr);
    }
    assert_eq!(files.received("tools/call").len(), 1);
}
