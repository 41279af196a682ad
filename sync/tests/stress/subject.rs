//! The future that every task runs, and the check of its result.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::thread;

use fred_executor::task::Id;
use fred_executor::{JoinError, Task, current, task_local};
use futures::future::LocalBoxFuture;

use crate::failures::{self, Cause};
use crate::ledger::{self, Serial, Tracked};
use crate::world::one_in;
use crate::{census, meddling, supervisor};

task_local! {
    static OWNER: (Serial, Tracked);
}

pub type Body = LocalBoxFuture<'static, ()>;

/// Checks how it is polled and dropped. `BYTES` chooses its class of storage.
pub struct Subject<const BYTES: usize> {
    serial: Serial,
    id: Option<Id>,
    /// Gone once it has finished.
    body: Option<Body>,
    ballast: [u8; BYTES],
    _end: EndWitness,
    /// Last, as it may panic.
    _last_words: LastWords,
}

const BALLAST: u8 = 0xA5;

impl<const BYTES: usize> Subject<BYTES> {
    pub fn serial(&self) -> Serial {
        self.serial
    }

    pub fn new(serial: Serial, body: Body) -> Self {
        let scoped = OWNER.scope((serial, Tracked::new("a task-local")), async move {
            let _witness = ScopeWitness(serial);
            body.await;
        });
        Self {
            serial,
            id: None,
            body: Some(Box::pin(scoped)),
            ballast: [BALLAST; BYTES],
            _end: EndWitness(serial),
            _last_words: LastWords(serial),
        }
    }
}

impl<const BYTES: usize> Future for Subject<BYTES> {
    type Output = Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Output> {
        let record = self.serial.record();
        assert!(!record.must_not_run, "an aborted task was polled");
        assert!(!record.made_output, "a task was polled after its end");
        assert!(!record.threw, "a task was polled after its panic");
        assert!(OWNER.try_with(|_| ()).is_err(), "a task-local leaked");
        let (serial, id) = (self.serial, current().id());
        let known_id = self.id.replace(id);
        assert!(known_id.is_none_or(|known| known == id));
        census::with(|census| {
            census.limits.note_poll();
            if known_id.is_none() {
                census.note_start(serial, id);
            }
            if let Some(lane) = census[serial].lane_number {
                census.pauses.check_poll(lane);
            }
            census[serial].rank.check(&current());
        });
        assert!(self.ballast == [BALLAST; BYTES], "a future was overwritten");
        ready!(self.body.as_mut().unwrap().as_mut().poll(cx));
        self.body = None;
        Poll::Ready(Output::new(self.serial))
    }
}

/// The task whose body is being polled or dropped, also from inside an inner executor.
pub fn owner() -> Option<Serial> {
    OWNER.try_with(|owner| owner.0).ok()
}

pub fn assert_in_scope_of(serial: Serial) {
    assert_eq!(OWNER.with(|owner| owner.0), serial);
}

struct ScopeWitness(Serial);

impl Drop for ScopeWitness {
    fn drop(&mut self) {
        assert_in_scope_of(self.0);
    }
}

struct EndWitness(Serial);

impl Drop for EndWitness {
    fn drop(&mut self) {
        if census::with(|census| census.note_end(self.0)) == Some(true) {
            self.0.note_end();
        }
    }
}

/// The destructor of a future.
pub struct LastWords(pub Serial);

impl Drop for LastWords {
    fn drop(&mut self) {
        self.0.note_drop();
        let panics = meddling::in_destructor() || self.0.record().panics_in_drop;
        if panics && !thread::panicking() {
            throw(self.0);
        }
    }
}

/// A task's result. Until it is read, its destructor may panic.
pub struct Output {
    of: Serial,
    is_read: bool,
    _tracked: Tracked,
}

impl Output {
    pub fn new(of: Serial) -> Self {
        of.note(|task| task.made_output = true);
        Self {
            of,
            is_read: false,
            _tracked: Tracked::new("a result"),
        }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if meddling::in_destructor() && !self.is_read && !thread::panicking() {
            panic_as(self.of);
        }
    }
}

fn panic_as(serial: Serial) -> ! {
    let task = serial.record();
    // The refusal of a task that another thread has spawned is that task's first panic.
    let is_first = !task.has_panic && !task.may_be_refused;
    serial.note(|task| task.has_panic = true);
    failures::throw(match is_first {
        true => Cause::Panic(serial),
        false => Cause::LaterPanic,
    })
}

pub fn throw(serial: Serial) -> ! {
    serial.note(|task| task.threw = true);
    panic_as(serial)
}

/// The error for a handler or an `Interrupter` to fail `task` with.
pub fn plan_failure_of(task: &Task) -> String {
    let serial = census::with(|census| census.serial_of(task.id())).flatten();
    serial.inspect(|serial| serial.note(|task| task.may_be_failed = true));
    failures::plan(Cause::AimedAt(serial))
}

/// Checks a result against what its task did.
pub fn check(serial: Serial, result: Result<Output, JoinError>) {
    let task = serial.record();
    assert!(task.is_dropped, "a result came before its future's drop");
    assert!(!task.is_read, "a result came twice");
    serial.note(|task| task.is_read = true);
    match result {
        Ok(mut output) => {
            assert!(output.of == serial && !task.threw, "{task:?}");
            output.is_read = true;
            ledger::count(|tally| tally.returned += 1);
        }
        Err(error) if error.is_panic() => {
            let message = error.to_string();
            let cause = match one_in(2) {
                // This prints the attached failures, which a payload cannot carry.
                true => failures::note_panic(error.into_panic()),
                false => {
                    failures::note_report(&message);
                    failures::causes_in(message.lines().next().unwrap()).next()
                }
            };
            let is_its_own = match cause {
                Some(Cause::Panic(thrower)) => thrower == serial,
                Some(cause) => cause == Cause::LaterPanic && task.may_be_refused,
                None => supervisor::is_provoked(message.split_once("panicked: ").unwrap().1),
            };
            assert!(is_its_own, "{serial:?} has the wrong panic: {message}");
            ledger::count(|tally| tally.panicked += 1);
        }
        Err(error) if error.is_failed() => {
            assert!(!task.threw, "a failure hid a panic");
            let message = error.to_string();
            match failures::causes_in(&message).next() {
                Some(Cause::Raised { .. }) if task.may_end_early => {}
                Some(Cause::AimedAt(target)) if target.is_none_or(|it| it == serial) => {
                    failures::note_report(&message);
                }
                _ => panic!("{serial:?} has the wrong failure: {message}"),
            }
            ledger::count(|tally| tally.failed += 1);
        }
        Err(_) => {
            let is_due = task.may_be_cancelled && !task.made_output && !task.threw;
            assert!(is_due, "a task was wrongly cancelled: {task:?}");
            ledger::count(|tally| tally.cancelled += 1);
        }
    }
}
