// ANCHOR: solver
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use fred_executor::{Lane, policy, run, spawn};
use fred_sync::{OnceCell, mpsc};

use crate::scales::{WEIGHTS, count};

/// Answers each load once, however many tasks ask.
pub struct Solver {
    answers: RefCell<HashMap<u32, Rc<OnceCell<u64>>>>,
    searches: Lane,
}

impl Solver {
    pub fn new() -> Rc<Self> {
        Rc::new(Self {
            answers: RefCell::default(),
            searches: Lane::new(policy::Lifo),
        })
    }

    pub async fn ways(&self, load: u32) -> u64 {
        // The borrow ends with this statement, before anything is awaited.
        let answer = Rc::clone(self.answers.borrow_mut().entry(load).or_default());
        let search = || async {
            println!("searching for {load} g");
            self.searches.spawn(count(WEIGHTS, load)).await.unwrap()
        };
        *answer.get_or_init(search).await
    }
}
// ANCHOR_END: solver

// ANCHOR: main
pub fn main() {
    run(async {
        let solver = Solver::new();
        let (results, mut inbox) = mpsc::channel(2);
        for load in [60, 10, 60, 60] {
            let (solver, results) = (Rc::clone(&solver), results.clone());
            spawn(async move {
                results.send((load, solver.ways(load).await)).await.unwrap()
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
