use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use fred_executor::policy::{Policy, Ready};
use fred_executor::{Lane, run, task};

use crate::scales::{WEIGHTS, ways};

type Loads = Rc<RefCell<HashMap<task::Id, u32>>>;

/// The lightest load first, and equal loads in the order in which they came.
#[derive(Default)]
struct LightestFirst {
    loads: Loads,
    ready: BTreeMap<(u32, u64), Ready>,
    arrivals: u64,
}

impl Policy for LightestFirst {
    fn push(&mut self, task: Ready) {
        let load = self.loads.borrow().get(&task.id()).copied().unwrap_or(0);
        self.arrivals += 1;
        self.ready.insert((load, self.arrivals), task);
    }

    fn pop(&mut self) -> Option<Ready> {
        self.ready.pop_first().map(|(_, task)| task)
    }
}

pub fn main() {
    run(async {
        let policy = LightestFirst::default();
        let loads = Rc::clone(&policy.loads);
        let lane = Lane::new(policy);
        let tasks = [110, 5, 60].map(|load| {
            let task = lane.spawn(async move {
                println!("{load} g: {} ways", ways(WEIGHTS, load))
            });
            // In time: the policy hears of the task only after this poll.
            loads.borrow_mut().insert(task.id(), load);
            task
        });
        for task in tasks {
            task.await.unwrap();
        }
    });
}
