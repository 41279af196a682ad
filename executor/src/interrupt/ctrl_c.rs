//! Listening for Ctrl-C on behalf of a Break handler.

use std::cell::RefCell;
use std::sync::Arc;

use signal_hook::consts::SIGINT;

use super::pending::PendingSignals;
use super::signal::SignalSet;
use crate::signal::{ListenerKind, Subscription, subscribe};

/// A Ctrl-C may be pending. This is not Break's own bit, because a Ctrl-C whose handler is removed
/// before it runs must go to the next listener, and must not stop the run.
const CTRL_C: SignalSet = 1 << 6;

#[derive(Default)]
pub(super) struct CtrlC {
    subscription: RefCell<Option<Subscription>>,
}

impl CtrlC {
    pub fn listen(&self, signals: &Arc<PendingSignals>) {
        let signals = Arc::clone(signals);
        let notify = Arc::new(move || signals.raise(CTRL_C));
        let subscription = subscribe(SIGINT, ListenerKind::BreakHandler, notify).expect(
            "the system refused to hand over Ctrl-C: raise its limits on threads and descriptors",
        );
        self.subscription.replace(Some(subscription));
    }

    pub fn stop_listening(&self) {
        self.subscription.take();
    }

    /// Records a safe point, so that the next Ctrl-C does not end the process, even if a mask holds
    /// this one back.
    pub fn acknowledge(&self, signals: &PendingSignals) {
        if signals.pending() & CTRL_C != 0
            && let Some(subscription) = &*self.subscription.borrow()
        {
            subscription.acknowledge();
        }
    }

    /// Receives a pending Ctrl-C, and tells whether there was one. It then counts as heard.
    pub fn try_receive(&self, signals: &PendingSignals) -> bool {
        signals.take(CTRL_C)
            && (self.subscription.borrow().as_ref()).is_some_and(Subscription::try_receive)
    }
}
