//! Descendants that have left their process group. Only Linux shows them; elsewhere none is found.

use std::collections::BTreeSet;
use std::fs;

/// The most descendants that are followed. Their numbers still fit in one atomic write to a pipe.
const MAX_DESCENDANTS: usize = 400;

/// A process, told from a later one with the same number by when it started.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ProcessId {
    pid: i32,
    started: u64,
}

/// The descendants that have been seen. They stay known when their parent ends.
pub(super) struct Descendants {
    group: i32,
    known: BTreeSet<ProcessId>,
}

impl Descendants {
    /// Those of a child that leads its own group.
    pub fn of(child: i32) -> Self {
        Self { group: child, known: inspect(child).map(|(process, _)| process).into_iter().collect() }
    }

    /// Looks for new descendants, and gives all that now live outside the group.
    pub fn find_detached(&mut self) -> Vec<i32> {
        let still_running = |known: &ProcessId| inspect(known.pid).filter(|(found, _)| found == known);
        let mut unvisited: Vec<_> =
            std::mem::take(&mut self.known).iter().filter_map(still_running).collect();
        let mut detached = Vec::new();
        while self.known.len() < MAX_DESCENDANTS
            && let Some((process, group)) = unvisited.pop()
        {
            if self.known.insert(process) {
                detached.extend((group != self.group).then_some(process.pid));
                unvisited.extend(children(process.pid).into_iter().filter_map(inspect));
            }
        }
        detached.sort_unstable();
        detached
    }
}

/// A process and its group.
fn inspect(pid: i32) -> Option<(ProcessId, i32)> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The program's name comes first, in brackets, and can hold anything.
    let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
    let field = |index| after_name.split_ascii_whitespace().nth(index);
    Some((ProcessId { pid, started: field(19)?.parse().ok()? }, field(2)?.parse().ok()?))
}

fn children(pid: i32) -> Vec<i32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_ascii_whitespace().filter_map(|child| child.parse().ok()).collect()
}
