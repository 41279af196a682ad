//! Episodes that end only if the pool attends to some tasks while hogs keep it busy.

use std::future::pending;
use std::sync::mpsc;
use std::thread;

use fred_executor::interrupt::Interrupter;
use fred_executor::pool::Spawner;
use fred_executor::{Task, current, yield_now};
use futures::channel::oneshot;

use super::Child;
use super::hogs::{self, Hogs, Step};
use crate::failures::{self, Cause};
use crate::ledger::Serial;
use crate::world::{any_of, one_in};

/// The hogs' equals come from outside the pool, as spawns and as wake-ups.
pub fn spawn_among_handovers(pool: &Spawner) {
    let hogs = Hogs::start(pool, Step::HandOver);
    let start = |_| {
        let (wake, woken) = oneshot::channel();
        let child = Child::start(pool, hogs::PRIORITY, |_| async { woken.await.unwrap() });
        (child, wake)
    };
    for (child, wake) in Vec::from_iter((0..fastrand::u8(1..4)).map(start)) {
        wake.send(()).unwrap();
        child.join();
    }
    hogs.stop();
}

/// A task blocks its worker until another worker has taken over its child.
pub fn block_a_worker(pool: &Spawner) {
    if pool.workers() == 1 {
        return;
    }
    let hogs = Hogs::start(pool, any_of([Step::Yield, Step::HandOver]));
    let blocker = Child::start(pool, hogs::PRIORITY, |_| async {
        let (done, wait) = mpsc::channel();
        Child::start(&Spawner::current(), hogs::PRIORITY, |_| async move {
            done.send(()).unwrap();
        });
        wait.recv().unwrap();
    });
    blocker.join();
    hogs.stop();
}

/// Tasks below the hogs' priority, whose turn never comes, are aborted, failed or promoted.
pub fn end_queued_tasks(pool: &Spawner) {
    let (sender, introductions) = mpsc::channel();
    let start_early = |_| {
        let (sender, is_ready) = (sender.clone(), !one_in(3));
        let child = Child::start(pool, 0, |_| async move {
            sender.send((current(), Interrupter::current())).unwrap();
            if !is_ready {
                pending::<()>().await;
            }
            while current().priority() == 0 {
                thread::yield_now();
                yield_now().await;
            }
        });
        (child, introductions.recv().unwrap(), is_ready)
    };
    let started = Vec::from_iter((0..fastrand::u8(1..4)).map(start_early));
    let hogs = Hogs::start(pool, any_of([Step::Yield, Step::HandOver]));
    let start_late = |_| {
        let is_outranked = pool.workers() == 1;
        Child::start(pool, fastrand::u8(..hogs::PRIORITY), |_| async move {
            assert!(!is_outranked, "a task ran before one of a higher priority");
            pending().await
        })
    };
    let unstarted = Vec::from_iter((0..fastrand::u8(..4)).map(start_late));
    unstarted.into_iter().for_each(abort);
    for (child, (task, interrupter), is_ready) in started {
        match fastrand::u8(..3) {
            0 if is_ready => {
                task.set_priority(any_of([hogs::PRIORITY, u8::MAX]));
                child.join();
            }
            1 => abort(child),
            _ => {
                fail(child.serial, &task, &interrupter);
                child.join();
            }
        }
    }
    hogs.stop();
}

fn abort(child: Child) {
    child.serial.note(|task| task.may_be_cancelled = true);
    if one_in(3) {
        child.handle.abort();
        return child.join();
    }
    let (serial, button) = (child.serial, child.handle.abort_handle());
    let kept = one_in(2).then_some(child);
    button.abort();
    while !button.is_finished() {
        thread::yield_now();
    }
    assert!(serial.record().is_dropped, "a task ended before its drop");
    kept.into_iter().for_each(Child::join);
}

fn fail(serial: Serial, task: &Task, interrupter: &Interrupter) {
    serial.note(|task| {
        task.was_failed = true;
        task.panics_in_drop = one_in(3);
    });
    interrupter.fail(task, failures::plan(Cause::AimedAt(Some(serial))));
}
