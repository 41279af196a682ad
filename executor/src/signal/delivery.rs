//! The one thread that hears signals for the whole process. It starts with the first subscription.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard};
use std::{io, thread};

use signal_hook::consts::FORBIDDEN;
use signal_hook::iterator::{Handle, Signals};
use signal_hook::low_level::emulate_default_handler;
use slab::Slab;

use crate::join_error::discard;
use crate::mailbox::Callback;
use crate::poison::IgnorePoison;
use crate::raw::signal_has_default_action;

struct Delivery {
    thread: Option<Handle>,
    taken: BTreeMap<c_int, Taken>,
}

struct Taken {
    subscribers: Slab<Callback>,
    /// If not, it was ignored, or had a handler, which signal-hook still calls.
    had_default_action: bool,
}

fn delivery() -> MutexGuard<'static, Delivery> {
    static DELIVERY: Mutex<Delivery> = Mutex::new(Delivery {
        thread: None,
        taken: BTreeMap::new(),
    });
    DELIVERY.lock().ignore_poison()
}

/// Dropping the last one for a signal gives that signal back.
pub(crate) struct Subscription {
    signal: c_int,
    key: usize,
}

/// Has `callback` called on the delivery thread each time `signal` comes.
pub(crate) fn subscribe(signal: c_int, callback: Callback) -> io::Result<Subscription> {
    if FORBIDDEN.contains(&signal) {
        return Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            format!("signal {signal} cannot be listened for"),
        ));
    }
    let delivery = &mut *delivery();
    if !delivery.taken.contains_key(&signal) {
        let had_default_action = signal_has_default_action(signal)?;
        let thread = match &mut delivery.thread {
            Some(thread) => thread,
            none => none.insert(start()?),
        };
        thread.add_signal(signal)?;
        delivery.taken.insert(
            signal,
            Taken {
                subscribers: Slab::new(),
                had_default_action,
            },
        );
    }
    let taken = delivery.taken.get_mut(&signal).expect("it has been taken");
    Ok(Subscription {
        signal,
        key: taken.subscribers.insert(callback),
    })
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
    let (subscribers, had_default_action): (Vec<Callback>, bool) =
        match delivery().taken.get(&signal) {
            Some(taken) => (
                taken
                    .subscribers
                    .iter()
                    .map(|(_, callback)| callback.clone())
                    .collect(),
                taken.had_default_action,
            ),
            None => return,
        };
    // signal-hook never uninstalls its handler, so the old action has to be acted out.
    if subscribers.is_empty() && had_default_action {
        // It fails only for a signal that it does not know, which stays ignored.
        _ = emulate_default_handler(signal);
    }
    for callback in subscribers {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(&*callback)).unwrap_or_else(discard);
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let callback = delivery()
            .taken
            .get_mut(&self.signal)
            .map(|taken| taken.subscribers.remove(self.key));
        drop(callback);
    }
}
