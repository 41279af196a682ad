//! Under the stack policies: yields that a checkpoint or the budget forces, and buried tasks.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;
use std::task::Waker;
use std::time::Duration;

use fred_executor::task::coop::consume_budget;
use fred_executor::time::{Clock, sleep, timeout};
use fred_executor::{Executor, Lane, WaitQueue, checkpoint, policy, spawn, stats, yield_now};

use crate::support::{Counter, Log, PolicyKind, ms, own_waker, park};

/// Executors on which every checkpoint yields.
fn stacks() -> [Executor; 2] {
    [PolicyKind::Lifo, PolicyKind::DepthFirst]
        .map(|order| order.builder().quantum(Duration::ZERO).build())
}

async fn spend_a_budget() {
    for _ in 0..=128 {
        consume_budget().await;
    }
}

#[test]
fn a_tree_keeps_its_bound_under_checkpoints_and_budgets() {
    async fn tree(depth: u32, by_budget: bool) {
        for _ in 0..3 {
            if by_budget {
                spend_a_budget().await
            } else {
                checkpoint().await
            }
        }
        if depth > 0 {
            for child in [(); 2].map(|()| spawn(tree(depth - 1, by_budget))) {
                checkpoint().await;
                child.await.unwrap();
            }
        }
    }
    for by_budget in [false, true] {
        for executor in stacks() {
            executor.run(tree(9, by_budget));
            assert!(executor.stats().peak_live <= 20, "{:?}", executor.stats());
        }
    }
}

#[test]
fn a_task_resumes_after_what_it_spawned_and_before_anything_older() {
    for executor in stacks() {
        let log = Log::new();
        executor.spawn(log.record("older"));
        executor.block_on(async {
            // The first poll of a run takes another path than the later ones.
            for _ in 0..2 {
                spawn(log.record("child"));
                checkpoint().await;
                log.push("parent");
            }
            yield_now().await;
        });
        let log = log.take();
        let older = log.iter().position(|&step| step == "older").unwrap();
        assert!(older == 0 || older == 4, "{log:?}");
        let rest: Vec<_> = log.into_iter().filter(|&step| step != "older").collect();
        assert_eq!(rest, ["child", "parent", "child", "parent"]);
    }
}

#[test]
fn a_worker_that_spins_on_an_older_task_goes_behind_after_61_yields() {
    let [executor, _] = stacks();
    let yields = executor.run(async {
        let stopped = Rc::new(Cell::new(false));
        let flag = stopped.clone();
        spawn(async move { flag.set(true) });
        let worker = spawn(async move {
            let mut yields = 0;
            while !stopped.get() {
                checkpoint().await;
                yields += 1;
            }
            yields
        });
        worker.await.unwrap()
    });
    assert_eq!(yields, 62);
}

#[test]
fn many_spinning_workers_go_behind_for_good_and_take_turns_there() {
    let [executor, _] = stacks();
    let progress: [Counter; 8] = Default::default();
    for steps in progress.clone() {
        executor.spawn(async move {
            loop {
                steps.bump();
                checkpoint().await;
            }
        });
    }
    executor.block_on(async {
        while progress[0].get() < 2000 {
            assert!(
                stats().polls < 30_000,
                "{:?}",
                progress.each_ref().map(Counter::get)
            );
            yield_now().await;
        }
    });
    assert!(
        progress
            .iter()
            .all(|steps| (1500..2600).contains(&steps.get()))
    );
}

#[test]
fn a_wait_starts_the_count_afresh() {
    let [executor, _] = stacks();
    executor.run(async {
        let older = spawn(async {});
        let worker = spawn(async move {
            for _ in 0..5 {
                for _ in 0..40 {
                    checkpoint().await;
                }
                spawn(async {}).await.unwrap();
            }
            older.is_finished()
        });
        assert!(!worker.await.unwrap());
    });
}

#[test]
fn the_queue_behind_and_the_other_lanes_are_served_meanwhile() {
    for executor in stacks() {
        let (behind, beside) = (Counter::default(), Counter::default());
        executor.block_on(async {
            spawn(behind.spin());
            Lane::new(policy::Fifo).spawn(beside.spin());
            while behind.get() == 0 {
                yield_now().await;
            }
            let before = (behind.get(), beside.get());
            for yields in 1..=50 {
                checkpoint().await;
                assert!(behind.get() >= before.0 + yields);
            }
            assert!(beside.get() > before.1);
        });
    }
}

/// Two tasks that wake each other for ever, and so never let the stack shrink.
fn spawn_chatter() {
    let queue = Rc::new(WaitQueue::new());
    for _ in 0..2 {
        let queue = queue.clone();
        spawn(async move {
            loop {
                queue.wake_one();
                queue.wait().await;
                assert!(stats().polls < 100_000_000, "a task stayed buried");
            }
        });
    }
}

#[test]
fn a_timer_raises_a_buried_task() {
    for executor in stacks() {
        executor.run(async {
            let queue = Rc::new(WaitQueue::new());
            let shared = queue.clone();
            spawn(async move {
                shared.wake_one();
                spawn_chatter();
            });
            timeout(ms(2), queue.wait()).await.unwrap();
        });
    }
}

#[test]
fn a_wake_from_another_thread_raises_a_buried_task_once() {
    for executor in stacks() {
        let polls = Counter::default();
        executor.block_on(async {
            let counted = polls.clone();
            spawn(async move {
                let waker = own_waker().await;
                spawn(async move {
                    waker.wake_by_ref();
                    spawn_chatter();
                    std::thread::spawn(|| waker.wake()).join().unwrap();
                });
                loop {
                    park().await;
                    counted.bump();
                }
            });
            for _ in 0..10 {
                yield_now().await;
            }
        });
        assert_eq!(polls.get(), 1);
    }
}

#[test]
fn many_buried_tasks_are_each_raised_and_polled_once() {
    let executor = PolicyKind::Lifo.builder().clock(Clock::Manual).build();
    let (queue, done) = (Rc::new(WaitQueue::new()), Counter::default());
    for index in 0..5000 {
        let (queue, done) = (queue.clone(), done.clone());
        executor.spawn(async move {
            futures::future::select(queue.wait(), sleep(ms(1 + index % 50))).await;
            done.bump();
            pending::<()>().await
        });
    }
    executor.run_until_stalled().unwrap();
    executor.block_on(async {
        queue.wake_all();
        spawn_chatter();
        while done.get() < 5000 {
            executor.advance(ms(1));
            yield_now().await;
        }
    });
    assert_eq!(done.get(), 5000);
}

/// The count of forced yields resets a task's token version, which can make a stale token good again.
#[test]
fn a_new_policy_gets_a_task_once_though_it_went_behind_twice() {
    let builder = Executor::builder().policy(policy::Lifo);
    let executor = builder.quantum(Duration::ZERO).build();
    let waker = Rc::new(Cell::new(None::<Waker>));
    let shared = Rc::clone(&waker);
    executor.spawn(async move { shared.take().unwrap().wake() });
    executor.spawn(async move {
        waker.set(Some(own_waker().await));
        checkpoint().await;
        yield_now().await;
        checkpoint().await;
        fred_executor::set_policy(policy::Priority);
        yield_now().await;
    });
    // These are served after the forced yields, so that the stale token stays in the queue.
    for _ in 0..3 {
        executor.spawn(yield_now());
    }
    executor.run_all().unwrap();
}
