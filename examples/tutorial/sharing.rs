// ANCHOR: solver
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use fred_executor::{Lane, Scope, policy, task};
use fred_sync::{OnceCell, mpsc};

use crate::scales::{WEIGHTS, count};

/// Answers each load once, however many tasks ask.
pub struct Solver {
    answers: RefCell<HashMap<u32, Rc<OnceCell<u64>>>>,
    searches: Lane,
}

impl Solver {
    pub fn new() -> Self {
        Self {
            answers: RefCell::default(),
            searches: Lane::new(policy::Lifo),
        }
    }

    pub async fn ways<'s>(&self, scope: &'s Scope<'s, '_>, load: u32) -> u64 {
        // The borrow ends with this statement, before anything is awaited.
        let answer = Rc::clone(self.answers.borrow_mut().entry(load).or_default());
        let search = || async {
            println!("searching for {load} g");
            let in_lane = task::Builder::new().lane(&self.searches);
            let search = in_lane.spawn_scoped(scope, count(scope, WEIGHTS, load));
            search.await.unwrap()
        };
        *answer.get_or_init(search).await
    }
}
// ANCHOR_END: solver

// ANCHOR: main
pub fn main() {
    let solver = &Solver::new();
    fred_executor::scope(async |scope| {
        let (results, mut inbox) = mpsc::channel(2);
        for load in [60, 10, 60, 60] {
            let results = results.clone();
            scope.spawn(async move {
                let ways = solver.ways(scope, load).await;
                results.send((load, ways)).await.unwrap();
            });
        }
        // The channel ends when its last sender is dropped.
        drop(results);
        while let Some((load, ways)) = inbox.recv().await {
            println!("{load} g: {ways} ways");
        }
    });
}
// ANCHOR_END: main
