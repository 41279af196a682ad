// ANCHOR: all
use fred_executor::{Executor, Lane, Scope, policy, spawn, stats, task};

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

// ANCHOR: change
fn main() {
    let items = items();
    Executor::new().scope(async |scope| {
        let searches = Lane::new(policy::Lifo);
        let search = task::Builder::new()
            .lane(&searches)
            .spawn_scoped(scope, pack(scope, &items, 50));

        searches.pause();
        let before = stats().spawned;
        for _ in 0..1000 {
            spawn(async { "a small answer" }).await.unwrap();
        }
        println!("{} tasks spawned in the pause", stats().spawned - before);

        searches.resume();
        println!("the best choice is worth {}", search.await.unwrap());
    });
}
// ANCHOR_END: change
// ANCHOR_END: all
