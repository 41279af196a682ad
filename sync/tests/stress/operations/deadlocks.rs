//! A deadlock that is built on purpose in an inner executor, so that its report is known exactly.

use std::future::pending;
use std::pin::pin;
use std::rc::Rc;

use fred_executor::diagnostics::{Dump, Wait};
use fred_executor::task::Id;
use fred_executor::{Executor, Lane, RunError, spawn};
use fred_sync::{Barrier, Mutex};

use super::Actor;
use crate::failures::{self, Cause};
use crate::policies;
use crate::world::{any_of, one_in};

/// Checks one part of the report.
type Expectation = Box<dyn FnOnce(&Dump)>;

pub async fn deadlock_inner_executor(_: Actor) {
    // It takes as long as many other operations.
    if !one_in(20) {
        return;
    }
    let builder = Executor::builder().policy(policies::built_in());
    let executor = builder.capacity(0).build();
    let mut parts = [
        lock_ring,
        unclaimed_grant,
        full_lane,
        paused_lane,
        unread_panics,
    ];
    fastrand::shuffle(&mut parts);
    let expectations = parts.map(|build| build(&executor));
    let error = match fastrand::u8(..3) {
        0 => executor.run_all(),
        1 => executor.try_block_on(pending()),
        _ => executor.try_run(pending()),
    };
    let error = error.unwrap_err();
    failures::note_error(&error);
    let mut errors = std::iter::once(&error).chain(error.others());
    let Some(RunError::Deadlock(dump)) = errors.find(|it| matches!(it, RunError::Deadlock(_)))
    else {
        panic!("a deadlock was lost: {error}");
    };
    expectations.into_iter().for_each(|check| check(dump));
    if one_in(2)
        && let Err(error) = executor.shutdown()
    {
        failures::note_error(&error);
    }
}

fn lock_ring(executor: &Executor) -> Expectation {
    let size = fastrand::usize(1..5);
    let locks = Vec::from_iter((0..size).map(|_| Mutex::new(())));
    let shared = Rc::new((locks, Barrier::new(size)));
    let start = |index: usize| {
        let shared = Rc::clone(&shared);
        let task = executor.spawn(async move {
            let (locks, barrier) = &*shared;
            let _own = locks[index].lock().await;
            barrier.wait().await;
            drop(locks[(index + 1) % size].lock().await);
        });
        task.id()
    };
    let ring: Vec<Id> = (0..size).map(start).collect();
    Box::new(move |dump| {
        let is_true = matches!(dump.cycles(), [it] if it.tasks == ring && it.is_closed);
        assert!(is_true, "the one cycle is {ring:?}:\n{dump}");
    })
}

fn unclaimed_grant(executor: &Executor) -> Expectation {
    let mutex = Rc::new(Mutex::new(()));
    let _guard = mutex.try_lock().unwrap();
    let [grantee, waiter] = [true, false].map(|loses_arm| {
        let mutex = Rc::clone(&mutex);
        let task = executor.spawn(async move {
            let mut lock = pin!(mutex.lock());
            if loses_arm {
                assert!(futures::poll!(&mut lock).is_pending());
                pending::<()>().await;
            }
            drop(lock.await);
        });
        executor.run_until_stalled().unwrap();
        task.id()
    });
    Box::new(move |dump| {
        let is_true = matches!(
            dump.task(waiter).unwrap().waits[..],
            [Wait::Granted { task, is_exclusive: true, .. }] if task == Some(grantee)
        );
        assert!(is_true, "the mutex is granted to {grantee}:\n{dump}");
        assert_eq!(dump.task(grantee).unwrap().waits, []);
    })
}

fn full_lane(executor: &Executor) -> Expectation {
    let (limit, held_back) = (fastrand::usize(1..4), fastrand::usize(1..4));
    let lane = Lane::new(policies::built_in()).max_in_flight(limit);
    let _entered = executor.enter();
    (0..limit + held_back).for_each(|_| drop(lane.spawn(pending::<()>())));
    Box::new(move |dump| {
        let expected = (limit, held_back);
        let is_true =
            matches!(dump.full_lanes(), [it] if (it.in_flight.len(), it.held_back) == expected);
        assert!(is_true, "the one full lane has {expected:?}:\n{dump}");
    })
}

fn paused_lane(executor: &Executor) -> Expectation {
    let lane = Lane::new(policies::built_in()).max_in_flight(any_of([1, usize::MAX]));
    let _entered = executor.enter();
    let is_paused_first = one_in(2);
    if is_paused_first {
        lane.pause();
    }
    let [kept, aborted] = [(); 2].map(|()| lane.spawn(async { panic!("a paused task ran") }));
    if !is_paused_first {
        lane.pause();
    }
    aborted.abort();
    let (kept, aborted) = (kept.id(), aborted.id());
    Box::new(move |dump| {
        let kept = dump.task(kept).unwrap();
        let is_true = kept.waits == [Wait::PausedLane] && dump.paused_lanes() == [kept.lane];
        assert!(is_true, "the one paused lane is {}:\n{dump}", kept.lane);
        assert!(dump.task(aborted).is_none(), "a pause kept an aborted task");
    })
}

fn unread_panics(executor: &Executor) -> Expectation {
    let count = fastrand::usize(..4);
    executor.spawn(async move {
        let panic = |_| spawn(async { failures::throw(Cause::Certain) });
        let _unread = Vec::from_iter((0..count).map(panic));
        pending::<()>().await;
    });
    Box::new(move |dump| assert_eq!(dump.unread_failures().len(), count, "{dump}"))
}
