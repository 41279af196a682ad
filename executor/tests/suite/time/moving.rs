//! A sleep that goes between tasks, executors and threads, or outlives its executor.

use std::pin::Pin;
use std::thread;

use fred_executor::time::{Clock, Instant, Sleep, sleep};
use fred_executor::{Executor, spawn};
use futures::poll;

use crate::support::Wakes;
use crate::support::{HOUR, ms, on, simulate};

fn armed_on(executor: &Executor, duration: std::time::Duration) -> Sleep {
    let _entered = executor.enter();
    let mut sleep = sleep(duration);
    assert!(Wakes::new().poll(&mut sleep).is_pending());
    sleep
}

#[test]
fn one_made_outside_counts_from_its_first_poll_on_a_simulated_clock() {
    let executor = on(Clock::Virtual);
    executor.advance(5 * HOUR);
    let start = executor.now();
    executor.block_on(sleep(HOUR));
    assert_eq!(executor.now() - start, HOUR);
}

#[test]
fn one_handed_to_another_task_wakes_that_task() {
    simulate(async {
        let (start, mut sleep) = (Instant::now(), sleep(HOUR));
        assert!(poll!(&mut sleep).is_pending());
        spawn(sleep).await.unwrap();
        assert_eq!(start.elapsed(), HOUR);
    });
}

#[test]
fn one_polled_under_another_executor_moves_there() {
    let first = on(Clock::Manual);
    let sleep = armed_on(&first, HOUR);
    let deadline = sleep.deadline();
    let woke_at = thread::spawn(|| {
        simulate(async {
            sleep.await;
            Instant::now()
        })
    });
    assert_eq!(woke_at.join().unwrap(), deadline);
    first.run_until_stalled().unwrap();
    assert_eq!(first.next_deadline(), None);
}

#[test]
fn one_dropped_on_another_thread_does_not_move_the_virtual_clock() {
    let executor = on(Clock::Virtual);
    let sleep = armed_on(&executor, HOUR);
    assert_eq!(executor.next_deadline(), Some(sleep.deadline()));
    thread::spawn(|| drop(sleep)).join().unwrap();
    executor.run_until_stalled().unwrap();
    assert_eq!(executor.next_deadline(), None);
}

#[test]
fn one_reset_on_another_thread_has_its_waiter_poll_again() {
    let (executor, wakes) = (on(Clock::Manual), Wakes::new());
    let mut sleep = armed_on(&executor, HOUR);
    let _entered = executor.enter();
    assert!(wakes.poll(&mut sleep).is_pending());
    let sooner = executor.now() + ms(1);
    thread::scope(|scope| _ = scope.spawn(|| Pin::new(&mut sleep).reset(sooner)));
    executor.run_until_stalled().unwrap();
    assert_eq!(wakes.count(), 1);
    assert!(wakes.poll(&mut sleep).is_pending());
    assert_eq!(executor.next_deadline(), Some(sooner));
}

#[test]
fn one_that_outlives_its_executor_touches_no_stranger() {
    let orphans = [(); 3].map(|()| armed_on(&on(Clock::Manual), HOUR));
    let [dropped, mut reset, awaited] = orphans;
    // This one is likely to get the same id, and its first timer the same place.
    let heir = on(Clock::Virtual);
    let (start, stranger) = (heir.now(), heir.spawn(sleep(2 * HOUR)));
    heir.run_until_stalled().unwrap();
    heir.block_on(async {
        drop(dropped);
        Pin::new(&mut reset).reset(start);
        let deadline = awaited.deadline();
        awaited.await;
        assert_eq!(Instant::now(), deadline);
        assert!(!stranger.is_finished());
    });
    assert_eq!(heir.next_deadline(), Some(start + 2 * HOUR));
}

#[test]
fn a_foreign_waiter_is_woken_when_the_executor_goes() {
    let (executor, wakes) = (on(Clock::Real), Wakes::new());
    let mut sleep = sleep(HOUR);
    assert!(executor.block_on(async { wakes.poll(&mut sleep).is_pending() }));
    drop(executor);
    assert_eq!(wakes.count(), 1);
}

#[test]
fn a_forgotten_one_costs_a_spurious_poll_at_most() {
    let executor = on(Clock::Virtual);
    let start = executor.now();
    executor.spawn(async {
        let mut sleep = sleep(ms(1));
        assert!(poll!(&mut sleep).is_pending());
        std::mem::forget(sleep);
    });
    executor.run_all().unwrap();
    executor.block_on(executor.spawn(sleep(HOUR))).unwrap();
    assert_eq!(executor.now() - start, HOUR);
}
