//! The future that every task runs, and the check of its result.

use std::any::Any;
use std::panic::resume_unwind;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::thread;

use fred_executor::task::Id;
use fred_executor::{JoinError, current, task_local};
use futures::future::LocalBoxFuture;

use crate::ledger::{self, Serial, Tracked};
use crate::{failure, meddling};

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
    /// Last, as it may panic.
    _last_words: LastWords,
}

const BALLAST: u8 = 0xA5;

impl<const BYTES: usize> Subject<BYTES> {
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
        assert_eq!(*self.id.get_or_insert(current().id()), current().id());
        assert!(self.ballast == [BALLAST; BYTES], "a future was overwritten");
        ready!(self.body.as_mut().unwrap().as_mut().poll(cx));
        self.body = None;
        Poll::Ready(Output::new(self.serial))
    }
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

/// The destructor of a future.
pub struct LastWords(pub Serial);

impl Drop for LastWords {
    fn drop(&mut self) {
        self.0.note_drop();
        if meddling::in_destructor() && !thread::panicking() {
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
            resume_unwind(Thrown::by(self.of));
        }
    }
}

/// The payload of a planned panic.
struct Thrown {
    by: Serial,
    _tracked: Tracked,
}

impl Thrown {
    fn by(by: Serial) -> Box<Self> {
        let _tracked = Tracked::new("a panic's payload");
        Box::new(Self { by, _tracked })
    }
}

pub fn throw(serial: Serial) -> ! {
    serial.note(|task| task.threw = true);
    resume_unwind(Thrown::by(serial))
}

pub fn assert_planned(panic: Box<dyn Any + Send>) {
    assert!(panic.is::<Thrown>() || failure::is_provoked(&*panic));
}

/// Checks a result against what its task did.
pub fn check(serial: Serial, result: Result<Output, JoinError>) {
    let task = serial.record();
    assert!(task.is_dropped, "a result came before its future's drop");
    assert!(!task.is_read, "a result came twice");
    serial.note(|task| task.is_read = true);
    match result.map_err(JoinError::try_into_panic) {
        Ok(mut output) => {
            assert!(output.of == serial && !task.threw, "{task:?}");
            output.is_read = true;
            ledger::count(|tally| tally.returned += 1);
        }
        Err(Ok(panic)) => {
            let thrower = panic.downcast_ref::<Thrown>().map(|thrown| thrown.by);
            assert!(thrower == Some(serial) || failure::is_provoked(&*panic));
            ledger::count(|tally| tally.panicked += 1);
        }
        Err(Err(error)) if error.is_failed() => {
            assert!(!task.threw, "a failure hid a panic");
            ledger::count(|tally| tally.failed += 1);
        }
        Err(Err(_)) => {
            let is_due = task.may_be_cancelled && !task.made_output && !task.threw;
            assert!(is_due, "a task was wrongly cancelled: {task:?}");
            ledger::count(|tally| tally.cancelled += 1);
        }
    }
}
