//! The libraries of primitives, behind traits that hand out each library's own futures.

use std::ops::DerefMut;

pub struct FredSync;
pub struct TokioSync;
pub struct LocalSync;
pub struct Unsync;
/// futures-intrusive's `LocalMutex`.
pub struct Intrusive<const FAIR: bool>;

pub trait Library: 'static {
    const NAME: &'static str;
}

impl Library for FredSync {
    const NAME: &'static str = "fred-sync";
}

impl Library for TokioSync {
    const NAME: &'static str = "tokio-sync";
}

impl Library for LocalSync {
    const NAME: &'static str = "local-sync";
}

impl Library for Unsync {
    const NAME: &'static str = "unsync";
}

impl<const FAIR: bool> Library for Intrusive<FAIR> {
    const NAME: &'static str = if FAIR {
        "intrusive"
    } else {
        "intrusive-unfair"
    };
}

pub trait Bounded: Library {
    type Tx<T: 'static>: 'static;
    type Rx<T: 'static>: 'static;

    fn channel<T>(capacity: usize) -> (Self::Tx<T>, Self::Rx<T>);
    fn send<T>(tx: &mut Self::Tx<T>, message: T) -> impl Future<Output = Result<(), impl Sized>>;
    fn recv<T>(rx: &mut Self::Rx<T>) -> impl Future<Output = Option<T>>;
}

macro_rules! bounded {
    ($library:ty, $($module:ident)::+, $tx:ident, $rx:ident) => {
        impl Bounded for $library {
            type Tx<T: 'static> = $($module)::+::$tx<T>;
            type Rx<T: 'static> = $($module)::+::$rx<T>;

            fn channel<T: 'static>(capacity: usize) -> (Self::Tx<T>, Self::Rx<T>) {
                $($module)::+::channel(capacity)
            }

            #[inline]
            fn send<T: 'static>(
                tx: &mut Self::Tx<T>,
                message: T,
            ) -> impl Future<Output = Result<(), impl Sized>> {
                tx.send(message)
            }

            #[inline]
            fn recv<T: 'static>(rx: &mut Self::Rx<T>) -> impl Future<Output = Option<T>> {
                rx.recv()
            }
        }
    };
}

bounded!(FredSync, fred_sync::mpsc, Sender, Receiver);
bounded!(TokioSync, tokio::sync::mpsc, Sender, Receiver);
bounded!(LocalSync, local_sync::mpsc::bounded, Tx, Rx);
bounded!(Unsync, unsync::spsc, Sender, Receiver);

pub trait Unbounded: Library {
    /// A function that sends and tells whether it could, and the receiver.
    fn unbounded() -> (impl FnMut(u64) -> bool + 'static, impl Receive);
}

pub trait Receive: 'static {
    fn next(&mut self) -> impl Future<Output = Option<u64>>;
}

macro_rules! unbounded {
    ($library:ty, $channel:path, $send:ident, $rx:ty) => {
        impl Unbounded for $library {
            #[allow(unused_mut)]
            fn unbounded() -> (impl FnMut(u64) -> bool + 'static, impl Receive) {
                let (mut tx, rx) = $channel();
                (move |message| tx.$send(message).is_ok(), rx)
            }
        }

        impl Receive for $rx {
            #[inline]
            fn next(&mut self) -> impl Future<Output = Option<u64>> {
                self.recv()
            }
        }
    };
}

unbounded!(
    FredSync,
    fred_sync::mpsc::unbounded_channel,
    send,
    fred_sync::mpsc::UnboundedReceiver<u64>
);
unbounded!(
    TokioSync,
    tokio::sync::mpsc::unbounded_channel,
    send,
    tokio::sync::mpsc::UnboundedReceiver<u64>
);
unbounded!(
    LocalSync,
    local_sync::mpsc::unbounded::channel,
    send,
    local_sync::mpsc::unbounded::Rx<u64>
);
unbounded!(
    Unsync,
    unsync::spsc::unbounded,
    try_send,
    unsync::spsc::Receiver<u64>
);

pub trait Oneshot: Library {
    type Reply: 'static;

    fn oneshot() -> (Self::Reply, impl Future<Output = impl Answer>);
    fn reply(reply: Self::Reply, value: u64);
}

/// What a oneshot receiver gives.
pub trait Answer {
    fn or_zero(self) -> u64;
}

impl<E> Answer for Result<u64, E> {
    #[inline]
    fn or_zero(self) -> u64 {
        self.unwrap_or(0)
    }
}

impl Answer for Option<u64> {
    #[inline]
    fn or_zero(self) -> u64 {
        self.unwrap_or(0)
    }
}

macro_rules! oneshot {
    ($library:ty, $($module:ident)::+) => {
        impl Oneshot for $library {
            type Reply = $($module)::+::Sender<u64>;

            #[inline]
            fn oneshot() -> (Self::Reply, impl Future<Output = impl Answer>) {
                $($module)::+::channel()
            }

            #[inline]
            fn reply(reply: Self::Reply, value: u64) {
                _ = reply.send(value);
            }
        }
    };
}

oneshot!(FredSync, fred_sync::oneshot);
oneshot!(TokioSync, tokio::sync::oneshot);
oneshot!(LocalSync, local_sync::oneshot);
oneshot!(Unsync, unsync::oneshot);

pub trait Locks: Library {
    type Mutex: 'static;

    fn mutex() -> Self::Mutex;
    fn lock(mutex: &Self::Mutex) -> impl Future<Output = impl DerefMut<Target = u64>>;
}

macro_rules! locks {
    ($library:ty, $mutex:ty $(, $fair:literal)?) => {
        impl Locks for $library {
            type Mutex = $mutex;

            fn mutex() -> $mutex {
                <$mutex>::new(0 $(, $fair)?)
            }

            #[inline]
            fn lock(mutex: &$mutex) -> impl Future<Output = impl DerefMut<Target = u64>> {
                mutex.lock()
            }
        }
    };
}

locks!(FredSync, fred_sync::Mutex<u64>);
locks!(TokioSync, tokio::sync::Mutex<u64>);
locks!(
    Intrusive<true>,
    futures_intrusive::sync::LocalMutex<u64>,
    true
);
locks!(
    Intrusive<false>,
    futures_intrusive::sync::LocalMutex<u64>,
    false
);

pub trait Semaphores: Library {
    type Semaphore: 'static;

    fn semaphore(permits: usize) -> Self::Semaphore;
    fn acquire(semaphore: &Self::Semaphore) -> impl Future<Output = impl Sized>;
}

macro_rules! semaphores {
    ($library:ty, $semaphore:ty $(, $count:literal)?) => {
        impl Semaphores for $library {
            type Semaphore = $semaphore;

            fn semaphore(permits: usize) -> $semaphore {
                <$semaphore>::new(permits)
            }

            #[inline]
            fn acquire(semaphore: &$semaphore) -> impl Future<Output = impl Sized> {
                semaphore.acquire($($count)?)
            }
        }
    };
}

semaphores!(FredSync, fred_sync::Semaphore);
semaphores!(TokioSync, tokio::sync::Semaphore);
semaphores!(LocalSync, local_sync::semaphore::Semaphore);
semaphores!(Unsync, unsync::semaphore::Semaphore, 1);
