//! The order that each built-in policy promises.

use std::rc::Rc;
use std::task::Waker;

use fred_executor::policy::{AnyPolicy, DepthFirst, Fifo, Lifo, Priority, Random};
use fred_executor::{Executor, WaitQueue, current, set_policy, spawn, task, yield_now};

use crate::support::{Counter, Log, PolicyKind, own_waker, park};

under_every_policy!(
    skip_first_yield_skips_one_yield_of_each_task,
    swapping_the_policy_from_outside_loses_and_repeats_no_task,
    swapping_the_policy_from_a_task_loses_and_repeats_no_task,
);

fn under(policy: impl Into<AnyPolicy>) -> Executor {
    Executor::builder().policy(policy).build()
}

/// What is recorded by the tasks that `main` starts.
fn trace<T: 'static>(
    policy: impl Into<AnyPolicy>,
    main: impl AsyncFnOnce(Log<T>) + 'static,
) -> Vec<T> {
    let (executor, log) = (under(policy), Log::new());
    let shared = log.clone();
    executor.spawn(async { main(shared).await });
    executor.run_all().unwrap();
    log.take()
}

async fn two_families(log: Log<&'static str>) {
    for [parent, first, second] in [["a", "a1", "a2"], ["b", "b1", "b2"]] {
        let log = log.clone();
        spawn(async move {
            log.push(parent);
            spawn(log.record(first));
            spawn(log.record(second));
        });
    }
}

#[test]
fn spawned_tasks_run_breadth_first_newest_first_or_as_recursion_would() {
    assert_eq!(
        trace(Fifo, two_families),
        ["a", "b", "a1", "a2", "b1", "b2"]
    );
    assert_eq!(
        trace(Lifo, two_families),
        ["b", "b2", "b1", "a", "a2", "a1"]
    );
    assert_eq!(
        trace(DepthFirst, two_families),
        ["a", "a1", "a2", "b", "b1", "b2"]
    );
}

/// Starts a task that records `name` once it is woken, and returns its waker.
async fn parked(log: &Log<char>, name: char) -> Waker {
    let (send, waker) = futures::channel::oneshot::channel();
    let record = log.record(name);
    spawn(async {
        send.send(own_waker().await).unwrap();
        park().await;
        record.await;
    });
    waker.await.unwrap()
}

#[test]
fn a_task_woken_by_another_goes_last_under_fifo_and_first_under_lifo() {
    async fn main(log: Log<char>) {
        let (a, b) = (parked(&log, 'a').await, parked(&log, 'b').await);
        a.wake();
        spawn(log.record('s'));
        b.wake();
    }
    assert_eq!(trace(Fifo, main), ['a', 's', 'b']);
    assert_eq!(trace(Lifo, main), ['b', 's', 'a']);
}

#[test]
fn under_lifo_self_wakes_and_remote_wakes_wait_behind_the_stack() {
    async fn main(log: Log<char>) {
        let remote = parked(&log, 'r').await;
        spawn(log.record('a'));
        spawn(log.record('b'));
        std::thread::spawn(|| remote.wake()).join().unwrap();
        own_waker().await.wake();
        park().await;
        log.push('m');
    }
    assert_eq!(trace(Lifo, main)[..2], ['b', 'a']);
}

#[test]
fn under_lifo_a_yielded_task_moves_to_the_top_when_another_wakes_it() {
    async fn main(log: Log<char>) {
        let waker = own_waker().await;
        spawn(log.record('a'));
        spawn(async { waker.wake() });
        yield_now().await;
        log.push('m');
    }
    assert_eq!(trace(Lifo, main), ['m', 'a']);
}

#[test]
fn a_stack_that_never_empties_lets_the_queue_run_every_61_polls() {
    for order in [PolicyKind::Lifo, PolicyKind::DepthFirst] {
        let executor = order.executor();
        executor.block_on(async {
            spawn(async {
                loop {
                    spawn(async {}).await.unwrap();
                }
            });
            for _ in 0..20 {
                let before = executor.stats().polls;
                yield_now().await;
                assert!((2..=62).contains(&(executor.stats().polls - before)));
            }
        });
    }
}

#[test]
fn the_root_takes_its_turn_like_any_task() {
    for (order, expected) in [
        (PolicyKind::Fifo, ["task", "root"]),
        (PolicyKind::Lifo, ["root", "task"]),
    ] {
        let (executor, log) = (order.executor(), Log::new());
        executor.spawn(log.record("task"));
        executor.block_on(log.record("root"));
        executor.run_all().unwrap();
        assert_eq!(log.take(), expected);
    }
}

fn spawn_at(priority: u8, future: impl Future<Output = ()> + 'static) {
    task::Builder::new().priority(priority).spawn(future);
}

#[test]
fn priority_runs_higher_first_and_equals_in_order() {
    let ran = trace(Priority, async |log| {
        for (name, priority) in "abcdef".chars().zip([0, 128, 255, 128, 64, 255]) {
            spawn_at(priority, log.record(name));
        }
    });
    assert_eq!(String::from_iter(ran), "cfbdea");
}

#[test]
fn priority_is_strict_and_inherited() {
    let ran = trace(Priority, async |log| {
        spawn(log.record("default"));
        spawn_at(129, async move {
            for _ in 0..500 {
                yield_now().await;
            }
            spawn(log.record("child"));
        });
    });
    assert_eq!(ran, ["child", "default"]);
}

#[test]
fn set_priority_moves_a_task_that_is_already_queued() {
    for (priority, expected) in [
        (255, ["moved", "before", "after"]),
        (0, ["before", "after", "moved"]),
    ] {
        let ran = trace(Priority, async move |log| {
            let (task, waker) = (current(), own_waker().await);
            let others = log.clone();
            spawn(async move {
                spawn(others.record("before"));
                waker.wake();
                spawn(others.record("after"));
                task.set_priority(priority);
                assert_eq!(task.priority(), priority);
            });
            park().await;
            assert_eq!(current().priority(), priority);
            log.push("moved");
        });
        assert_eq!(ran, expected);
    }
}

#[test]
fn random_repeats_with_its_seed_and_reaches_every_order() {
    let shuffled = |seed, count| {
        trace(Random::new(seed), async move |log| {
            (0..count).for_each(|index| drop(spawn(log.record(index))));
        })
    };
    assert_eq!(shuffled(1, 100), shuffled(1, 100));
    assert_ne!(shuffled(1, 100), shuffled(2, 100));
    let orders: std::collections::HashSet<_> = (0..100).map(|seed| shuffled(seed, 3)).collect();
    assert_eq!(orders.len(), 6);
}

fn skip_first_yield_skips_one_yield_of_each_task(order: PolicyKind) {
    let executor = under(order.policy().skip_first_yield());
    // The second round reuses the first one's slots.
    for round in 1..=2 {
        for yields in [1, 3] {
            executor.spawn(async move {
                for _ in 0..yields {
                    yield_now().await;
                }
            });
        }
        executor.run_all().unwrap();
        assert_eq!(executor.stats().polls, round * (1 + 3));
    }
}

const ALL: [PolicyKind; 6] = [
    PolicyKind::Lifo,
    PolicyKind::User,
    PolicyKind::Priority,
    PolicyKind::Random,
    PolicyKind::DepthFirst,
    PolicyKind::Fifo,
];

fn swapping_the_policy_from_outside_loses_and_repeats_no_task(order: PolicyKind) {
    let (executor, log) = (order.executor(), Log::new());
    for index in 0..100_000 {
        let record = log.record(index);
        executor.spawn(async move {
            if index % 2 == 0 {
                yield_now().await;
            }
            record.await;
        });
    }
    for next in ALL {
        executor.set_policy(next.policy());
    }
    executor.set_policy(order.policy());
    executor.run_all().unwrap();
    let mut ran = log.take();
    ran.sort();
    assert!(ran.into_iter().eq(0..100_000));
    assert_eq!(executor.stats().polls, 150_000);
}

fn swapping_the_policy_from_a_task_loses_and_repeats_no_task(order: PolicyKind) {
    let (executor, turns) = (order.executor(), Counter::default());
    for _ in 0..100_000 {
        let turns = turns.clone();
        executor.spawn(async move {
            turns.bump();
            if turns.get() % 5_000 == 1
                && let Some(next) = ALL.get(turns.get() / 5_000)
            {
                set_policy(next.policy());
                yield_now().await;
            }
        });
    }
    executor.run_all().unwrap();
    assert_eq!((turns.get(), executor.stats().polls), (100_000, 100_006));
}

#[test]
fn a_new_policy_orders_the_next_poll() {
    let ran = trace(Fifo, async |log| {
        spawn_at(1, log.record("low"));
        spawn_at(200, log.record("high"));
        set_policy(Priority);
    });
    assert_eq!(ran, ["high", "low"]);
}

#[test]
fn depth_first_runs_woken_tasks_newest_first() {
    let (executor, log) = (under(DepthFirst), Log::new());
    let queue = Rc::new(WaitQueue::new());
    for index in 0..3 {
        let (queue, record) = (queue.clone(), log.record(index));
        executor.spawn(async move {
            queue.wait().await;
            record.await;
        });
    }
    executor.run_until_stalled().unwrap();
    executor.spawn(async move { queue.wake_all() });
    executor.run_all().unwrap();
    assert_eq!(log.take(), [2, 1, 0]);
}

#[test]
fn a_child_inherits_a_priority_set_in_the_same_poll() {
    let inherited = under(Priority).run(async {
        current().set_priority(7);
        spawn(async { current().priority() }).await.unwrap()
    });
    assert_eq!(inherited, 7);
}

#[test]
fn depth_first_keeps_spawn_order_when_a_burst_beneath_is_aborted() {
    let (executor, log) = (under(DepthFirst), Log::new());
    let (crowd, children) = (Log::new(), [0, 1, 2].map(|index| log.record(index)));
    let shared = crowd.clone();
    executor.spawn(async move {
        shared.take().iter().for_each(task::JoinHandle::abort);
        children.into_iter().for_each(|child| drop(spawn(child)));
    });
    (0..3000).for_each(|_| crowd.push(executor.spawn(async {})));
    executor.run_all().unwrap();
    assert_eq!(log.take(), [0, 1, 2]);
}

#[test]
fn a_task_value_sees_a_priority_set_through_another() {
    let seen = under(Priority).run(async {
        let earlier = current();
        current().set_priority(7);
        earlier.priority()
    });
    assert_eq!(seen, 7);
}
