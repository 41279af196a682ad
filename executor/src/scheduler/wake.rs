//! From a waker to the ready queue.

use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::task::Waker;

use super::turn::{self, Events};
use super::{Core, Mode, context, trace};
use crate::flags::Flags;
use crate::key::Key;
use crate::mailbox;
use crate::policy::Reason;
use crate::raw::{Route, TaskRef, Wakers};

static WAKERS: Wakers = Wakers::new::<Core>();

impl Route for Core {
    #[inline]
    fn wakers() -> &'static Wakers {
        &WAKERS
    }

    #[inline(always)]
    fn wake(key: Key) {
        if key == turn::key() {
            return turn::note(Events::WOKEN);
        }
        context::with_running(
            #[inline(always)]
            |core| match core {
                Some(core) if core.id.get() == key.executor() => core.wake_key(key),
                _ => wake_from_outside(key),
            },
        );
    }

    fn keep(key: Key) {
        context::with_task(key, None, |core, task| {
            if !task.flags.any(Flags::WAKER_KEPT) {
                task.flags.insert(Flags::WAKER_KEPT);
                core.kept_wakers.update(|kept| kept + 1);
            }
        });
    }
}

#[inline(never)]
fn wake_by_key(key: Key) {
    <Core as Route>::wake(key);
}

#[cold]
fn wake_from_outside(key: Key) {
    // While its tasks run, the one to wake may be in a poll further up this stack.
    let is_at_hand =
        |core: &Rc<Core>| core.id.get() == key.executor() && core.mode.get() != Mode::Tasks;
    if let Some(core) = context::current().filter(is_at_hand) {
        core.wake_key(key);
    } else if let Some(mailbox) = mailbox::find(key.executor()) {
        mailbox.wake(key);
    }
}

/// The waker that a task gets for one poll.
#[inline]
pub(super) fn lend(key: Key, flags: Flags) -> ManuallyDrop<Waker> {
    WAKERS.waker(key, flags.contains(Flags::WAKER_KEPT))
}

/// The key of the task being polled, if `waker` is that task's own.
#[inline]
pub(crate) fn own_key(waker: &Waker) -> Option<Key> {
    WAKERS.key_of(waker).filter(|&key| key == turn::key())
}

/// `wake_by_ref`, without the indirect call when a task wakes itself.
#[inline]
pub(crate) fn wake_soon(waker: &Waker) {
    match own_key(waker) {
        Some(_) => turn::note(Events::WOKEN),
        None => {
            #[cfg(feature = "pool")]
            turn::note(Events::GAVE_WAY);
            waker.wake_by_ref();
        }
    }
}

/// A waker as our own waits keep it. A task's own waker is not cloned, so the task is not
/// marked as reachable from outside. So its holder must be on this thread, or must itself keep the
/// executor from reporting a deadlock.
pub(crate) enum Wakeup {
    Task(Key),
    Foreign(Waker),
}

impl Wakeup {
    #[inline]
    pub fn new(waker: &Waker) -> Self {
        own_key(waker).map_or_else(|| Self::Foreign(waker.clone()), Self::Task)
    }

    /// The task that it wakes, if that is known.
    pub fn key(&self) -> Option<Key> {
        match self {
            Self::Task(key) => Some(*key),
            Self::Foreign(waker) => WAKERS.key_of(waker),
        }
    }

    #[inline]
    pub fn will_wake(&self, waker: &Waker) -> bool {
        match self {
            Self::Task(key) => WAKERS.key_of(waker) == Some(*key),
            Self::Foreign(kept) => kept.will_wake(waker),
        }
    }

    #[inline]
    pub fn wake(self) {
        match self {
            Self::Task(key) => wake_by_key(key),
            Self::Foreign(waker) => waker.wake(),
        }
    }
}

impl Core {
    /// `key` is one of this executor's.
    #[inline(always)]
    pub(super) fn wake_key(&self, key: Key) {
        if let Some(task) = self.storage.find(key.slot())
            && key.suits(task.id)
        {
            self.wake_task(task);
        }
    }

    #[inline(always)]
    pub(super) fn wake_task(&self, task: TaskRef) {
        if task.flags.any(Flags::QUEUED) {
            return;
        }
        trace::event("wake", &task);
        if task.lane() == self.open_lane.get() {
            task.flags.change(Flags::BEHIND, Flags::QUEUED);
            self.ready.push_back(task);
        } else {
            self.wake_outside_open_lane(task);
        }
    }

    #[inline(never)]
    fn wake_outside_open_lane(&self, task: TaskRef) {
        match self.mode.get() {
            Mode::Tasks => self.enqueue(task, Reason::Woken),
            _ if task.flags.any(Flags::BEHIND) => {}
            _ => self.enqueue(task, Reason::External),
        }
    }
}
