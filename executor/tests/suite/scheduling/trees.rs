//! Depth-first policies keep few tasks of a tree alive.

use fred_executor::policy::{AnyPolicy, DepthFirst, Lifo};
use fred_executor::task::JoinSet;
use fred_executor::{Executor, spawn, yield_now};
use futures::StreamExt;
use futures::channel::oneshot;
use futures::future::join_all;
use futures::stream::FuturesUnordered;

use crate::support::{Log, PolicyKind};

pub async fn fib(n: usize, yields: bool) -> usize {
    if yields {
        yield_now().await;
    }
    if n < 2 {
        return n;
    }
    let (a, b) = (spawn(fib(n - 1, yields)), spawn(fib(n - 2, yields)));
    a.await.unwrap() + b.await.unwrap()
}

/// The result of `tree`, and the most tasks that were alive at once.
fn result_and_peak(
    policy: AnyPolicy,
    tree: impl Future<Output = usize> + 'static,
) -> (usize, usize) {
    let executor = Executor::builder().policy(policy).build();
    let result = executor.block_on(executor.spawn(tree)).unwrap();
    (result, executor.stats().peak_live)
}

#[test]
fn fib_keeps_at_most_2n_plus_4_tasks_alive() {
    for (n, expected) in [(0, 0), (1, 1), (2, 1), (10, 55), (22, 17_711)] {
        for (policy, yields) in [
            (Lifo.into(), false),
            (Lifo.skip_first_yield(), true),
            (DepthFirst.into(), false),
            (DepthFirst.skip_first_yield(), true),
        ] {
            let (result, peak) = result_and_peak(policy, fib(n, yields));
            assert_eq!(result, expected);
            assert!(peak <= 2 * n + 4, "fib({n}) kept {peak} alive");
        }
    }
}

#[test]
fn fib_spreads_under_fifo_and_under_lifo_with_a_yield() {
    assert!(result_and_peak(PolicyKind::Fifo.policy(), fib(18, false)).1 > 2_000);
    assert!(result_and_peak(PolicyKind::Lifo.policy(), fib(18, true)).1 > 2_000);
}

/// How results come back to a parent.
#[derive(Clone, Copy, Debug)]
enum Via {
    Handles,
    JoinSet,
    JoinAll,
    Unordered,
    Oneshots,
}

async fn count_leaves(depth: usize, fan_out: usize, via: Via) -> usize {
    if depth == 0 {
        return 1;
    }
    let children = (0..fan_out).map(|_| count_leaves(depth - 1, fan_out, via));
    let mut leaves = 0;
    match via {
        Via::Handles => {
            for handle in Vec::from_iter(children.map(spawn)) {
                leaves += handle.await.unwrap();
            }
        }
        Via::JoinSet => {
            let mut set = JoinSet::new();
            children.for_each(|child| drop(set.spawn(child)));
            while let Some(joined) = set.join_next().await {
                leaves += joined.unwrap();
            }
        }
        Via::JoinAll => {
            leaves = join_all(children.map(spawn))
                .await
                .into_iter()
                .flatten()
                .sum()
        }
        Via::Unordered => {
            let mut handles = FuturesUnordered::from_iter(children.map(spawn));
            while let Some(joined) = handles.next().await {
                leaves += joined.unwrap();
            }
        }
        Via::Oneshots => {
            let replies = Vec::from_iter(children.map(|child| {
                let (reply, receive) = oneshot::channel();
                spawn(async { reply.send(Box::pin(child).await).unwrap() });
                receive
            }));
            for reply in replies {
                leaves += reply.await.unwrap();
            }
        }
    }
    leaves
}

fn assert_bounded(depth: usize, fan_out: usize, bound: usize) {
    for order in [PolicyKind::Lifo, PolicyKind::DepthFirst] {
        for via in [
            Via::Handles,
            Via::JoinSet,
            Via::JoinAll,
            Via::Unordered,
            Via::Oneshots,
        ] {
            let (leaves, peak) = result_and_peak(order.policy(), count_leaves(depth, fan_out, via));
            assert_eq!(leaves, fan_out.pow(depth as u32));
            assert!(peak <= bound, "{order:?} via {via:?} kept {peak} alive");
        }
    }
}

#[test]
fn a_deep_tree_is_bounded_however_results_come_back() {
    assert_bounded(9, 3, 2 * 9 * 3);
}

#[test]
fn a_tree_of_fan_out_200_is_bounded_however_results_come_back() {
    assert_bounded(2, 200, 2 * 200 + 4);
}

#[test]
fn a_depth_first_search_visits_what_recursion_visits_and_leaves_no_task() {
    fn children(node: u32) -> impl Iterator<Item = u32> {
        (1..=4)
            .map(move |digit| node * 10 + digit)
            .filter(|child| *child < 1_000_000)
    }
    fn recurse(node: u32, goal: u32, visited: &Log<u32>) -> bool {
        visited.push(node);
        node == goal || children(node).any(|child| recurse(child, goal, visited))
    }
    async fn search(node: u32, goal: u32, visited: Log<u32>) -> bool {
        visited.push(node);
        if node == goal {
            return true;
        }
        let start = |child| spawn(search(child, goal, visited.clone())).abort_on_drop();
        for child in Vec::from_iter(children(node).map(start)) {
            if child.await.unwrap() {
                return true;
            }
        }
        false
    }
    for goal in [0, 111_111, 231_412, 34, 5] {
        let (executor, expected, visited) =
            (PolicyKind::DepthFirst.executor(), Log::new(), Log::new());
        let found = executor.block_on(search(0, goal, visited.clone()));
        assert_eq!(found, recurse(0, goal, &expected));
        assert_eq!(visited.take(), expected.take());
        assert_eq!(executor.stats().live, 0);
    }
}
