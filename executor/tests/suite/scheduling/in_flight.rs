//! A lane's `max_in_flight`.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;

use fred_executor::diagnostics::Wait;
use fred_executor::policy::{DepthFirst, Fifo, Lifo};
use fred_executor::time::{Clock, Duration, Instant, sleep, timeout};
use fred_executor::{Lane, RunError, WaitQueue, spawn, stats, yield_now};
use futures::future::{LocalBoxFuture, join, join_all, select, try_join_all};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};

use crate::support::{HOUR, ms, on, simulate};
use crate::support::{PolicyKind, assert_says, panic_of};

under_every_policy!(
    the_limit_is_reached_and_never_passed,
    an_aborted_task_frees_its_place,
    the_limit_holds_however_a_task_waits,
    a_parent_with_a_timeout_on_its_children_holds_no_place,
    a_parent_holds_a_place_again_once_its_children_have_ended,
);

/// Each node waits once on a timer and then has ten children. Returns how many nodes there were.
async fn tree(depth: u32, delay: fn() -> Duration) -> u64 {
    sleep(delay()).await;
    let mut nodes = 1;
    if depth > 0 {
        for child in [(); 10].map(|()| spawn(tree(depth - 1, delay))) {
            nodes += child.await.unwrap();
        }
    }
    nodes
}

/// The nodes of a tree, and the most tasks that were alive at once.
fn grow(clock: Clock, lane: Lane, depth: u32, delay: fn() -> Duration) -> (u64, usize) {
    on(clock).run(async move {
        let nodes = lane.spawn(tree(depth, delay)).await.unwrap();
        (nodes, stats().peak_live)
    })
}

#[test]
#[cfg_attr(
    fred_no_recycle,
    ignore = "millions of tasks take minutes under a sanitizer"
)]
fn a_tree_of_a_million_waiting_nodes_keeps_under_2000_tasks_alive() {
    let lane = Lane::new(Lifo).max_in_flight(16);
    let (nodes, peak) = grow(Clock::Virtual, lane, 6, || ms(1));
    assert_eq!(nodes, 1_111_111);
    assert!(peak < 2000, "{peak} tasks");
}

#[test]
fn the_bound_holds_with_uneven_waits_and_on_the_real_clock() {
    fastrand::seed(1);
    for clock in [Clock::Virtual, Clock::Real] {
        for lane in [Lane::new(Lifo), Lane::new(DepthFirst)] {
            let delay = || Duration::from_micros(fastrand::u64(20..100));
            let (nodes, peak) = grow(clock, lane.max_in_flight(16), 4, delay);
            assert_eq!(nodes, 11_111);
            assert!(peak < 2000, "{peak} tasks on {clock:?}");
        }
    }
}

#[test]
fn without_a_limit_the_tree_spreads() {
    let (_, peak) = grow(Clock::Virtual, Lane::new(Lifo), 4, || ms(1));
    assert!(peak > 10_000, "{peak} tasks");
}

fn the_limit_is_reached_and_never_passed(order: PolicyKind) {
    simulate(async {
        let lane = Lane::new(order.policy()).max_in_flight(4);
        let (start, waiting) = (Instant::now(), Rc::new(Cell::new(0)));
        let job = |_| {
            let waiting = waiting.clone();
            lane.spawn(async move {
                waiting.update(|count| count + 1);
                assert!(waiting.get() <= 4);
                // Two timers at once, and then another, are still one task in flight.
                join(sleep(ms(3)), sleep(ms(6))).await;
                sleep(ms(4)).await;
                waiting.update(|count| count - 1);
            })
        };
        for outcome in join_all((0..40).map(job)).await {
            outcome.unwrap();
        }
        assert_eq!(start.elapsed(), ms(100));
    });
}

fn an_aborted_task_frees_its_place(order: PolicyKind) {
    simulate(async {
        let lane = Lane::new(order.policy()).max_in_flight(1);
        let blocker = lane.spawn(sleep(Duration::MAX));
        sleep(ms(1)).await;
        let mut next = lane.spawn(async {});
        assert!(timeout(HOUR, &mut next).await.is_err());
        blocker.abort();
        timeout(HOUR, next).await.unwrap().unwrap();
    });
}

fn the_limit_holds_however_a_task_waits(order: PolicyKind) {
    let waits: [fn() -> LocalBoxFuture<'static, ()>; 5] = [
        || {
            FuturesUnordered::from_iter([sleep(ms(1)), sleep(ms(2))])
                .count()
                .map(drop)
                .boxed_local()
        },
        || select(sleep(HOUR), sleep(ms(1))).map(drop).boxed_local(),
        || {
            join(async { sleep(HOUR).now_or_never() }, sleep(ms(1)))
                .map(drop)
                .boxed_local()
        },
        || async { Lane::new(Fifo).spawn(sleep(ms(1))).await.unwrap() }.boxed_local(),
        || {
            join_all([(); 3].map(|()| yield_now()))
                .map(drop)
                .boxed_local()
        },
    ];
    for (index, wait) in waits.into_iter().enumerate() {
        let counts = Rc::new(Cell::new((0, 0)));
        simulate(async {
            let lane = Lane::new(order.policy()).max_in_flight(4);
            let job = |_| {
                let counts = counts.clone();
                lane.spawn(async move {
                    counts.update(|(now, most)| (now + 1, most.max(now + 1)));
                    wait().await;
                    counts.update(|(now, most)| (now - 1, most));
                })
            };
            try_join_all((0..100).map(job)).await.unwrap();
        });
        assert_eq!(counts.get(), (0, 4), "wait {index}");
    }
}

fn a_parent_with_a_timeout_on_its_children_holds_no_place(order: PolicyKind) {
    async fn leaves(depth: u32) -> u32 {
        if depth == 0 {
            sleep(ms(1)).await;
            return 1;
        }
        let children = try_join_all([(); 2].map(|()| spawn(leaves(depth - 1))));
        timeout(HOUR, children).await.unwrap().unwrap().iter().sum()
    }
    simulate(async {
        let (lane, start) = (Lane::new(order.policy()).max_in_flight(1), Instant::now());
        assert_eq!(lane.spawn(leaves(5)).await.unwrap(), 32);
        assert_eq!(start.elapsed(), ms(32));
    });
}

fn a_parent_holds_a_place_again_once_its_children_have_ended(order: PolicyKind) {
    simulate(async {
        let (lane, start) = (Lane::new(order.policy()).max_in_flight(1), Instant::now());
        lane.spawn(async {
            spawn(async {}).await.unwrap();
            spawn(pending::<()>()).abort();
            sleep(HOUR).await;
        });
        sleep(ms(1)).await;
        lane.spawn(async {}).await.unwrap();
        assert_eq!(start.elapsed(), HOUR);

        // A child that outlives its parent frees its own place, and no other.
        lane.spawn(async { drop(spawn(sleep(HOUR))) })
            .await
            .unwrap();
        sleep(ms(1)).await;
        try_join_all([(); 2].map(|()| lane.spawn(async { sleep(HOUR).await })))
            .await
            .unwrap();
        assert_eq!(start.elapsed(), 4 * HOUR);
    });
}

#[test]
#[cfg(all(unix, feature = "net"))]
fn an_abandoned_read_does_not_keep_a_child_from_starting() {
    use futures::AsyncReadExt;

    simulate(async {
        let parent = Lane::new(Fifo).max_in_flight(1).spawn(async {
            let (mut near, _far) = fred_executor::net::UnixStream::pair().unwrap();
            assert!(near.read(&mut [0]).now_or_never().is_none());
            spawn(async { 7 }).await.unwrap()
        });
        assert_eq!(timeout(HOUR, parent).await.unwrap().unwrap(), 7);
    });
}

#[test]
fn a_deadlock_report_names_the_full_lane() {
    let executor = on(Clock::Virtual);
    let (_entered, lane) = (executor.enter(), Lane::new(Fifo).max_in_flight(1));
    let queue = Rc::new(WaitQueue::new());
    let shared = queue.clone();
    let waiter = lane.spawn(async move { shared.wait().await });
    let sibling = lane.spawn(async move { queue.wake_one() });
    let Err(RunError::Deadlock(dump)) = executor.run_all() else {
        panic!("no report")
    };
    let [full] = dump.full_lanes() else {
        panic!("{dump}")
    };
    assert_eq!(
        (full.limit, &full.in_flight, full.held_back),
        (1, &vec![waiter.id()], 1)
    );
    assert_eq!(dump.task(sibling.id()).unwrap().waits, [Wait::FullLane]);
    assert_says(
        dump,
        &[
            "lane 1 is full",
            "max_in_flight(1)",
            "raise",
            "as its lane is full",
        ],
    );

    sibling.abort();
    assert_eq!(executor.dump().full_lanes(), []);
}

#[test]
fn a_full_lane_holds_back_no_other_lane() {
    simulate(async {
        let lane = Lane::new(Fifo).max_in_flight(1);
        let (start, _held) = (Instant::now(), [(); 2].map(|()| lane.spawn(sleep(HOUR))));
        spawn(sleep(ms(1))).await.unwrap();
        assert_eq!(start.elapsed(), ms(1));
    });
}

#[test]
fn a_host_sees_no_work_in_a_full_lane() {
    let executor = on(Clock::Manual);
    let (_entered, lane) = (executor.enter(), Lane::new(Fifo).max_in_flight(2));
    for _ in 0..6 {
        lane.spawn(async { sleep(ms(1)).await });
    }
    for live in [6, 4, 2, 0] {
        executor.tick().unwrap();
        executor.run_until_stalled().unwrap();
        assert_eq!((executor.stats().live, executor.has_work()), (live, false));
        executor.advance(ms(1));
    }
}

#[test]
fn a_limit_of_zero_or_one_set_too_late_is_refused() {
    let zero = panic_of(|| Lane::new(Fifo).max_in_flight(0));
    assert_says(zero.text, &["one at least"]);
    simulate(async {
        let lane = Lane::new(Fifo);
        lane.spawn(async {});
        assert_says(panic_of(|| lane.max_in_flight(1)).text, &["Lane::new"]);
    });
}

#[test]
fn a_child_that_is_spawned_from_an_inner_executor_is_still_a_child() {
    let executor = on(Clock::Virtual);
    let spawner = executor.local_spawner();
    let parent = async move {
        let [child] =
            on(Clock::Virtual).block_on(async { [spawner.try_spawn(async { 7 }).unwrap()] });
        child.await.unwrap()
    };
    let lane = Lane::new(Fifo).max_in_flight(1);
    assert_eq!(executor.run(async { lane.spawn(parent).await.unwrap() }), 7);
}
