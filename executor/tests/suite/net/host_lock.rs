//! A host that holds a lock across its calls, while the helper thread is in a waker that needs that lock.

use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::task::{Context, Wake, Waker};
use std::thread;

use fred_executor::net::UnixDatagram;
use fred_executor::time::{Clock, sleep};
use fred_executor::{Executor, JoinHandle};
use futures::FutureExt;

use super::{builder, executor};
use crate::support::{HOUR, Wakes, watched};

/// Like an interpreter's lock, it holds up only the threads that are not the host's.
struct HostLock {
    lock: Mutex<()>,
    host: thread::ThreadId,
    arrivals: mpsc::Sender<()>,
}

impl HostLock {
    /// The receiver hears of each thread that is about to wait for the lock.
    fn new() -> (Arc<Self>, mpsc::Receiver<()>) {
        let ((arrivals, arrived), host) = (mpsc::channel(), thread::current().id());
        let lock = Mutex::default();
        let this = Self {
            lock,
            host,
            arrivals,
        };
        (Arc::new(this), arrived)
    }

    fn hold(&self) -> MutexGuard<'_, ()> {
        self.lock.lock().unwrap()
    }

    fn pass(&self) {
        if thread::current().id() != self.host {
            _ = self.arrivals.send(());
            drop(self.lock.lock());
        }
    }
}

impl Wake for HostLock {
    fn wake(self: Arc<Self>) {
        self.pass();
    }
}

fn pair(executor: &Executor) -> (Arc<UnixDatagram>, UnixDatagram) {
    let (socket, peer) = executor.block_on(async { UnixDatagram::pair().unwrap() });
    (Arc::new(socket), peer)
}

fn wait_to_read(socket: &UnixDatagram, waker: impl Into<Waker>) {
    let received = socket.poll_recv(&mut Context::from_waker(&waker.into()), &mut [0]);
    assert!(received.is_pending());
}

fn spawn_reader(executor: &Executor, socket: &Arc<UnixDatagram>) -> JoinHandle<()> {
    let socket = socket.clone();
    let reader = executor.spawn(async move { _ = socket.recv(&mut [0]).await.unwrap() });
    executor.tick().unwrap();
    reader
}

#[test]
fn a_tick_serves_the_waiters_behind_a_waker_that_is_held_up() {
    watched(|| {
        let (executor, (lock, arrived)) = (executor(), HostLock::new());
        let ((socket, peer), behind) = (pair(&executor), Wakes::new());
        wait_to_read(&socket, lock.clone());
        wait_to_read(&socket, behind.clone());
        let (reader, _held) = (spawn_reader(&executor, &socket), lock.hold());
        peer.try_send(b"a").unwrap();
        arrived.recv().unwrap();
        executor.tick().unwrap();
        assert_eq!((reader.is_finished(), behind.count()), (true, 1));
    });
}

#[test]
fn a_tick_returns_while_the_hosts_own_callback_is_held_up() {
    watched(|| {
        let (executor, (lock, arrived)) = (executor(), HostLock::new());
        let ((socket, peer), callback) = (pair(&executor), lock.clone());
        let reader = spawn_reader(&executor, &socket);
        executor.on_work(move || callback.pass());
        // This wait is no task's, so it starts the helper.
        wait_to_read(&peer, Wakes::new());
        let _held = lock.hold();
        peer.try_send(b"a").unwrap();
        arrived.recv().unwrap();
        executor.tick().unwrap();
        assert!(reader.is_finished());
    });
}

#[test]
fn a_virtual_clock_jumps_while_a_waker_is_held_up() {
    watched(|| {
        let executor = builder().clock(Clock::Virtual).build();
        let ((socket, peer), (lock, arrived)) = (pair(&executor), HostLock::new());
        wait_to_read(&socket, lock.clone());
        let (start, _held) = (executor.now(), lock.hold());
        peer.try_send(b"a").unwrap();
        arrived.recv().unwrap();
        executor.block_on(async { sleep(HOUR).await });
        assert_eq!(executor.now() - start, HOUR);
    });
}

#[test]
fn an_executor_that_is_dropped_wakes_the_waiters_behind_a_waker_that_is_held_up() {
    watched(|| {
        let (executor, (lock, arrived)) = (executor(), HostLock::new());
        let ((socket, peer), behind) = (pair(&executor), Wakes::new());
        wait_to_read(&socket, lock.clone());
        wait_to_read(&socket, behind.clone());
        let _held = lock.hold();
        peer.try_send(b"a").unwrap();
        arrived.recv().unwrap();
        drop(executor);
        assert_eq!(behind.count(), 1);
        assert!(socket.recv(&mut [0]).now_or_never().unwrap().is_err());
    });
}
