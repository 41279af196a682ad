use fred_executor::policy::{self, AnyPolicy};
use fred_executor::{Executor, Scope, yield_now};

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
    yield_now().await;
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

fn main() {
    let items = items();
    let policies: [AnyPolicy; 3] = [
        policy::Fifo.into(),
        policy::Lifo.into(),
        policy::Adaptive.into(),
    ];
    for policy in policies {
        print!("{:<9}", format!("{policy:?}"));
        let executor = Executor::builder().policy(policy).build();
        let best = executor.scope(async |scope| pack(scope, &items, 50).await);
        let stats = executor.stats();
        println!(
            "best {best}, {} tasks, {:>5} alive at once",
            stats.spawned, stats.peak_live
        );
    }
}
