//! What waiting costs.

use std::pin::{Pin, pin};
use std::rc::Rc;
use std::task::{Context, Waker};

use allocation_counter::measure;
use fred_executor::{Executor, yield_now};
use fred_sync::{
    Barrier, CancellationToken, Condvar, Mutex, Notify, RwLock, Semaphore, broadcast, mpmc, mpsc,
    oneshot, watch,
};
use futures::{StreamExt, join};

use crate::step::{at_once, waiting};

fn waits(future: Pin<&mut impl Future>) {
    assert!(
        future
            .poll(&mut Context::from_waker(Waker::noop()))
            .is_pending()
    );
}

/// Asserts that `round` allocates nothing after its first two runs.
#[track_caller]
fn is_free_once_warm(mut round: impl AsyncFnMut()) {
    let executor = Executor::new();
    executor.block_on(round());
    executor.block_on(round());
    let allocations = |rounds, round: &mut dyn FnMut(usize)| measure(|| round(rounds)).count_total;
    let mut run = |rounds| {
        executor.block_on(async {
            for _ in 0..rounds {
                round().await;
            }
        });
    };
    assert_eq!(allocations(300, &mut run), allocations(0, &mut run));
}

async fn hold(guard: impl Future) {
    let _guard = guard.await;
    yield_now().await;
}

#[test]
fn waiting_for_a_lock_or_a_signal_allocates_nothing() {
    let (mutex, lock) = (Rc::new(Mutex::new(())), Rc::new(RwLock::new(())));
    let (semaphore, notify, barrier) = (Semaphore::new(2), Notify::new(), Barrier::new(2));
    let (condvar, token) = (Condvar::new(), CancellationToken::new());
    is_free_once_warm(async || {
        join!(hold(mutex.lock()), hold(mutex.clone().lock_owned()));
        join!(hold(lock.write()), hold(lock.clone().read_owned()));
        join!(hold(semaphore.acquire()), hold(semaphore.acquire_many(2)));
        join!(notify.notified(), async { notify.notify_one() });
        join!(barrier.wait(), barrier.wait());
        _ = join!(condvar.wait(mutex.lock().await), async {
            condvar.notify_all()
        });
        waits(pin!(token.cancelled()));
    });
}

#[test]
fn waiting_on_a_channel_allocates_nothing() {
    let (queue_tx, mut queue_rx) = mpsc::channel(1);
    let (shared_tx, shared_rx) = mpmc::unbounded_channel();
    let (watch_tx, mut watch_rx) = watch::channel(());
    let (all_tx, mut all_rx) = broadcast::channel(1);
    let (_once_tx, mut once_rx) = oneshot::channel::<()>();
    is_free_once_warm(async || {
        let two = async { (queue_rx.recv().await, queue_rx.recv().await) };
        _ = join!(two, queue_tx.send(()), queue_tx.send(()));
        _ = join!(shared_rx.recv(), async { shared_tx.send(()) });
        _ = join!(watch_rx.changed(), async { watch_tx.send(()) });
        _ = join!(all_rx.recv(), async { all_tx.send(()) });
        waits(Pin::new(&mut once_rx));
    });
}

#[test]
fn a_request_and_its_reply_allocate_nothing() {
    is_free_once_warm(async || {
        let (tx, rx) = oneshot::channel();
        _ = join!(rx, async { tx.send(1) });
    });
}

#[test]
fn waits_that_are_started_and_cancelled_leave_memory_flat() {
    let (mutex, (tx, _rx)) = (Mutex::new(()), mpsc::channel(1));
    let (_held, _full) = (mutex.try_lock(), tx.try_reserve());
    let root = CancellationToken::new();
    let cost = measure(|| {
        for _ in 0..100_000 {
            waits(pin!(mutex.lock()));
            waits(pin!(tx.send(1)));
            root.child_token();
        }
    });
    assert!(cost.bytes_max < 4_096, "{cost:?}");
}

#[test]
fn a_oneshot_that_is_polled_and_then_read_by_try_recv_leaves_nothing_behind() {
    let cost = measure(|| {
        for _ in 0..10_000 {
            let (tx, mut rx) = oneshot::channel();
            waits(Pin::new(&mut rx));
            tx.send(()).unwrap();
            rx.try_recv().unwrap();
        }
    });
    assert!(cost.bytes_max < 4_096, "{cost:?}");
}

type Message = [u8; 128];

const BURST: usize = 40_000;

/// Asserts that `burst` takes megabytes, and leaves fewer than `limit` bytes allocated.
#[track_caller]
fn leaves_under(limit: i64, burst: impl FnOnce()) {
    let cost = measure(burst);
    assert!(
        cost.bytes_max > 1_500_000 && cost.bytes_current < limit,
        "{cost:?}"
    );
}

#[test]
fn an_emptied_channel_gives_its_memory_back_however_it_was_read() {
    let drains: [fn(&mut mpsc::Receiver<Message>); 4] = [
        |rx| while rx.try_recv().is_ok() {},
        |rx| (0..BURST).for_each(|_| _ = at_once(rx.recv())),
        |rx| (0..BURST).for_each(|_| _ = at_once(rx.next())),
        |rx| _ = at_once(rx.recv_many(&mut Vec::new(), BURST)),
    ];
    for drain in drains {
        let (tx, mut rx) = mpsc::channel(BURST);
        leaves_under(4_096, || {
            (0..BURST).for_each(|_| tx.try_send([0; 128]).unwrap());
            drain(&mut rx);
        });
    }
}

#[test]
fn a_channel_that_never_empties_gives_most_of_its_memory_back() {
    let (tx, rx) = mpmc::unbounded_channel::<Message>();
    leaves_under(1 << 20, || {
        (0..BURST).for_each(|_| tx.send([0; 128]).unwrap());
        (1..BURST).for_each(|_| _ = rx.try_recv());
    });
    assert_eq!(rx.len(), 1);
}

#[test]
fn a_broadcast_channel_keeps_nothing_of_a_burst_that_was_read() {
    let (tx, mut rx) = broadcast::channel(BURST);
    leaves_under(1, || {
        (0..BURST).for_each(|_| _ = tx.send(Box::new([0u8; 128])));
        while rx.try_recv().is_ok() {}
    });
}

#[test]
fn a_chain_of_tokens_keeps_only_those_that_are_held() {
    let root = CancellationToken::new();
    let mut token = root.clone();
    let cost = measure(|| (0..100_000).for_each(|_| token = token.child_token()));
    assert!(cost.bytes_max < 4_096, "{cost:?}");
    root.cancel();
    assert!(token.is_cancelled());
}

#[test]
fn a_token_gives_back_the_memory_of_all_but_the_last_child_or_waiter() {
    let root = CancellationToken::new();
    let (mut child, mut waiter) = (None, None);
    leaves_under(1 << 20, || {
        child = Vec::from_iter((0..BURST).map(|_| root.child_token())).pop();
    });
    leaves_under(1 << 20, || {
        waiter = Vec::from_iter((0..BURST).map(|_| waiting(root.cancelled()))).pop();
    });
    root.cancel();
    assert!(child.unwrap().is_cancelled());
    waiter.unwrap().finish();
}

#[test]
fn a_tree_of_tokens_is_freed_whether_or_not_it_was_cancelled() {
    for is_cancelled in [false, true] {
        leaves_under(1, || {
            let root = CancellationToken::new();
            let _children = Vec::from_iter((0..BURST).map(|_| root.child_token().child_token()));
            if is_cancelled {
                root.cancel();
            }
            drop(root);
        });
    }
}

#[test]
fn a_steady_load_never_reallocates() {
    for backlog in [0, 1, 2_047, 4_095, 8_191, 16_383] {
        let (tx, mut rx) = mpsc::unbounded_channel::<Message>();
        (0..BURST).for_each(|_| tx.send([0; 128]).unwrap());
        (backlog..BURST).for_each(|_| _ = rx.try_recv());
        let mut swing = || {
            (0..2_000).for_each(|_| tx.send([0; 128]).unwrap());
            (0..2_000).for_each(|_| _ = rx.try_recv());
        };
        swing();
        let cost = measure(|| (0..5).for_each(|_| swing()));
        assert_eq!(cost.count_total, 0, "with a backlog of {backlog}");
    }
}

/// A queue that searched for the waiter to remove would take 10^9 steps in at least two of these
/// orders, which is minutes in a debug build.
#[test]
fn a_hundred_thousand_waiters_are_cancelled_in_any_order() {
    let shuffle = |order: &mut [usize]| fastrand::Rng::with_seed(1).shuffle(order);
    for arrange in [|_: &mut [usize]| {}, <[usize]>::reverse, shuffle] as [fn(&mut [usize]); 3] {
        let mutex = Mutex::new(());
        let held = mutex.try_lock();
        let mut waiters: Vec<_> = (0..100_000).map(|_| Some(Box::pin(mutex.lock()))).collect();
        waiters
            .iter_mut()
            .flatten()
            .for_each(|waiter| waits(waiter.as_mut()));
        let last = waiting(mutex.lock());
        drop(held);
        let mut order: Vec<usize> = (0..waiters.len()).collect();
        arrange(&mut order);
        for index in order {
            assert!(!last.is_woken());
            waiters[index] = None;
        }
        drop(last.finish());
    }
}
