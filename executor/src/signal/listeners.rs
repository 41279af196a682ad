//! The listeners of one signal: which have yet to receive it, and when Ctrl-C ends the process.

use std::ffi::c_int;

use crate::mailbox::Callback;
use signal_hook::consts::SIGINT;
use slab::Slab;

/// How a listener receives its signal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ListenerKind {
    /// Its owner polls it, and may take as long as it likes.
    Stream,
    /// An executor receives for it at a safe point, which must come before the next Ctrl-C.
    BreakHandler,
}

struct Listener {
    kind: ListenerKind,
    notify: Callback,
    /// A signal has come that this listener has not received.
    is_pending: bool,
    /// A signal has come, and no safe point since. It matters only for a Break handler.
    awaits_safe_point: bool,
}

pub(super) struct Listeners {
    listeners: Slab<Listener>,
    is_ctrl_c: bool,
    /// If this is false, the signal was ignored, or had a handler that signal-hook still calls.
    had_default_action: bool,
    /// No listener has received the latest signal. Only receiving clears this, so a listener that
    /// is dropped first takes nothing with it.
    is_unheard: bool,
}

impl Listeners {
    pub fn new(signal: c_int, had_default_action: bool) -> Self {
        Self {
            listeners: Slab::new(),
            is_ctrl_c: signal == SIGINT,
            had_default_action,
            is_unheard: false,
        }
    }

    pub fn has_unheard_ctrl_c(&self) -> bool {
        self.is_ctrl_c && self.is_unheard
    }

    /// Adds a listener and returns its key. An unheard Ctrl-C is pending for it from the start.
    pub fn insert(&mut self, kind: ListenerKind, notify: Callback) -> usize {
        let is_pending = self.has_unheard_ctrl_c();
        self.listeners.insert(Listener {
            kind,
            notify,
            is_pending,
            awaits_safe_point: is_pending,
        })
    }

    pub fn remove(&mut self, key: usize) -> Callback {
        self.listeners.remove(key).notify
    }

    /// Whether a signal that came now would be a second Ctrl-C that nobody hears, or that finds no
    /// safe point.
    pub fn is_next_signal_fatal(&self) -> bool {
        let nobody_hears = self.is_unheard && self.listeners.is_empty();
        let mut handlers = (self.listeners.iter())
            .filter(|(_, listener)| listener.kind == ListenerKind::BreakHandler)
            .peekable();
        let finds_no_safe_point =
            handlers.peek().is_some() && handlers.all(|(_, handler)| handler.awaits_safe_point);
        self.is_ctrl_c && self.had_default_action && (nobody_hears || finds_no_safe_point)
    }

    /// Records that the signal has come, and returns the callbacks that tell the listeners.
    pub fn mark_pending(&mut self) -> Vec<Callback> {
        self.is_unheard = true;
        let mut to_notify = Vec::with_capacity(self.listeners.len());
        for (_, listener) in &mut self.listeners {
            listener.is_pending = true;
            listener.awaits_safe_point = true;
            to_notify.push(listener.notify.clone());
        }
        to_notify
    }

    pub fn try_receive(&mut self, key: usize) -> bool {
        self.acknowledge(key);
        let was_pending = std::mem::take(&mut self.listeners[key].is_pending);
        if was_pending {
            self.is_unheard = false;
        }
        was_pending
    }

    pub fn acknowledge(&mut self, key: usize) {
        self.listeners[key].awaits_safe_point = false;
    }
}
