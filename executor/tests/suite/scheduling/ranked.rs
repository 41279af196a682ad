//! `policy::Ranked`, and ranks.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fred_executor::policy::{Policy, Ranked, Ready};
use fred_executor::{Executor, Lane, Scope, current, spawn, task, yield_now};

use crate::support::{Log, PolicyKind};

fn ranked(rank: i64) -> task::Builder {
    task::Builder::new().rank(rank)
}

/// The nodes that follow one, each with its cost. Many costs are equal.
fn successors((cost, node): (i64, u64)) -> Vec<(i64, u64)> {
    let mut rng = fastrand::Rng::with_seed(node);
    (0..rng.u32(1..4))
        .map(|_| (cost + rng.i64(-1..6), rng.u64(..)))
        .collect()
}

#[test]
fn it_visits_the_same_nodes_as_a_search_on_a_binary_heap() {
    const VISITS: usize = 5000;
    fn visit<'s>(scope: &'s Scope<'s, '_>, node: (i64, u64), visited: &'s RefCell<Vec<u64>>) {
        ranked(node.0).spawn_scoped(scope, async move {
            visited.borrow_mut().push(node.1);
            if visited.borrow().len() == VISITS {
                return scope.abort_all();
            }
            successors(node)
                .into_iter()
                .for_each(|next| visit(scope, next, visited));
        });
    }
    for seed in 0..4 {
        let (mut heap, mut expected, mut pushes) =
            (BinaryHeap::from([Reverse((0, 0, seed))]), Vec::new(), 0);
        while expected.len() < VISITS {
            let Reverse((cost, _, node)) = heap.pop().unwrap();
            expected.push(node);
            for (cost, next) in successors((cost, node)) {
                pushes += 1;
                heap.push(Reverse((cost, pushes, next)));
            }
        }
        let visited = RefCell::default();
        PolicyKind::Ranked
            .executor()
            .scope(async |scope| visit(scope, (0, seed), &visited));
        assert!(visited.take() == expected);
    }
}

#[test]
fn children_inherit_a_rank_in_any_lane_unless_they_are_given_one() {
    Executor::new().run(async {
        let rank = || async { current().rank().unwrap() };
        let parent = ranked(-7).spawn(async move {
            let before = [
                spawn(rank()),
                Lane::new(Ranked).spawn(rank()),
                ranked(0).spawn(rank()),
            ];
            current().set_rank(i64::MAX);
            futures::future::try_join_all(before.into_iter().chain([spawn(rank())])).await
        });
        let task = parent.task();
        assert_eq!(parent.await.unwrap().unwrap(), [-7, -7, 0, i64::MAX]);
        assert_eq!((spawn(rank()).await.unwrap(), task.rank()), (0, None));
    });
}

#[test]
fn set_rank_moves_a_queued_task_and_a_yield_keeps_its_rank() {
    let (executor, log) = (PolicyKind::Ranked.executor(), Log::new());
    executor.block_on(async {
        let tasks = [1, 2, 3, i64::MAX].map(|rank| ranked(rank).spawn(log.record(rank)));
        yield_now().await;
        tasks[3].task().set_rank(i64::MIN);
        let moved = tasks[0].task();
        std::thread::spawn(move || moved.set_rank(9))
            .join()
            .unwrap();
        current().set_rank(2);
        for _ in 0..2 {
            yield_now().await;
            log.push(0);
        }
    });
    executor.run_all().unwrap();
    assert_eq!(log.take(), [i64::MAX, 2, 0, 0, 3, 1]);
}

#[test]
fn no_old_rank_counts_however_often_it_changes() {
    let (executor, log) = (PolicyKind::Ranked.executor(), Log::new());
    executor.block_on(async {
        let moved = ranked(1).spawn(log.record("moved")).task();
        ranked(500).spawn(log.record("fixed"));
        for rank in 2..1000 {
            yield_now().await;
            moved.set_rank(rank);
        }
    });
    executor.run_all().unwrap();
    assert_eq!(log.take(), ["fixed", "moved"]);
}

#[test]
fn a_users_policy_sees_ranks() {
    struct Recorder(Vec<Ready>, Log<i64>);
    impl Policy for Recorder {
        fn push(&mut self, task: Ready) {
            self.1.push(task.rank());
            self.0.push(task);
        }

        fn pop(&mut self) -> Option<Ready> {
            self.0.pop()
        }
    }
    let seen = Log::new();
    let executor = Executor::builder()
        .policy(Recorder(Vec::new(), seen.clone()))
        .build();
    executor.spawn(async {});
    ranked(-4).spawn_on(async { (yield_now().await, yield_now().await) }, &executor);
    executor.run_all().unwrap();
    assert_eq!(seen.take(), [0, -4, -4, -4]);
}
