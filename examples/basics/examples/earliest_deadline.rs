//! A scheduling policy of your own, in safe code: earliest deadline first.
//!
//! `cargo run --example earliest_deadline`

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use fred_executor::policy::{AnyPolicy, Fifo, Policy, Ready};
use fred_executor::task::Id;
use fred_executor::{Executor, JoinHandle, current, spawn, yield_now};

/// Time, counted in steps of work so that every run is the same.
type Step = u32;

/// The deadline of each live task that has one. The policy and the spawning code share it.
#[derive(Clone, Default)]
struct Deadlines(Rc<RefCell<HashMap<Id, Step>>>);

impl Deadlines {
    fn spawn<T: 'static>(
        &self,
        due: Step,
        job: impl Future<Output = T> + 'static,
    ) -> JoinHandle<T> {
        let deadlines = self.clone();
        let handle = spawn(async move {
            let output = job.await;
            deadlines.0.borrow_mut().remove(&current().id());
            output
        });
        // This is in time: a policy hears of a task only after the poll that spawned it.
        self.0.borrow_mut().insert(handle.id(), due);
        handle
    }
}

#[derive(Default)]
struct EarliestDeadlineFirst {
    deadlines: Deadlines,
    /// Ordered by deadline, and by arrival among equals.
    ready: BTreeMap<(Step, u64), Ready>,
    arrivals: u64,
}

impl Policy for EarliestDeadlineFirst {
    fn push(&mut self, task: Ready) {
        let due = self.deadlines.0.borrow().get(&task.id()).copied();
        self.arrivals += 1;
        self.ready
            .insert((due.unwrap_or(Step::MAX), self.arrivals), task);
    }

    fn pop(&mut self) -> Option<Ready> {
        self.ready.pop_first().map(|(_, task)| task)
    }
}

#[derive(Clone, Copy)]
struct Job {
    name: &'static str,
    cost: Step,
    due: Step,
}

#[rustfmt::skip]
const JOBS: [Job; 4] = [
    Job { name: "backup", cost: 8, due: 20 },
    Job { name: "report", cost: 5, due: 12 },
    Job { name: "video", cost: 4, due: 7 },
    Job { name: "audio", cost: 2, due: 3 },
];

/// Does the job a step at a time, and returns when it finished.
async fn work(job: Job, clock: Rc<Cell<Step>>) -> Step {
    for _ in 0..job.cost {
        yield_now().await;
        clock.update(|now| now + 1);
    }
    clock.get()
}

/// Runs all of `JOBS` at once, and returns when each finished.
fn finish_times(policy: impl Into<AnyPolicy>, deadlines: &Deadlines) -> Vec<Step> {
    Executor::builder().policy(policy).build().run(async {
        let clock = Rc::new(Cell::new(0));
        let mut times = Vec::new();
        for handle in JOBS.map(|job| deadlines.spawn(job.due, work(job, clock.clone()))) {
            times.push(handle.await.expect("jobs do not panic"));
        }
        times
    })
}

fn under_fifo() -> Vec<Step> {
    finish_times(Fifo, &Deadlines::default())
}

fn under_earliest_deadline_first() -> Vec<Step> {
    let policy = EarliestDeadlineFirst::default();
    let deadlines = policy.deadlines.clone();
    finish_times(policy, &deadlines)
}

fn main() {
    for (policy, times) in [
        ("Fifo", under_fifo()),
        ("Earliest deadline first", under_earliest_deadline_first()),
    ] {
        println!("{policy}");
        for (Job { name, due, .. }, done) in JOBS.into_iter().zip(times) {
            let verdict = if done <= due { "on time" } else { "late" };
            println!("  {name:<7} due at {due:>2}, done at {done:>2}: {verdict}");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn late_jobs(times: Vec<Step>) -> usize {
        let jobs = JOBS.iter().zip(times);
        jobs.filter(|(job, done)| *done > job.due).count()
    }

    #[test]
    fn jobs_finish_in_the_order_of_their_deadlines() {
        assert_eq!(under_earliest_deadline_first(), [19, 11, 6, 2]);
    }

    #[test]
    fn it_meets_the_deadlines_that_fifo_misses() {
        assert_eq!(late_jobs(under_fifo()), 3);
        assert_eq!(late_jobs(under_earliest_deadline_first()), 0);
    }
}
