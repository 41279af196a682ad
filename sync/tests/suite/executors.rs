//! The primitives under other executors, and what they do for ours.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::thread;

use fred_executor::{Executor, RunError, run, spawn};
use fred_sync::{
    Barrier, CancellationToken, Mutex, Notify, OnceCell, RwLock, Semaphore, broadcast, mpsc,
    oneshot, watch,
};
use futures::FutureExt;
use futures::future::LocalBoxFuture;
use futures::task::LocalSpawnExt;

/// Far more operations than one budget allows, through a channel, a lock and a oneshot.
async fn add_up(spawn: impl Fn(LocalBoxFuture<'static, ()>)) -> u32 {
    let ((tx, mut rx), total) = (mpsc::channel(3), Rc::new(Mutex::new(0)));
    for _ in 0..4 {
        let (tx, total) = (tx.clone(), total.clone());
        spawn(Box::pin(async move {
            for _ in 0..500 {
                let mut total = total.lock().await;
                let (reply, answer) = oneshot::channel();
                tx.send((*total, reply)).await.unwrap();
                *total = answer.await.unwrap();
            }
        }));
    }
    drop(tx);
    while let Some((number, reply)) = rx.recv().await {
        reply.send(number + 1).unwrap();
    }
    *total.lock().await
}

#[test]
fn they_work_under_any_executor() {
    assert_eq!(run(add_up(|task| _ = spawn(task))), 2_000);

    let runtime = tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap();
    let main = add_up(|task| _ = tokio::task::spawn_local(task));
    assert_eq!(tokio::task::LocalSet::new().block_on(&runtime, main), 2_000);

    let mut pool = futures::executor::LocalPool::new();
    let spawner = pool.spawner();
    let main = add_up(|task| spawner.spawn_local(task).unwrap());
    assert_eq!(pool.run_until(main), 2_000);
}

/// Whether another task gets to run during 1,000 operations that are ready at once.
fn lets_others_run(mut operation: impl AsyncFnMut()) -> bool {
    Executor::new().block_on(async {
        let other = spawn(async {});
        for _ in 0..1_000 {
            operation().await;
        }
        other.is_finished()
    })
}

#[test]
fn whatever_is_ready_at_once_spends_the_budget() {
    let (mutex, lock, semaphore) = (Mutex::new(()), RwLock::new(()), Semaphore::new(1));
    assert!(lets_others_run(async || _ = mutex.lock().await));
    assert!(lets_others_run(async || _ = lock.read().await));
    assert!(lets_others_run(async || _ = lock.write().await));
    assert!(lets_others_run(async || _ = semaphore.acquire().await));
    semaphore.close();
    assert!(lets_others_run(async || _ = semaphore.acquire().await));

    let (barrier, cell, notify) = (Barrier::new(1), OnceCell::from(1), Notify::new());
    assert!(lets_others_run(async || _ = barrier.wait().await));
    assert!(lets_others_run(
        async || _ = cell.get_or_init(async || 2).await
    ));
    assert!(lets_others_run(async || {
        notify.notify_one();
        notify.notified().await;
    }));
    let token = CancellationToken::new();
    token.cancel();
    assert!(lets_others_run(async || token.cancelled().await));

    let (tx, mut rx) = mpsc::channel(1_000);
    assert!(lets_others_run(async || tx.send(()).await.unwrap()));
    assert!(lets_others_run(async || rx.recv().await.unwrap()));
    assert!(lets_others_run(async || {
        let (_, rx) = oneshot::channel::<()>();
        rx.await.unwrap_err();
    }));
    let mut rx = watch::channel(()).1;
    assert!(lets_others_run(async || _ = rx.changed().await));
    assert!(lets_others_run(async || _ = rx.wait_for(|()| true).await));
    let mut rx = broadcast::channel::<()>(1).1;
    assert!(lets_others_run(async || _ = rx.recv().await));
}

#[test]
fn try_forms_and_waits_that_stay_pending_spend_none() {
    let (mutex, (_tx, mut rx)) = (Mutex::new(()), mpsc::channel::<()>(1));
    assert!(!lets_others_run(async || {
        let _held = mutex.try_lock();
        assert!(mutex.lock().now_or_never().is_none() && rx.recv().now_or_never().is_none());
        assert!(fred_executor::task::coop::has_budget_remaining());
    }));
}

#[test]
fn a_wait_that_nothing_can_end_is_a_deadlock_that_names_the_primitives() {
    let (mutex, (_tx, mut rx)) = (Mutex::new(()), mpsc::channel::<()>(1));
    let outcome = Executor::new().try_block_on(async {
        let _held = mutex.lock().await;
        _ = futures::join!(mutex.lock(), rx.recv());
    });
    let Err(error @ RunError::Deadlock { .. }) = outcome else {
        panic!("{outcome:?}");
    };
    let report = error.to_string();
    assert!(
        report.contains("Mutex") && report.contains("mpsc::recv"),
        "{report}"
    );
}

#[test]
fn a_primitive_in_a_thread_local_outlives_the_threads_other_state() {
    struct Late(Cell<Option<oneshot::Receiver<()>>>, Notify);

    impl Drop for Late {
        fn drop(&mut self) {
            assert!(self.1.notified().now_or_never().is_none());
        }
    }

    thread_local!(static LATE: Late = const { Late(Cell::new(None), Notify::new()) });
    let thread = thread::spawn(|| {
        LATE.with(|late| {
            let (_tx, mut rx) = oneshot::channel();
            assert!((&mut rx).now_or_never().is_none());
            late.0.set(Some(rx));
        });
    });
    thread.join().unwrap();
}

#[test]
fn async_channel_and_async_lock_carry_values_across_threads() {
    let (tx, rx) = async_channel::bounded(1);
    let total = Arc::new(async_lock::Mutex::new(0));
    let theirs = Arc::clone(&total);
    let thread = thread::spawn(move || {
        run(async move {
            for number in 1..=100 {
                *theirs.lock().await += number;
                tx.send(number).await.unwrap();
            }
        });
    });
    let total = run(async move {
        while let Ok(number) = rx.recv().await {
            *total.lock().await += number;
        }
        *total.lock().await
    });
    thread.join().unwrap();
    assert_eq!(total, 2 * 5_050);
}
