//! A lane's `max_in_flight`.

use std::cell::Cell;
use std::rc::Rc;

use fred_executor::interrupt::{Alarm, set_alarm};
use fred_executor::policy::{DepthFirst, Fifo, Lifo};
use fred_executor::time::{Clock, Duration, Instant, sleep, timeout};
use fred_executor::{Lane, WaitQueue, spawn, stats, yield_now};
use futures::FutureExt;
use futures::future::{join, join_all};

use crate::support::{Order, assert_says, panic_of};
use crate::{HOUR, ms, on, simulate};

under_every_policy!(
    the_limit_is_reached_and_never_passed,
    an_aborted_task_frees_its_place,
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

fn the_limit_is_reached_and_never_passed(order: Order) {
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

fn an_aborted_task_frees_its_place(order: Order) {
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

#[test]
fn a_task_that_waits_for_another_task_is_not_in_flight() {
    simulate(async {
        let (lane, queue) = (Lane::new(Fifo).max_in_flight(1), Rc::new(WaitQueue::new()));
        let shared = queue.clone();
        let waiter = lane.spawn(async move {
            sleep(ms(1)).await;
            shared.wait().await;
        });
        lane.spawn(async move {
            while !queue.wake_one() {
                yield_now().await;
            }
        });
        timeout(HOUR, waiter).await.unwrap().unwrap();
    });
}

/// Polls what `wait` makes once, drops it, and then needs the lane's only place for a child.
fn assert_giving_up_frees_the_place<F: Future>(wait: impl FnOnce() -> F + 'static) {
    let executor = fred_executor::Executor::new();
    let _entered = executor.enter();
    let parent = Lane::new(Fifo).max_in_flight(1).spawn(async {
        assert!(wait().now_or_never().is_none());
        spawn(async {}).await.unwrap();
    });
    executor.run_until_stalled().unwrap();
    assert!(parent.is_finished());
}

#[test]
fn a_timer_given_up_in_the_same_poll_takes_no_place() {
    assert_giving_up_frees_the_place(|| sleep(HOUR));
}

#[test]
fn setting_an_alarm_takes_no_place() {
    assert_giving_up_frees_the_place(|| {
        set_alarm(Alarm::After(HOUR));
        std::future::pending::<()>()
    });
}

#[test]
#[cfg(feature = "net")]
fn a_socket_wait_given_up_in_the_same_poll_takes_no_place() {
    assert_giving_up_frees_the_place(|| async {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let listener = fred_executor::net::TcpListener::from_std(listener).unwrap();
        listener.accept().await
    });
}

#[test]
#[cfg(feature = "blocking")]
fn a_blocking_job_given_up_in_the_same_poll_takes_no_place() {
    assert_giving_up_frees_the_place(|| fred_executor::spawn_blocking(|| ()));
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
