// ANCHOR: all
use std::collections::VecDeque;

use fred_executor::Scope;
use fred_executor::policy::{self, Policy, Ready, Reason};
use fred_executor::testing::Comparer;

struct Item {
    weight: u32,
    value: u32,
}

/// Sixteen things to choose from, with the most value for its weight first.
fn items() -> Vec<Item> {
    let weights = [4, 7, 5, 9, 3, 8, 6, 11, 2, 10, 7, 12, 5, 9, 13, 6];
    let values = [
        20, 33, 22, 38, 12, 31, 22, 39, 7, 33, 22, 36, 14, 24, 32, 13,
    ];
    let pairs = weights.into_iter().zip(values);
    pairs
        .map(|(weight, value)| Item { weight, value })
        .collect()
}

/// The most value that fits in `room`, choosing from `items`.
async fn pack<'s>(scope: &'s Scope<'s, '_>, items: &'s [Item], room: u32) -> u32 {
    let [item, rest @ ..] = items else {
        return 0;
    };
    if item.weight > room {
        return scope.spawn(pack(scope, rest, room)).await.unwrap();
    }
    let take = scope.spawn(pack(scope, rest, room - item.weight));
    let leave = scope.spawn(pack(scope, rest, room));
    let with_it = item.value + take.await.unwrap();
    let without_it = leave.await.unwrap();
    with_it.max(without_it)
}

/// Finishes what has been started before it starts anything new.
#[derive(Default)]
struct StartedFirst {
    started: VecDeque<Ready>,
    new: VecDeque<Ready>,
}

impl Policy for StartedFirst {
    fn push(&mut self, task: Ready) {
        match task.reason() {
            Reason::Spawned => self.new.push_back(task),
            _ => self.started.push_back(task),
        }
    }

    // ANCHOR: change
    fn pop(&mut self) -> Option<Ready> {
        self.started.pop_front().or_else(|| self.new.pop_back())
    }
    // ANCHOR_END: change
}

fn main() {
    let items = items();
    let comparison = Comparer::without_policies()
        .policy("Fifo", || policy::Fifo)
        .policy("Lifo", || policy::Lifo)
        .policy("StartedFirst", StartedFirst::default)
        .run_scoped(async |scope| pack(scope, &items, 50).await);
    for row in comparison.rows() {
        println!("{:<13}{:>5} alive at once", row.policy, row.peak_live);
    }
}
// ANCHOR_END: all
