//! Listening for any Unix signal.
//!
//! ```
//! use fred_executor::signal::unix::{SignalKind, signal};
//!
//! fred_executor::run(async {
//!     let mut child_ended = signal(SignalKind::child()).unwrap();
//!     let mut child = std::process::Command::new("true").spawn().unwrap();
//!     child_ended.recv().await;
//!     assert!(child.wait().unwrap().success());
//! });
//! ```

use std::ffi::c_int;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::{fmt, io};

use atomic_waker::AtomicWaker;
use signal_hook::consts;

use super::{ListenerKind, Subscription, subscribe};

/// Which signal to listen for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SignalKind(c_int);

macro_rules! kinds {
    ($($name:ident: $constant:ident),*) => {$(
        #[doc = concat!("The signal `", stringify!($constant), "`.")]
        pub const fn $name() -> Self {
            Self(consts::$constant)
        }
    )*};
}

impl SignalKind {
    kinds! {
        alarm: SIGALRM, child: SIGCHLD, hangup: SIGHUP, interrupt: SIGINT, io: SIGIO, pipe: SIGPIPE, quit: SIGQUIT,
        terminate: SIGTERM, user_defined1: SIGUSR1, user_defined2: SIGUSR2, window_change: SIGWINCH
    }

    /// The signal with this number.
    pub const fn from_raw(number: c_int) -> Self {
        Self(number)
    }

    /// The signal's number.
    pub const fn as_raw_value(&self) -> c_int {
        self.0
    }
}

/// Starts to listen for a signal. It fails for one that cannot be caught, such as `SIGKILL`.
///
/// The signal [stays caught](super) for the life of the process, also after the listener is dropped.
pub fn signal(kind: SignalKind) -> io::Result<Signal> {
    let waker = Arc::<AtomicWaker>::default();
    let to_wake = Arc::clone(&waker);
    let notify = Arc::new(move || to_wake.wake());
    Ok(Signal {
        kind,
        waker,
        subscription: subscribe(kind.0, ListenerKind::Stream, notify)?,
    })
}

/// A listener for one kind of signal, made by [`signal`]. It is also a `Stream`.
///
/// It listens until it is dropped.
///
/// Signals that come between two receives count as one.
pub struct Signal {
    kind: SignalKind,
    waker: Arc<AtomicWaker>,
    subscription: Subscription,
}

impl Signal {
    /// Waits for the signal. It never gives `None`.
    ///
    /// # Cancel safety
    /// Dropping the future loses no signal.
    pub async fn recv(&mut self) -> Option<()> {
        poll_fn(|cx| self.poll_recv(cx)).await
    }

    /// Polls for the signal. It never gives `None`.
    ///
    /// Only the waker of the latest call is woken.
    pub fn poll_recv(&mut self, cx: &mut Context<'_>) -> Poll<Option<()>> {
        self.waker.register(cx.waker());
        if self.subscription.try_receive() {
            Poll::Ready(Some(()))
        } else {
            Poll::Pending
        }
    }
}

impl futures_core::Stream for Signal {
    type Item = ();

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<()>> {
        self.poll_recv(cx)
    }
}

impl fmt::Debug for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Signal").field(&self.kind.0).finish()
    }
}
