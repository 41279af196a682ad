//! Destructors of wakers and of messages may use the primitive that runs them.

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use fred_sync::{Mutex, Notify, RwLock, Semaphore, broadcast, mpsc, oneshot, watch};

thread_local! {
    static ON_DROP: RefCell<Option<Rc<dyn Fn()>>> = const { RefCell::new(None) };
    static DROPS: Cell<usize> = const { Cell::new(0) };
}

/// A waker or a message whose destructor runs this thread's hook.
#[derive(Clone, Debug)]
struct Meddler;

impl Drop for Meddler {
    fn drop(&mut self) {
        if let Some(hook) = ON_DROP.take() {
            hook();
            DROPS.set(DROPS.get() + 1);
            ON_DROP.set(Some(hook));
        }
    }
}

impl Wake for Meddler {
    fn wake(self: Arc<Self>) {}
}

/// How many times `hook` ran during `act`.
fn meddling(hook: impl Fn() + 'static, act: impl FnOnce()) -> usize {
    ON_DROP.set(Some(Rc::new(hook)));
    act();
    ON_DROP.take();
    DROPS.take()
}

fn poll(future: std::pin::Pin<&mut impl Future>) {
    let waker = Waker::from(Arc::new(Meddler));
    _ = future.poll(&mut Context::from_waker(&waker));
}

/// Drops a waker in each way: by cancelling, by replacing it, and by waking it.
fn drop_wakers<F: Future>(wait: impl Fn() -> F, wake: impl FnOnce(), hook: impl Fn() + 'static) {
    let drops = meddling(hook, || {
        poll(pin!(wait()));
        let mut future = pin!(wait());
        poll(future.as_mut());
        poll(future.as_mut());
        wake();
    });
    assert_eq!(drops, 3);
}

/// Joins the queue of `future`, if it has to wait, and leaves again.
fn touch(future: impl Future) {
    _ = pin!(future).poll(&mut Context::from_waker(Waker::noop()));
}

#[test]
fn a_wakers_destructor_may_use_a_lock() {
    let mutex = Rc::new(Mutex::new(()));
    let (held, same) = (mutex.try_lock(), mutex.clone());
    drop_wakers(|| mutex.lock(), || drop(held), move || touch(same.lock()));

    let lock = Rc::new(RwLock::new(()));
    let (held, same) = (lock.try_write(), lock.clone());
    drop_wakers(|| lock.read(), || drop(held), move || touch(same.read()));

    let semaphore = Rc::new(Semaphore::new(0));
    let (add, same) = (|| semaphore.add_permits(2), semaphore.clone());
    drop_wakers(|| semaphore.acquire(), add, move || touch(same.acquire()));
    assert_eq!(semaphore.available_permits(), 2);

    let notify = Rc::new(Notify::new());
    let (wake, same) = (|| notify.notify_waiters(), notify.clone());
    drop_wakers(|| notify.notified(), wake, move || touch(same.notified()));
}

#[test]
fn a_wakers_destructor_may_use_a_channel() {
    let (tx, rx) = fred_sync::mpmc::channel(1);
    let (send, same) = (|| tx.try_send(1).unwrap(), rx.clone());
    drop_wakers(|| rx.recv(), send, move || touch(same.recv()));

    tx.try_send(2).unwrap();
    let (recv, same) = (|| _ = rx.try_recv(), tx.clone());
    drop_wakers(|| tx.send(3), recv, move || touch(same.send(4)));

    let tx = watch::Sender::new(0);
    let changed = || async { tx.subscribe().changed().await };
    let (send, same) = (|| _ = tx.send(1), tx.clone());
    drop_wakers(changed, send, move || _ = same.send_if_modified(|_| false));

    let tx = broadcast::Sender::new(1);
    let recv = || async { tx.subscribe().recv().await };
    let (send, same) = (|| _ = tx.send(1), tx.clone());
    drop_wakers(recv, send, move || touch(same.subscribe().recv()));
}

#[test]
fn a_messages_destructor_may_use_its_channel() {
    let (tx, rx) = mpsc::channel(2);
    tx.try_send(Meddler).and(tx.try_send(Meddler)).unwrap();
    let resend = move || assert!(tx.try_send(Meddler).is_err());
    assert_eq!(meddling(resend, || drop(rx)), 2);

    let (tx, _rx) = watch::channel(Meddler);
    let same = tx.clone();
    let replace = || tx.send(Meddler).unwrap();
    assert_eq!(meddling(move || same.send(Meddler).unwrap(), replace), 1);

    let (tx, rx) = broadcast::channel(1);
    let same = tx.clone();
    let overwrite_and_leave = || {
        tx.send(Meddler).and(tx.send(Meddler)).unwrap();
        drop(rx);
    };
    assert_eq!(
        meddling(move || _ = same.send(Meddler), overwrite_and_leave),
        2
    );
}

#[test]
fn a_message_may_hold_a_sender_of_its_own_channel() {
    struct Looped(
        #[expect(dead_code)] mpsc::UnboundedSender<Looped>,
        oneshot::Sender<()>,
    );

    let ((tx, rx), (reply, mut answer)) = (mpsc::unbounded_channel(), oneshot::channel());
    let message = Looped(tx.clone(), reply);
    assert!(!message.1.is_closed());
    tx.send(message).unwrap();
    drop((tx, rx));
    assert_eq!(answer.try_recv(), Err(oneshot::error::TryRecvError::Closed));
}
