//! A round on a worker pool: a few episodes, and then a shutdown in which tasks fail together.

mod hogs;
mod starvation;
mod trees;

use std::future::pending;
use std::time::Duration;

use fred_executor::OnPanic;
use fred_executor::pool::{JoinHandle, Order, Pool, Spawner, TaskBuilder};

use crate::failures;
use crate::ledger::{self, Serial};
use crate::subject::{self, LastWords, Output};
use crate::world::{any_of, one_in};

pub const MOST_WORKERS: usize = 3;

pub fn live(seed: u64) -> OnPanic {
    fastrand::seed(seed);
    let on_panic = any_of([OnPanic::Stop, OnPanic::Continue]);
    let pool = Pool::builder()
        .workers(fastrand::usize(1..=MOST_WORKERS))
        .policy(any_of([Order::Fifo, Order::Lifo]))
        .quantum(Duration::from_micros(any_of([0, 1000])))
        .on_unobserved_panic(on_panic)
        .build()
        .unwrap();
    for _ in 0..fastrand::u8(1..5) {
        match fastrand::u8(..6) {
            0 => starvation::spawn_among_handovers(&pool),
            1 => starvation::block_a_worker(&pool),
            2 | 3 => starvation::end_queued_tasks(&pool),
            _ => {
                let may_fail = on_panic == OnPanic::Continue;
                trees::plant(&pool, may_fail)
                    .into_iter()
                    .for_each(Child::join);
            }
        }
    }
    shut_down(pool);
    on_panic
}

struct Child {
    serial: Serial,
    handle: JoinHandle<Output>,
}

impl Child {
    fn start<F>(pool: &Spawner, priority: u8, body: impl FnOnce(Serial) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        ledger::count(|tally| tally.operations += 1);
        let serial = Serial::next();
        let (body, last_words) = (body(serial), LastWords(serial));
        let task = async move {
            body.await;
            // This comes first, as Rust leaks a returned value if a local's destructor panics.
            drop(last_words);
            Output::new(serial)
        };
        let handle = TaskBuilder::new().priority(priority).spawn_on(task, pool);
        Self { serial, handle }
    }

    /// Blocks this thread.
    fn join(self) {
        subject::check(self.serial, self.handle.join());
    }
}

fn shut_down(pool: Pool) {
    ledger::set_clearing(true);
    let start_bomb = |_| {
        Child::start(&pool, trees::random_priority(), |serial| {
            serial.note(|task| task.panics_in_drop = true);
            pending()
        })
    };
    // The pool is still open, so these are dropped by its workers.
    let mut children = Vec::from_iter((0..fastrand::u8(..5)).map(start_bomb));
    children.extend(trees::plant(&pool, true));
    children.retain(|_| one_in(2));
    if let Some(child) = children.pop_if(|child| !child.serial.record().panics_in_drop) {
        child.join();
    }
    let outcome = match fastrand::u8(..3) {
        0 => pool.shutdown().map(Some),
        1 => pool.shutdown_timeout(Duration::from_secs(3600)).map(Some),
        _ => {
            drop(pool);
            Ok(None)
        }
    };
    match outcome {
        Ok(Some(report)) => {
            let counts = (report.finished + report.cancelled, report.abandoned_workers);
            assert_eq!(counts, (ledger::task_count(), 0), "{report}");
        }
        Ok(None) => {}
        Err(error) => failures::note_error(&error),
    }
    for child in children {
        assert!(child.handle.is_finished(), "a task outlived its pool");
        if one_in(2) {
            child.join();
        }
    }
}
