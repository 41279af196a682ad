//! `compare_policies`.

use std::cell::Cell;
use std::future::pending;
use std::panic::resume_unwind;

use fred_executor::policy::{Fifo, Lifo, Priority};
use fred_executor::testing::{Comparer, Outcome, compare_policies, compare_policies_scoped};
use fred_executor::time::{Clock, sleep};
use fred_executor::{spawn, task, yield_now};

use crate::support::{HOUR, UserQueue, assert_says, ms};

async fn tree(depth: u32) {
    if depth > 0 {
        for child in [(); 2].map(|()| spawn(tree(depth - 1))) {
            child.await.unwrap();
        }
    }
}

fn only_fifo() -> Comparer {
    Comparer::without_policies().policy("Fifo", || Fifo)
}

#[test]
fn each_built_in_policy_gets_a_row_of_its_own_figures() {
    let comparison = compare_policies(|| tree(10));
    let names: Vec<_> = comparison.rows().iter().map(|row| &*row.policy).collect();
    assert_eq!(
        names,
        [
            "Fifo",
            "Lifo",
            "DepthFirst",
            "Adaptive",
            "Ranked",
            "Priority",
            "Random"
        ]
    );
    for row in comparison.rows() {
        assert_eq!((&row.outcome, row.spawned), (&Outcome::Finished, 2046));
        assert!(row.polls > 2046 && !row.time.is_zero());
        assert!(row.waits.median <= row.waits.p99 && row.waits.p99 <= row.waits.longest);
    }
    let [fifo, lifo] = ["Fifo", "Lifo"].map(|name| comparison.row(name).unwrap());
    assert!(fifo.peak_live > 1000 && lifo.peak_live < 25 && lifo.waits.median < fifo.waits.median);

    let table = comparison.to_string();
    assert_says(
        &table,
        &[
            "policy",
            "time",
            "spawned",
            "polls",
            "peak live",
            "median wait",
            "p99 wait",
            "longest wait",
        ],
    );
    let widths: Vec<_> = table
        .lines()
        .take(8)
        .map(|line| line.chars().count())
        .collect();
    assert_eq!(widths, [widths[0]; 8], "{table}");
}

#[test]
fn the_table_says_in_words_that_a_task_ran_next() {
    let table = only_fifo()
        .policy("Lifo", || Lifo)
        .run(|| tree(6))
        .to_string();
    let [_, fifo, lifo, note] = Vec::from_iter(table.lines())[..] else {
        panic!("{table}")
    };
    // Under `Lifo` only the older child of each pair waits, which is enough to show in the p99.
    assert_eq!(
        [fifo, lifo].map(|row| row.matches("no wait").count()),
        [0, 1],
        "{table}"
    );
    assert_eq!(
        note,
        "no wait: the task ran next, with no other poll in between"
    );
    assert_eq!(only_fifo().run(|| tree(6)).to_string().lines().count(), 2);
}

#[test]
fn a_wait_lasts_from_ready_to_polled() {
    let comparison = only_fifo().clock(Clock::Virtual).run(|| async {
        let slow = spawn(async { std::thread::sleep(ms(20)) });
        spawn(async {}).await.unwrap();
        slow.await.unwrap();
        for _ in 0..1000 {
            sleep(HOUR).await;
        }
    });
    let waits = comparison.rows()[0].waits;
    assert!(waits.longest >= ms(20) && waits.p99.is_zero(), "{waits:?}");
}

#[test]
fn scoped_runs_borrow_and_a_users_policy_can_join() {
    let runs = Cell::new(0);
    let count = || runs.update(|runs| runs + 1);
    compare_policies_scoped(async |scope| drop(scope.spawn(async { count() })));
    assert_eq!(runs.take(), 14);
    let comparison = Comparer::new()
        .policy("mine", UserQueue::default)
        .run(|| async { count() });
    assert_eq!(
        (runs.get(), &comparison.row("mine").unwrap().outcome),
        (16, &Outcome::Finished)
    );
}

#[test]
fn a_policy_under_which_it_explodes_is_a_row_that_says_so() {
    let comparison = only_fifo()
        .policy("Lifo", || Lifo)
        .max_tasks(5000)
        .run(|| tree(15));
    let [fifo, lifo] = comparison.rows() else {
        panic!()
    };
    assert_eq!(
        (&fifo.outcome, &lifo.outcome),
        (&Outcome::TooManyTasks, &Outcome::Finished)
    );
    assert!(fifo.peak_live < 20_000);
    assert_says(comparison, &["exploded"]);
}

#[test]
fn starving_is_told_from_merely_running_out_of_time() {
    let comparer = only_fifo().policy("Priority", || Priority).max_time(ms(30));
    let comparison = comparer.run_scoped(async |scope| {
        let spin = async {
            loop {
                yield_now().await;
            }
        };
        task::Builder::new().priority(200).spawn_scoped(scope, spin);
        scope.spawn(async {});
    });
    let [fifo, priority] = comparison.rows() else {
        panic!()
    };
    assert_eq!(
        (&fifo.outcome, &priority.outcome),
        (&Outcome::OutOfTime, &Outcome::Starved)
    );
    assert_says(comparison, &["starved", "did not finish"]);
    let asleep = only_fifo().max_time(ms(5)).run(|| sleep(HOUR));
    assert_eq!(asleep.rows()[0].outcome, Outcome::OutOfTime);
}

#[test]
fn a_failure_is_a_row_that_says_so() {
    let throw = |text: &'static str| resume_unwind(Box::new(text));
    assert_says(only_fifo().run(pending::<()>), &["failed: deadlock"]);
    assert_says(
        only_fifo().run(|| async { throw("in main") }),
        &["failed", "in main"],
    );
    let unread = || async {
        spawn(async move { throw("in a task") });
        yield_now().await;
    };
    assert_says(only_fifo().run(unread), &["failed", "in a task"]);
}
