// ANCHOR: weights
/// The weights in the box, in grams.
pub const WEIGHTS: &[u32] = &[50, 37, 29, 23, 19, 17, 13, 11, 7, 5, 3, 2, 2, 1];

/// In how many ways some of `weights` balance `load`.
pub fn ways(weights: &[u32], load: u32) -> u64 {
    match weights {
        [] => u64::from(load == 0),
        [first, rest @ ..] => {
            let with_it =
                load.checked_sub(*first).map_or(0, |left| ways(rest, left));
            with_it + ways(rest, load)
        }
    }
}
// ANCHOR_END: weights

// ANCHOR: tree
use fred_executor::Scope;

/// As `ways`, with a task for each choice.
pub async fn count<'s>(
    scope: &'s Scope<'s, '_>,
    weights: &'s [u32],
    load: u32,
) -> u64 {
    let [first, rest @ ..] = weights else {
        return u64::from(load == 0);
    };
    let with_it = load
        .checked_sub(*first)
        .map(|left| scope.spawn(count(scope, rest, left)));
    let without_it = scope.spawn(count(scope, rest, load));
    let with_it = match with_it {
        Some(task) => task.await.unwrap(),
        None => 0,
    };
    with_it + without_it.await.unwrap()
}
// ANCHOR_END: tree

// ANCHOR: grind
/// As `ways`, trying every subset in one task.
pub async fn grind(weights: &[u32], load: u32) -> u64 {
    let mut found = 0;
    for subset in 0..1_u64 << weights.len() {
        let chosen = (0..weights.len()).filter(|place| subset >> place & 1 == 1);
        found += u64::from(chosen.map(|place| weights[place]).sum::<u32>() == load);
        fred_executor::checkpoint().await;
    }
    found
}
// ANCHOR_END: grind
