//! Finds a mailbox by executor id, without a lock.
//!
//! Mailboxes are never freed: each passes, with its id, to a later executor. There are as many
//! as the most executors that were ever alive at once.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use super::{Batched, Mailbox, Message};
use crate::base::{ExecutorId, IgnorePoison};

static MAILBOXES: boxcar::Vec<Mailbox> = boxcar::Vec::new();

fn vacancies() -> MutexGuard<'static, Vec<usize>> {
    static VACANCIES: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    VACANCIES.lock().ignore_poison()
}

/// The mailbox of whichever executor has this id now.
pub(crate) fn find(id: ExecutorId) -> Option<&'static Mailbox> {
    MAILBOXES.get(id.index())
}

/// Names one executor for good, unlike its id.
#[derive(Clone, Copy)]
pub(crate) struct Address {
    pub id: ExecutorId,
    pub mailbox: &'static Mailbox,
    generation: u64,
    thread: ThreadNumber,
}

/// Tells threads apart. Unlike `std::thread::current`, it works while thread-locals are dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
struct ThreadNumber(usize);

impl ThreadNumber {
    fn current() -> Self {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Relaxed));
        Self(NUMBER.with(|number| *number))
    }
}

thread_local! {
    /// The executor whose shutdown waits for the blocking job that this thread is running.
    static WORKS_FOR: std::cell::Cell<Option<Address>> = const { std::cell::Cell::new(None) };
}

/// Whether this thread is running a blocking job.
pub(crate) fn is_in_blocking_job() -> bool {
    WORKS_FOR.get().is_some()
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.generation) == (other.id, other.generation)
    }
}

impl Address {
    #[track_caller]
    pub fn acquire() -> Self {
        let vacancy = vacancies().pop();
        let index = vacancy.unwrap_or_else(|| MAILBOXES.push(Mailbox::default()));
        let Some(id) = ExecutorId::from_index(index) else {
            panic!(
                "{} executors are alive, which is the limit: drop some, or use lanes of one",
                ExecutorId::LIMIT
            );
        };
        let mailbox = &MAILBOXES[index];
        let generation = mailbox.open();
        Self {
            id,
            mailbox,
            generation,
            thread: ThreadNumber::current(),
        }
    }

    /// Passes the id and the closed mailbox on.
    pub fn release(self) {
        vacancies().push(self.id.index());
    }

    /// Ends the executor's sleep, or its next one, without telling its host of any work.
    pub fn unpark(self) {
        self.mailbox.unpark();
    }

    pub fn is_on_this_thread(self) -> bool {
        self.thread == ThreadNumber::current()
    }

    /// Whether the executor cannot finish its shutdown while this thread blocks.
    pub fn is_held_up_by_this_thread(self) -> bool {
        // A job of another executor on that thread counts too, as that executor's shutdown blocks
        // the thread until the job ends.
        let shares_thread = |other: Self| other.thread == self.thread;
        self.is_on_this_thread() || WORKS_FOR.get().is_some_and(shares_thread)
    }

    /// Runs a blocking job of this executor's, which must not unwind.
    pub fn run_blocking_job(self, job: impl FnOnce()) {
        let outer = WORKS_FOR.replace(Some(self));
        job();
        WORKS_FOR.set(outer);
    }

    pub fn is_open(self) -> bool {
        self.mailbox.lock_if_open(Some(self.generation)).is_some()
    }

    /// As [`Mailbox::post`], to this executor only.
    pub fn post<T>(self, value: T, message: impl FnOnce(T) -> Message) -> Result<(), T> {
        self.mailbox.post(Some(self.generation), value, message)
    }

    /// As [`Mailbox::post_batched`], to this executor only.
    pub fn post_batched<T: Batched>(self, value: T) -> Result<(), T> {
        self.mailbox.post_batched(Some(self.generation), value)
    }
}
