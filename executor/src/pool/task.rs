//! A pool task as the queues hold it, and its metadata.

use std::ops::Deref;
use std::panic::Location;
use std::pin::Pin;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use crossbeam_utils::CachePadded;

use super::queues::Queued;
use super::shared::Shared;
use crate::base::{Id, Identity, TableIndex};
use crate::raw::send_task::{self, Body, OutputHandle};
use crate::task::guest::Guest;

/// A task that is ready to run.
pub(super) type Runnable = send_task::Runnable<Metadata>;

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

/// A tree of tasks spends its time on cache misses and page faults, so each byte here counts.
pub(super) struct Metadata {
    pub pool: PoolRef,
    pub id: Id,
    pub location: &'static Location<'static>,
    queued_at: AtomicU8,
    is_aborted: AtomicBool,
    /// These name the worker and the entry under which the task is listed as suspended, once it has
    /// been. Only its polls use them.
    listed_by: AtomicU16,
    listed_at: AtomicU32,
    extras: OnceLock<Box<Extras>>,
}

/// What few tasks have.
#[derive(Default)]
struct Extras {
    name: Option<Arc<str>>,
    /// This is set once the task has called `current`, or an interrupt's handler may be told of it.
    guest: OnceLock<Arc<Guest>>,
}

impl Metadata {
    #[inline(always)]
    pub fn new(pool: PoolRef, identity: Identity, priority: u8) -> Self {
        let Identity { id, name, location } = identity;
        let named = |name| {
            let (name, guest) = (Some(name), OnceLock::new());
            OnceLock::from(Box::new(Extras { name, guest }))
        };
        Self {
            pool,
            id,
            location,
            queued_at: AtomicU8::new(priority),
            is_aborted: AtomicBool::new(false),
            listed_by: AtomicU16::new(0),
            listed_at: AtomicU32::new(TableIndex::NONE.0),
            extras: name.map_or_else(OnceLock::new, named),
        }
    }

    #[inline]
    pub fn name(&self) -> Option<&Arc<str>> {
        self.extras.get()?.name.as_ref()
    }

    pub fn identity(&self) -> Identity {
        let (id, name, location) = (self.id, self.name().cloned(), self.location);
        Identity { id, name, location }
    }

    #[inline]
    pub fn guest(&self) -> Option<&Arc<Guest>> {
        self.extras.get()?.guest.get()
    }

    pub fn set_guest(&self, guest: Arc<Guest>) {
        let extras = self.extras.get_or_init(Box::default);
        extras.guest.get_or_init(|| guest);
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

    #[inline]
    pub fn listing(&self) -> Option<(usize, TableIndex)> {
        let entry = TableIndex(self.listed_at.load(Relaxed));
        (entry != TableIndex::NONE).then(|| (self.listed_by.load(Relaxed).into(), entry))
    }

    pub fn set_listing(&self, worker: usize, entry: TableIndex) {
        self.listed_by.store(worker as u16, Relaxed);
        self.listed_at.store(entry.0, Relaxed);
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
        if let Some(guest) = task.guest() {
            task.queued_at.store(guest.priority(), Relaxed);
        }
        task.queued_at()
    }

    fn must_end(&self) -> bool {
        let task = self.metadata();
        task.is_aborted() || task.guest().is_some_and(|guest| guest.must_fail())
    }
}

/// A task that does nothing, and that no report counts.
pub(super) fn filler(pool: PoolRef) -> Runnable {
    let identity = Identity::new(None, Location::caller());
    ready(Metadata::new(pool, identity, 0), ()).0
}

/// A task whose first poll gives `output`, which hides no failure. It needs no worker.
pub(super) fn ready<T: Send + 'static>(
    metadata: Metadata,
    output: T,
) -> (Runnable, OutputHandle<T, Metadata>) {
    send_task::new(metadata, Ready(Some(output)))
}

struct Ready<T>(Option<T>);

impl<T> Unpin for Ready<T> {}

impl<T: Send + 'static> Body<Metadata> for Ready<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, _: &Metadata, _: &mut Context<'_>) -> Poll<T> {
        Poll::Ready(self.0.take().expect("it is polled once"))
    }

    fn schedule(_: Runnable) {}

    fn dispose(_: T, _: &Metadata) {}
}

#[cfg(all(test, target_pointer_width = "64"))]
static_assertions::const_assert!(size_of::<Metadata>() <= 48);
