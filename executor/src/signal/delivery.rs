//! The one thread that catches signals for the whole process. It starts with the first subscription.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, MutexGuard};
use std::{io, thread};

use signal_hook::consts::FORBIDDEN;
use signal_hook::iterator::{Handle, Signals};
use signal_hook::low_level::emulate_default_handler;

use super::listeners::{ListenerKind, Listeners};
use crate::base::{IgnorePoison, discard};
use crate::mailbox::Callback;
use crate::raw::signal_has_default_action;

struct Delivery {
    thread: Option<Handle>,
    /// No entry is ever removed, because a signal stays caught for the life of the process.
    caught: BTreeMap<c_int, Listeners>,
}

fn delivery() -> MutexGuard<'static, Delivery> {
    static DELIVERY: Mutex<Delivery> = Mutex::new(Delivery {
        thread: None,
        caught: BTreeMap::new(),
    });
    DELIVERY.lock().ignore_poison()
}

impl Delivery {
    /// Starts to catch `signal`, unless it is caught already.
    fn catch(&mut self, signal: c_int) -> io::Result<&mut Listeners> {
        let entry = match self.caught.entry(signal) {
            Entry::Occupied(entry) => return Ok(entry.into_mut()),
            Entry::Vacant(entry) => entry,
        };
        // This also rejects a number that is no signal, on which signal-hook would panic.
        let had_default_action = signal_has_default_action(signal)?;
        let thread = match &mut self.thread {
            Some(thread) => thread,
            none => none.insert(start()?),
        };
        thread.add_signal(signal)?;
        Ok(entry.insert(Listeners::new(signal, had_default_action)))
    }

    fn listeners(&mut self, signal: c_int) -> &mut Listeners {
        self.caught.get_mut(&signal).expect("a signal stays caught")
    }
}

/// One listener's registration for a signal. Dropping it leaves the signal caught.
pub(crate) struct Subscription {
    signal: c_int,
    key: usize,
}

/// Adds a listener for `signal`. `notify` is called whenever there is a signal for it to receive:
/// on the delivery thread, or before this returns if a Ctrl-C has been kept.
pub(crate) fn subscribe(
    signal: c_int,
    kind: ListenerKind,
    notify: Callback,
) -> io::Result<Subscription> {
    if FORBIDDEN.contains(&signal) {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("signal {signal} cannot be listened for"),
        ));
    }
    let mut delivery = delivery();
    let listeners = delivery.catch(signal)?;
    let key = listeners.insert(kind, notify.clone());
    let was_kept = listeners.has_unheard_ctrl_c();
    drop(delivery);
    let subscription = Subscription { signal, key };
    if was_kept {
        notify();
    }
    Ok(subscription)
}

fn start() -> io::Result<Handle> {
    let mut signals = Signals::new::<_, c_int>([])?;
    let handle = signals.handle();
    thread::Builder::new()
        .name("fred-signals".into())
        .spawn(move || signals.forever().for_each(deliver))?;
    Ok(handle)
}

fn deliver(signal: c_int) {
    let mut delivery = delivery();
    let listeners = delivery.listeners(signal);
    if listeners.is_next_signal_fatal() {
        // The call fails only for a signal that it does not know, and only Ctrl-C is ever fatal.
        _ = emulate_default_handler(signal);
    }
    let to_notify = listeners.mark_pending();
    drop(delivery);
    for notify in to_notify {
        // A waker that panics, when woken or dropped, must not end delivery for the whole process.
        catch_unwind(AssertUnwindSafe(move || notify())).unwrap_or_else(discard);
    }
}

impl Subscription {
    /// Receives the signal, and tells whether one was pending.
    pub fn try_receive(&self) -> bool {
        delivery().listeners(self.signal).try_receive(self.key)
    }

    /// Records that the executor of this Break handler has reached a safe point.
    pub fn acknowledge(&self) {
        delivery().listeners(self.signal).acknowledge(self.key);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        // The callback may own a waker, whose destructor must not run under the lock.
        let notify = delivery().listeners(self.signal).remove(self.key);
        drop(notify);
    }
}
