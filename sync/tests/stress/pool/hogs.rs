//! Tasks that keep every worker busy for as long as an episode needs.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;

use fred_executor::pool::{Spawner, TaskBuilder};
use fred_executor::yield_now;

use super::Child;
use crate::ledger;
use crate::world::one_in;

pub const PRIORITY: u8 = 128;

/// What a hog does over and over.
#[derive(Clone, Copy)]
pub enum Step {
    Yield,
    /// It spawns a task of a higher priority, and waits for it.
    HandOver,
}

pub struct Hogs {
    must_stop: Arc<AtomicBool>,
    tasks: Vec<Child>,
}

impl Hogs {
    /// Returns once they all run.
    pub fn start(pool: &Spawner, step: Step) -> Self {
        let must_stop = Arc::new(AtomicBool::new(false));
        let (started, starts) = mpsc::channel();
        let start = |_| {
            let (must_stop, started) = (Arc::clone(&must_stop), started.clone());
            Child::start(pool, PRIORITY, |_| async move {
                started.send(()).unwrap();
                while !must_stop.load(Relaxed) {
                    step.take().await;
                }
            })
        };
        let tasks = Vec::from_iter((0..pool.workers() + fastrand::usize(..2)).map(start));
        starts.iter().take(tasks.len()).for_each(drop);
        Self { must_stop, tasks }
    }

    pub fn stop(self) {
        self.must_stop.store(true, Relaxed);
        self.tasks.into_iter().for_each(Child::join);
    }
}

impl Step {
    async fn take(self) {
        // With few cores, or under valgrind, the other threads would hardly run.
        if one_in(16) {
            thread::yield_now();
        }
        match self {
            Self::Yield => yield_now().await,
            Self::HandOver => {
                ledger::note_unlisted_task();
                let step = TaskBuilder::new().priority(PRIORITY + 1).spawn(async {});
                step.await.unwrap();
            }
        }
    }
}
