// ANCHOR: all
use std::cell::Cell;

use fred_executor::testing::compare_policies_scoped;
use fred_executor::{Scope, task};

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

/// The most that `items` could add, if we were allowed to cut one in pieces.
fn at_most(items: &[Item], mut room: u32) -> u32 {
    let mut value = 0;
    for item in items {
        let part = item.weight.min(room);
        value += (item.value * part).div_ceil(item.weight);
        room -= part;
    }
    value
}

/// Tries to beat `best`, given a rucksack that holds `value` and has `room` left.
async fn pack<'s>(
    scope: &'s Scope<'s, '_>,
    best: &'s Cell<u32>,
    items: &'s [Item],
    room: u32,
    value: u32,
) {
    best.set(best.get().max(value));
    let [item, rest @ ..] = items else { return };
    if value + at_most(items, room) <= best.get() {
        return; // Nothing down this branch can win.
    }

    let branch = |room, value| {
        let hope = value + at_most(rest, room);
        task::Builder::new()
            .rank(-i64::from(hope))
            .spawn_scoped(scope, pack(scope, best, rest, room, value));
    };
    // ANCHOR: change
    branch(room, value);
    if item.weight <= room {
        branch(room - item.weight, value + item.value);
    }
    // ANCHOR_END: change
}

fn main() {
    let (items, best) = (items(), Cell::new(0));
    let comparison = compare_policies_scoped(async |scope| {
        best.set(0);
        pack(scope, &best, &items, 50, 0).await;
    });

    println!("the best choice is worth {}", best.get());
    println!("policy      spawned  peak live");
    for row in comparison.rows() {
        println!("{:<10}{:>9}{:>11}", row.policy, row.spawned, row.peak_live);
    }
}
// ANCHOR_END: all
