//! A pool task as the queues hold it, and its metadata.

use std::ops::Deref;
use std::panic::Location;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;

use super::queues::Queued;
use super::shared::Shared;
use crate::base::{Id, Identity};
use crate::task::guest::Guest;

/// A task that is ready to run.
pub(super) type Runnable = async_task::Runnable<Metadata>;

/// A counted reference to a pool. Each worker clones one of its own, so that they share no count.
#[derive(Clone)]
pub(super) struct PoolRef(Arc<CachePadded<Arc<Shared<Runnable>>>>);

impl PoolRef {
    pub fn new(pool: Arc<Shared<Runnable>>) -> Self {
        Self(Arc::new(pool.into()))
    }

    pub fn with_own_count(&self) -> Self {
        Self::new(Arc::clone(&self.0))
    }
}

impl Deref for PoolRef {
    type Target = Shared<Runnable>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A task's name. It is behind a thin pointer, as few tasks have one.
pub(super) type Name = Arc<Box<str>>;

/// An [`Identity`] in less room.
#[derive(Clone)]
pub(super) struct CompactIdentity {
    pub id: Id,
    pub location: &'static Location<'static>,
    pub name: Option<Name>,
}

impl CompactIdentity {
    /// The identity of a new task.
    #[inline]
    pub fn new(location: &'static Location<'static>, name: Option<Name>) -> Self {
        let id = Id::next();
        Self { id, location, name }
    }

    pub fn expand(&self) -> Identity {
        let (id, location) = (self.id, self.location);
        let name = self.name.as_ref().map(|name| Arc::from(&***name));
        Identity { id, name, location }
    }
}

pub(super) struct Metadata {
    pub pool: PoolRef,
    pub identity: CompactIdentity,
    queued_at: AtomicU8,
    is_aborted: AtomicBool,
    /// This is set once the task has called `current`, or an interrupt's handler may be told of it.
    pub guest: OnceLock<Arc<Guest>>,
}

impl Metadata {
    #[inline]
    pub fn new(pool: PoolRef, identity: CompactIdentity, priority: u8) -> Self {
        Self {
            pool,
            identity,
            queued_at: AtomicU8::new(priority),
            is_aborted: AtomicBool::new(false),
            guest: OnceLock::new(),
        }
    }

    /// The priority that the task had when it was last queued.
    #[inline]
    pub fn queued_at(&self) -> u8 {
        self.queued_at.load(Relaxed)
    }

    #[inline]
    pub fn is_aborted(&self) -> bool {
        self.is_aborted.load(Acquire)
    }

    /// Has the task cancelled in place of its next poll. The caller must wake it afterwards.
    pub fn abort(&self) {
        self.is_aborted.store(true, Release);
        self.pool.changes.fetch_add(1, Release);
    }
}

impl Queued for Runnable {
    #[inline]
    fn update_priority(&self) -> u8 {
        let task = self.metadata();
        if let Some(guest) = task.guest.get() {
            task.queued_at.store(guest.priority(), Relaxed);
        }
        task.queued_at()
    }

    fn must_end(&self) -> bool {
        let task = self.metadata();
        task.is_aborted() || task.guest.get().is_some_and(|guest| guest.must_fail())
    }
}

/// A task that does nothing, and that no report counts.
pub(super) fn filler(pool: PoolRef) -> Runnable {
    let identity = CompactIdentity::new(Location::caller(), None);
    let builder = async_task::Builder::new().metadata(Metadata::new(pool, identity, 0));
    let (runnable, handle) = builder.spawn(|_| async {}, drop);
    handle.detach();
    runnable
}
