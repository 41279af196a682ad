//! The jobs that wait for a thread, in the order of their spawns.
//!
//! The `blocking` crate wakes a thread for each call that it is given, which costs many times what a
//! short job does. So it is given *runners*, each of which runs jobs until there is none. While any
//! job waits, a runner that has yet to start is on its way, so no job waits for another to end.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::base::{IgnorePoison, Trim};
use crate::task::remote_handle::BlockingJob;

/// At most this many runners are on their way at once. Each that starts sends for the next.
const MAX_ON_THE_WAY: usize = 2;
/// A runner ends after this many jobs, so that the crate's other users get a share of its threads.
const JOBS_PER_RUNNER: usize = 256;

struct Queue {
    jobs: VecDeque<Arc<dyn BlockingJob>>,
    runners_on_the_way: usize,
}

fn lock() -> MutexGuard<'static, Queue> {
    static QUEUE: Mutex<Queue> = Mutex::new(Queue {
        jobs: VecDeque::new(),
        runners_on_the_way: 0,
    });
    QUEUE.lock().ignore_poison()
}

pub(super) fn push(job: Arc<dyn BlockingJob>) {
    let mut queue = lock();
    queue.jobs.push_back(job);
    unlock_and_staff(queue);
}

/// Sends for a runner, unless enough are on their way.
fn unlock_and_staff(mut queue: MutexGuard<'_, Queue>) {
    if queue.runners_on_the_way < queue.jobs.len().min(MAX_ON_THE_WAY) {
        queue.runners_on_the_way += 1;
        drop(queue);
        ::blocking::unblock(run_jobs).detach();
    }
}

fn run_jobs() {
    for turn in 0..JOBS_PER_RUNNER {
        let mut queue = lock();
        queue.runners_on_the_way -= usize::from(turn == 0);
        let Some(job) = queue.jobs.pop_front() else {
            return;
        };
        queue.jobs.trim(0);
        unlock_and_staff(queue);
        job.run();
    }
}
