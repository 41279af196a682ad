//! A branch-and-bound search of a knapsack, with one task a node. An operation is one node.
//!
//! A search that prunes by the best answer so far does more or less work by the order of its tasks.
//! This one visits all that may come close to the best answer, which is worked out beforehand, so
//! every contestant visits the same nodes.

use std::cell::Cell;
use std::rc::Rc;

use super::TWICE;
use crate::row::{Entry, Row, Target, variant};
use crate::runtimes::{Fred, Lifo, Nexus, Runtime, peers};
use crate::workload::{Outcome, Scale, Work, Workload};

/// A node is visited if its bound is within this of the best value.
const SLACK: u32 = 60;

pub fn row() -> Row {
    let about = "a branch-and-bound search of `repeats` knapsacks with `size` items, with one task \
                 a node; every contestant visits the same nodes";
    Row::new("search", about, Scale::new(40, 20))
        .ours(Entry::forms::<Fred<Lifo>, Knapsacks>(), TWICE)
        .ours(Entry::forms::<Fred, Knapsacks>(), Target::None)
        .peers(peers::<Knapsacks>())
        .peers(variant("cycle-16", nexus::<16>()))
        .peers(nexus::<64>())
        .peers(variant("cycle-256", nexus::<256>()))
}

fn nexus<const CYCLE: usize>() -> Vec<Entry> {
    Entry::forms::<Nexus<184, CYCLE>, Knapsacks>()
}

struct Knapsacks;

impl<R: Runtime> Workload<R> for Knapsacks {
    const MAIN_WORKS: bool = false;

    async fn main(scale: Scale) -> Outcome {
        let (mut nodes, mut found, mut expected) = (0, 0, 0);
        for seed in 0..scale.repeats {
            let (problem, root, best) = Problem::random(scale.size, seed);
            found += u64::from(R::spawn(search::<R>(Rc::clone(&problem), root)).await);
            expected += u64::from(best);
            nodes += problem.visited.get();
        }
        Work::checked(nodes, found, expected)
    }
}

struct Item {
    weight: u32,
    value: u32,
}

struct Problem {
    /// The most valuable for its weight comes first.
    items: Vec<Item>,
    /// A node that cannot reach this value is pruned.
    floor: u32,
    visited: Cell<u64>,
}

/// A knapsack that is partly packed.
#[derive(Clone, Copy)]
struct Node {
    decided: u32,
    room: u32,
    value: u32,
}

impl Problem {
    /// The problem, its empty knapsack and its answer. Values follow weights closely, which keeps
    /// the bound from pruning early.
    fn random(items: u64, seed: u64) -> (Rc<Self>, Node, u32) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut items = Vec::from_iter((0..items).map(|_| {
            let weight = rng.u32(10..100);
            let value = 10 * weight + rng.u32(70..130);
            Item { weight, value }
        }));
        items.sort_by(|a, b| (b.value * a.weight).cmp(&(a.value * b.weight)));
        let room = items.iter().map(|item| item.weight).sum::<u32>() / 2;
        let best = best_by_dynamic_programming(&items, room as usize);
        let problem = Self {
            items,
            floor: best.saturating_sub(SLACK),
            visited: Cell::new(0),
        };
        let root = Node {
            decided: 0,
            room,
            value: 0,
        };
        (Rc::new(problem), root, best)
    }

    /// The value of taking items until one does not fit, and then part of that one. No way to
    /// finish packing can beat it.
    fn bound(&self, mut node: Node) -> u32 {
        for item in &self.items[node.decided as usize..] {
            if item.weight > node.room {
                return node.value + item.value * node.room / item.weight;
            }
            node.room -= item.weight;
            node.value += item.value;
        }
        node.value
    }
}

/// The most that can be packed from `node`, if that reaches the floor.
async fn search<R: Runtime>(problem: Rc<Problem>, node: Node) -> u32 {
    problem.visited.update(|visited| visited + 1);
    let Some(item) = problem.items.get(node.decided as usize) else {
        return node.value;
    };
    let decided = node.decided + 1;
    // Taking the item leaves the bound as it is, so only the other branch can be pruned.
    let taken = node.room.checked_sub(item.weight).map(|room| {
        let value = node.value + item.value;
        let child = Node {
            decided,
            room,
            value,
        };
        R::spawn(search::<R>(Rc::clone(&problem), child))
    });
    let child = Node { decided, ..node };
    let is_promising = problem.bound(child) >= problem.floor;
    let left = is_promising.then(|| R::spawn(search::<R>(problem, child)));

    let mut best = 0;
    if let Some(taken) = taken {
        best = taken.await;
    }
    if let Some(left) = left {
        best = best.max(left.await);
    }
    best
}

fn best_by_dynamic_programming(items: &[Item], room: usize) -> u32 {
    let mut best = vec![0; room + 1];
    for item in items {
        for room in (item.weight as usize..=room).rev() {
            best[room] = best[room].max(best[room - item.weight as usize] + item.value);
        }
    }
    best[room]
}
