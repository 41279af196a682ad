// ANCHOR: visit
use std::cell::RefCell;
use std::rc::Rc;

use fred_executor::policy::{self, AnyPolicy};
use fred_executor::{Executor, task};

type Log = Rc<RefCell<Vec<String>>>;

/// Chooses to use (`+`) or leave (`-`) each of two weights.
/// Notes when each task starts.
async fn visit(choices: String, log: Log) {
    log.borrow_mut().push(choices.clone());
    if choices.len() > 2 {
        return;
    }
    let children = [('+', 100), ('-', 200)].map(|(choice, priority)| {
        let child = visit(format!("{choices}{choice}"), Rc::clone(&log));
        task::Builder::new().priority(priority).spawn(child)
    });
    for child in children {
        child.await.unwrap();
    }
}
// ANCHOR_END: visit

// ANCHOR: main
pub fn main() {
    let policies: [AnyPolicy; 5] = [
        policy::Fifo.into(),
        policy::Lifo.into(),
        policy::DepthFirst.into(),
        policy::Priority.into(),
        policy::Random::new(1).into(),
    ];
    for policy in policies {
        print!("{:<11}", format!("{policy:?}"));
        let log = Log::default();
        Executor::builder()
            .policy(policy)
            .build()
            .run(visit("*".into(), Rc::clone(&log)));
        println!("{}", log.borrow().join(" "));
    }
}
// ANCHOR_END: main
