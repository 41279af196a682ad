//! Finding cycles of waiting tasks, in linear time and without recursion.

use super::{Cycle, Dump, Wait};

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    Unseen,
    /// At this depth of the path being followed.
    OnPath(usize),
    Done,
}

pub(super) fn find(dump: &Dump) -> Vec<Cycle> {
    let mut visits = vec![Visit::Unseen; dump.tasks.len()];
    let mut cycles = Vec::new();
    // Each step is a task, and how many of its waits have been followed.
    let mut path: Vec<(usize, usize)> = Vec::new();
    for start in 0..dump.tasks.len() {
        if visits[start] == Visit::Unseen {
            visits[start] = Visit::OnPath(0);
            path.push((start, 0));
        }
        while let Some((task, followed)) = path.last_mut() {
            let Some(wait) = dump.tasks[*task].waits.get(*followed) else {
                visits[*task] = Visit::Done;
                path.pop();
                continue;
            };
            *followed += 1;
            let Some(next) = wait.blocker().and_then(|id| dump.index_of(id)) else {
                continue;
            };
            match visits[next] {
                Visit::Unseen => {
                    visits[next] = Visit::OnPath(path.len());
                    path.push((next, 0));
                }
                Visit::OnPath(depth) => {
                    let members: Vec<usize> = path.drain(depth..).map(|(task, _)| task).collect();
                    members.iter().for_each(|&task| visits[task] = Visit::Done);
                    cycles.push(cycle(dump, members));
                }
                Visit::Done => {}
            }
        }
    }
    cycles
}

fn cycle(dump: &Dump, mut members: Vec<usize>) -> Cycle {
    let lowest = (0..members.len())
        .min_by_key(|&position| members[position])
        .unwrap_or(0);
    members.rotate_left(lowest);
    Cycle {
        is_closed: members
            .iter()
            .all(|&task| match dump.tasks[task].waits[..] {
                [Wait::Granted { is_exclusive, .. }] => is_exclusive,
                [_] => true,
                _ => false,
            }),
        tasks: members
            .into_iter()
            .map(|task| dump.tasks[task].id)
            .collect(),
    }
}
