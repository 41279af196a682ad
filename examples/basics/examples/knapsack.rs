//! A branch-and-bound search over borrowed data, measured under every policy. The order in which
//! nodes run decides how soon a good answer is found, and so how much of the tree is pruned.
//!
//! `cargo run --release --example knapsack`

use std::cell::Cell;

use clap::Parser;
use fred_executor::testing::{Comparison, Outcome, compare_policies_scoped};
use fred_executor::{Scope, task};

const ITEMS: usize = 40;

/// Packs the most valuable choice of 40 items, with one task a node, under each scheduling policy.
///
/// The column "spawned" counts the nodes. Ranked searches best first, as a node's rank is its bound.
#[derive(Parser)]
#[command(name = "knapsack")]
struct Args {
    /// Chooses the items
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Clone, Copy)]
struct Item {
    weight: u32,
    value: u32,
}

/// A knapsack that is partly packed.
#[derive(Clone, Copy)]
struct Node<'a> {
    /// The most valuable for its weight comes first.
    undecided: &'a [Item],
    room: u32,
    value: u32,
}

impl<'a> Node<'a> {
    /// An empty knapsack that holds half of the items' weight.
    fn root(items: &'a [Item]) -> Self {
        Self {
            undecided: items,
            room: items.iter().map(|item| item.weight).sum::<u32>() / 2,
            value: 0,
        }
    }

    /// The value of taking items until one does not fit, and that value with part of the next item,
    /// which no way to finish packing can beat.
    fn greedy_and_bound(mut self) -> (u32, u32) {
        for item in self.undecided {
            if item.weight > self.room {
                let part = item.value * self.room / item.weight;
                return (self.value, self.value + part);
            }
            self.room -= item.weight;
            self.value += item.value;
        }
        (self.value, self.value)
    }

    /// The next item is taken, if it fits, or else left.
    fn children(self) -> [Option<Self>; 2] {
        let [item, undecided @ ..] = self.undecided else {
            return [None, None];
        };
        let taken = self.room.checked_sub(item.weight).map(|room| Self {
            undecided,
            room,
            value: self.value + item.value,
        });
        [taken, Some(Self { undecided, ..self })]
    }
}

/// Values follow weights closely, which keeps the bound from pruning early.
fn random_items(seed: u64) -> Vec<Item> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut items = Vec::from_iter((0..ITEMS).map(|_| {
        let weight = rng.u32(100..1000);
        let value = weight + rng.u32(70..130);
        Item { weight, value }
    }));
    items.sort_by(|a, b| (b.value * a.weight).cmp(&(a.value * b.weight)));
    items
}

/// Raises `best` to the most that can be packed from `node`.
async fn search<'s>(scope: &'s Scope<'s, '_>, node: Node<'s>, best: &'s Cell<u32>) {
    let (greedy, bound) = node.greedy_and_bound();
    best.set(best.get().max(greedy));
    if bound <= best.get() {
        return;
    }
    let children = node.children().map(|child| {
        let child = child?;
        let (_, bound) = child.greedy_and_bound();
        // The lowest rank runs first. The other policies ignore it.
        let builder = task::Builder::new().rank(-i64::from(bound));
        (bound > best.get()).then(|| builder.spawn_scoped(scope, search(scope, child, best)))
    });
    for child in children.into_iter().flatten() {
        child.await.expect("the search does not panic");
    }
}

/// The cost under each policy, and the best value of each run that finished.
fn compare(items: &[Item]) -> (Comparison, Vec<u32>) {
    let (best, mut answers) = (&Cell::new(0), Vec::new());
    let comparison = compare_policies_scoped(async |scope| {
        // The workload runs many times, so it starts afresh.
        best.set(0);
        search(scope, Node::root(items), best).await;
        answers.push(best.get());
    });
    (comparison, answers)
}

fn main() {
    let (comparison, answers) = compare(&random_items(Args::parse().seed));
    println!("{comparison}\n");
    let best = answers.first().expect("no policy finished");
    assert!(
        answers.iter().all(|answer| answer == best),
        "the policies disagree: {answers:?}"
    );
    let rows = comparison.rows().iter();
    let finished = rows.filter(|row| row.outcome == Outcome::Finished).count();
    println!("{finished} policies finished, and each found the best value {best}");
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best_by_dynamic_programming(root: Node<'_>) -> u32 {
        let mut best = vec![0; root.room as usize + 1];
        for item in root.undecided {
            for room in (item.weight as usize..best.len()).rev() {
                best[room] = best[room].max(best[room - item.weight as usize] + item.value);
            }
        }
        best[root.room as usize]
    }

    #[test]
    fn every_policy_finds_the_best_value() {
        for seed in 1..=3 {
            let items = random_items(seed);
            let (comparison, answers) = compare(&items);
            let best = best_by_dynamic_programming(Node::root(&items));
            // Each policy is run twice.
            assert_eq!(answers, vec![best; 2 * comparison.rows().len()]);
        }
    }

    #[test]
    fn best_first_visits_the_fewest_nodes_and_depth_first_keeps_few_alive() {
        let (comparison, _) = compare(&random_items(1));
        let row = |policy| comparison.row(policy).unwrap();
        for other in comparison.rows() {
            assert!(row("Ranked").spawned <= other.spawned, "{comparison}");
        }
        assert!(row("Ranked").spawned * 4 < row("Fifo").spawned);
        assert!(row("DepthFirst").peak_live <= 2 * ITEMS);
    }
}
