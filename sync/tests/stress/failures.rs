//! The planned failures of a round. Each has a number in its message, and must be reported once.

use std::any::Any;
use std::panic::resume_unwind;
use std::sync::{Mutex, MutexGuard};

use fred_executor::{OnPanic, RunError};

use crate::ledger::{self, Serial};
use crate::stderr::Capture;
use crate::supervisor;

const PREFIX: &str = "planned failure #";

static FAILURES: Mutex<Vec<Failure>> = Mutex::new(Vec::new());

fn failures() -> MutexGuard<'static, Vec<Failure>> {
    FAILURES.lock().unwrap()
}

#[derive(Clone, Copy, Debug)]
struct Failure {
    cause: Cause,
    reports: u8,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The first panic of a task. Under `OnPanic::Continue`, only the panic hook may hear of it.
    Panic(Serial),
    /// A panic that only the panic hook may hear of, such as a task's second.
    LaterPanic,
    /// A handler or an `Interrupter` fails a task, which may have ended or been failed already.
    AimedAt(Option<Serial>),
    /// A task calls `interrupt::fail`, which raises Error and also gives the task's result a copy.
    Raised { by_main_task: bool },
    /// Nothing excuses the loss of this one.
    Certain,
}

/// Records a failure, and returns its message.
pub fn plan(cause: Cause) -> String {
    ledger::count(|tally| tally.failures += 1);
    let mut failures = failures();
    failures.push(Failure { cause, reports: 0 });
    format!("{PREFIX}{}.", failures.len() - 1)
}

/// Panics without the panic hook, which would end the process.
pub fn throw(cause: Cause) -> ! {
    resume_unwind(Box::new(plan(cause)))
}

fn numbers_in(text: &str) -> impl Iterator<Item = usize> {
    let numbers = text.split(PREFIX).skip(1);
    numbers.map(|rest| rest.split_once('.').unwrap().0.parse().unwrap())
}

pub fn causes_in(text: &str) -> impl Iterator<Item = Cause> {
    numbers_in(text).map(|number| failures()[number].cause)
}

/// Counts a report of each failure that `text` names.
pub fn note_report(text: &str) {
    for number in numbers_in(text) {
        let failure = &mut failures()[number];
        failure.reports += 1;
        let most = 1 + u8::from(failure.cause == Cause::Raised { by_main_task: true });
        assert!(
            failure.reports <= most,
            "#{number} was reported twice: {failure:?}\n{text}"
        );
    }
}

/// Counts a report of a panic that has been caught, and returns its cause unless it was provoked.
pub fn note_panic(panic: Box<dyn Any + Send>) -> Option<Cause> {
    let text = panic.downcast::<String>().expect("a panic was not planned");
    if supervisor::is_provoked(&text) {
        return None;
    }
    note_report(&text);
    Some(causes_in(&text).next().expect("a panic was not planned"))
}

/// Counts a report of each failure that `error` is or has attached.
pub fn note_error(error: &RunError) {
    let mut lines = Vec::new();
    own_lines(error, &mut lines);
    let message = error.to_string();
    let mut numbers: Vec<_> = lines.iter().flat_map(|line| numbers_in(line)).collect();
    for &number in &numbers {
        let is_shown = numbers_in(&message).any(|shown| shown == number);
        assert!(is_shown, "the message leaves out #{number}:\n{message}");
    }
    numbers.sort_unstable();
    let has_no_twins = numbers.is_sorted_by(|one, next| one < next);
    assert!(has_no_twins, "an error has one failure twice:\n{message}");
    lines.iter().for_each(|line| note_report(line));
}

/// The first line of each message leaves out the attached failures, and those that a dump lists.
fn own_lines(error: &RunError, lines: &mut Vec<String>) {
    lines.extend(error.to_string().lines().next().map(String::from));
    for other in error.others() {
        own_lines(other, lines);
    }
}

/// Checks that the round lost no failure, and makes way for the next.
pub fn audit(on_panic: OnPanic, stderr: &mut Capture) {
    if !failures().is_empty() {
        note_report(&stderr.take());
    }
    let mut unexplained = ledger::failed_tasks();
    for (number, failure) in std::mem::take(&mut *failures()).into_iter().enumerate() {
        let is_due = match failure.cause {
            Cause::Panic(_) => on_panic == OnPanic::Stop,
            Cause::Raised { .. } | Cause::Certain => true,
            Cause::LaterPanic | Cause::AimedAt(_) => false,
        };
        let is_reported = failure.reports != 0;
        assert!(is_reported || !is_due, "#{number} was lost: {failure:?}");
        if let (Cause::AimedAt(Some(task)), true) = (failure.cause, is_reported) {
            unexplained.remove(&task);
        }
    }
    if let Some(task) = unexplained.first() {
        let record = task.record();
        panic!("the failure that ended {task:?} was lost under {on_panic:?}: {record:?}");
    }
}
