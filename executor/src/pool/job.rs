//! A pool task as the queues hold it, and what it is known by.

use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};

use async_task::{Runnable, WithInfo};

use super::harness::Harness;
use super::outcome::Outcome;
use super::shared::Home;
use super::worker;
use crate::join_error::Origin;
use crate::key::Id;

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
    priority: AtomicU8,
    aborted: AtomicBool,
}

impl Meta {
    #[inline]
    pub fn new(home: Home, label: Label, priority: u8) -> Self {
        Self {
            home,
            label,
            priority: AtomicU8::new(priority),
            aborted: AtomicBool::new(false),
        }
    }

    #[inline]
    pub fn priority(&self) -> u8 {
        self.priority.load(Relaxed)
    }

    pub fn set_priority(&self, priority: u8) {
        self.priority.store(priority, Relaxed);
    }

    #[inline]
    pub fn is_aborted(&self) -> bool {
        self.aborted.load(Acquire)
    }

    /// Has the task cancelled in place of its next poll. Wake it next.
    pub fn abort(&self) {
        self.aborted.store(true, Release);
        self.home.pool().aborts.fetch_add(1, Release);
    }
}

#[inline(always)]
pub(super) fn create<F>(future: F, meta: Meta) -> (Job, Claim<F::Output>)
where
    F: Future<Output: Send> + Send + 'static,
{
    async_task::Builder::new()
        .metadata(meta)
        .spawn(|_| Harness::new(future), WithInfo(worker::schedule))
}
