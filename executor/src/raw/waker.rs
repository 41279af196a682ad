//! Wakers that are plain integers.
//!
//! A task is *lent* a waker for each poll. A clone of it is *owned*, and has another vtable, so
//! `will_wake` never lets a holder skip the first clone of a task's waker, even when an older
//! waker has the same bits. The scheduler therefore knows every task whose waker is out.

use std::mem::ManuallyDrop;
use std::ptr;
use std::task::{RawWaker, RawWakerVTable, Waker};

use crate::base::Key;

/// What wakers do. Any thread may call these, at any time, with any key.
pub(crate) trait Route {
    fn wakers() -> &'static Wakers;
    fn wake(key: Key);
    /// A lent waker has been cloned.
    fn cloned(key: Key);
}

/// The lent and the owned vtable. It must be a `static`, as their addresses identify our wakers.
pub(crate) struct Wakers([RawWakerVTable; 2]);

impl Wakers {
    pub const fn new<R: Route>() -> Self {
        Self([
            RawWakerVTable::new(clone_lent::<R>, wake::<R>, wake::<R>, drop),
            RawWakerVTable::new(clone_owned::<R>, wake::<R>, wake::<R>, drop),
        ])
    }

    #[inline]
    pub fn waker(&'static self, key: Key, owned: bool) -> ManuallyDrop<Waker> {
        let data = ptr::without_provenance(key.0);
        // SAFETY: rule 9.
        ManuallyDrop::new(unsafe { Waker::new(data, &self.0[usize::from(owned)]) })
    }

    /// The key in `waker`, if it is one of ours.
    #[inline]
    pub fn key_of(&'static self, waker: &Waker) -> Option<Key> {
        let distance = ptr::from_ref(waker.vtable())
            .addr()
            .wrapping_sub(ptr::from_ref(self).addr());
        (distance < size_of::<Self>()).then(|| Key(waker.data().addr()))
    }
}

fn clone_lent<R: Route>(data: *const ()) -> RawWaker {
    R::cloned(Key(data.addr()));
    clone_owned::<R>(data)
}

fn clone_owned<R: Route>(data: *const ()) -> RawWaker {
    RawWaker::new(data, &R::wakers().0[1])
}

fn wake<R: Route>(data: *const ()) {
    R::wake(Key(data.addr()));
}
