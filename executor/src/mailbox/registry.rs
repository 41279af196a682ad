//! Finds a mailbox by executor id, without a lock.
//!
//! Mailboxes are never freed: each passes, with its id, to a later executor. There are as many
//! as the most executors that were ever alive at once.

use std::sync::{Mutex, MutexGuard};

use super::{Haste, Job, Mailbox};
use crate::key::ExecutorId;
use crate::poison::IgnorePoison;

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
    tenancy: u64,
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
        let tenancy = mailbox.open();
        Self {
            id,
            mailbox,
            tenancy,
        }
    }

    /// Passes the id and the closed mailbox on.
    pub fn release(self) {
        vacancies().push(self.id.index());
    }

    /// Ends the executor's sleep, or its next one, without telling its host of any work.
    pub fn rouse(self) {
        self.mailbox.rouse();
    }

    pub fn is_open(self) -> bool {
        let state = self.mailbox.lock();
        state.open && state.tenancy == self.tenancy
    }

    /// As [`Mailbox::post`], to this executor only.
    pub fn post<T>(self, value: T, job: impl FnOnce(T) -> Job) -> Result<(), T> {
        self.mailbox.post(Some(self.tenancy), value, job)
    }

    /// As `post`, for a job that starts a task. A flood of these must not keep tasks from running.
    pub fn post_in_turn<T>(self, value: T, job: impl FnOnce(T) -> Job) -> Result<(), T> {
        self.mailbox
            .post_with(Haste::InTurn, Some(self.tenancy), value, job)
    }
}
