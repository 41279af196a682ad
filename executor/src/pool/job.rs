//! A pool task as the queues hold it, and what it is known by.

use std::panic::Location;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use async_task::{Runnable, WithInfo};

use super::harness::Harness;
use super::outcome::Outcome;
use super::shared::Home;
use super::worker;
use crate::join_error::Origin;
use crate::key::Id;
use crate::task::guest::Guest;

/// A task that is ready to run.
pub(super) type Job = Runnable<Meta>;
/// The hold on a task's result.
pub(super) type Claim<T> = async_task::Task<Outcome<T>, Meta>;

/// A name behind a thin pointer, as few tasks have one.
#[derive(Clone, Debug)]
pub(super) struct Name(pub Arc<Box<str>>);

/// An [`Origin`] in less room.
#[derive(Clone)]
pub(super) struct Label {
    pub id: Id,
    pub name: Option<Name>,
    pub location: &'static Location<'static>,
}

impl Label {
    pub fn origin(&self) -> Origin {
        Origin {
            id: self.id,
            name: self.name.as_ref().map(|name| Arc::from(&**name.0)),
            location: self.location,
        }
    }
}

pub(super) struct Meta {
    pub home: Home,
    pub label: Label,
    /// The priority that the task had when it was last queued.
    priority: AtomicU8,
    aborted: AtomicBool,
    /// This is set once the task has called `current`, or a handler may be told of it.
    pub guest: OnceLock<Arc<Guest>>,
}

impl Meta {
    #[inline]
    pub fn new(home: Home, label: Label, priority: u8) -> Self {
        Self {
            home,
            label,
            priority: AtomicU8::new(priority),
            aborted: AtomicBool::new(false),
            guest: OnceLock::new(),
        }
    }

    #[inline]
    pub fn priority(&self) -> u8 {
        self.priority.load(Relaxed)
    }

    /// Takes in any call of `set_priority`, and returns the priority to queue the task at.
    #[inline]
    pub fn update_priority(&self) -> u8 {
        if let Some(guest) = self.guest.get() {
            self.priority.store(guest.priority(), Relaxed);
        }
        self.priority()
    }

    #[inline]
    pub fn is_aborted(&self) -> bool {
        self.aborted.load(Acquire)
    }

    /// Whether the task is to be cancelled or failed in place of its next poll.
    pub fn must_end(&self) -> bool {
        self.is_aborted() || self.guest.get().is_some_and(|guest| guest.must_fail())
    }
}

/// Has the task cancelled in place of its next poll, unless it has finished.
pub(super) fn abort<T>(claim: &Claim<T>, waker: &Waker) {
    if !claim.is_finished() {
        let task = claim.metadata();
        task.aborted.store(true, Release);
        task.home.pool().changes.fetch_add(1, Release);
        waker.wake_by_ref();
    }
}

/// A task that does nothing, and that no report counts.
pub(super) fn filler(home: &Home) -> Job {
    let label = Label {
        id: Id::next(),
        name: None,
        location: Location::caller(),
    };
    let builder = async_task::Builder::new().metadata(Meta::new(home.clone(), label, 0));
    let (job, claim) = builder.spawn(|_| async {}, drop);
    claim.detach();
    job
}

#[inline(always)]
pub(super) fn create<F>(future: F, meta: Meta) -> (Job, Claim<F::Output>)
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    async_task::Builder::new()
        .metadata(meta)
        .spawn(|_| Harness::new(future), WithInfo(worker::schedule))
}
