use std::collections::VecDeque;

use fred_executor::policy::{Policy, Ready, Reason};
use fred_executor::{Executor, yield_now};

/// Finishes what has been started before it starts anything new.
#[derive(Default)]
struct StartedFirst {
    started: VecDeque<Ready>,
    new: VecDeque<Ready>,
}

impl Policy for StartedFirst {
    fn push(&mut self, task: Ready) {
        match task.reason() {
            Reason::Spawned => self.new.push_back(task),
            _ => self.started.push_back(task),
        }
    }

    fn pop(&mut self) -> Option<Ready> {
        self.started.pop_front().or_else(|| self.new.pop_front())
    }
}

pub fn main() {
    let executor = Executor::builder().policy(StartedFirst::default()).build();
    for load in [5, 60] {
        executor.spawn(async move {
            println!("{load} g goes on");
            yield_now().await;
            println!("{load} g comes off");
        });
    }
    executor.run_all().unwrap();
}
