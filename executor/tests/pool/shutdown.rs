//! The end of a pool.

use std::cell::RefCell;
use std::future::pending;
use std::sync::mpsc;
use std::thread;

use fred_executor::pool::{self, Pool};
use fred_executor::yield_now;
use futures::channel::oneshot;

use crate::support::*;

/// Counts the workers whose threads have ended.
fn watch_threads(pool: &Pool) -> Counter {
    thread_local!(static GUARD: RefCell<Option<Box<dyn Send>>> = const { RefCell::new(None) });
    let ended = Counter::default();
    for _ in 0..pool.workers() {
        let guard = ended.on_drop();
        pool.spawn_pinned(|| async { GUARD.set(Some(Box::new(guard))) })
            .join()
            .unwrap();
    }
    ended
}

#[test]
fn start_returns_while_main_runs() {
    let (go, goes) = oneshot::channel();
    let running = pool(2).start(goes);
    assert_eq!(running.spawn(async { 1 }).join().unwrap(), 1);
    assert!(!running.is_finished());
    go.send(7).unwrap();
    wait_until(|| running.is_finished());
    let (output, report) = running.join();
    assert_eq!(
        (output, report.to_string()),
        (Ok(7), "1 finished, 0 cancelled".into())
    );
}

#[test]
fn mains_panic_is_resumed_after_the_shutdown() {
    let (pool, drops) = (pool(2), Counter::default());
    pool.spawn(hold(drops.on_drop()));
    assert_eq!(panic_text(|| pool.run(async { throw("main") })), "main");
    assert_eq!(drops.get(), 1);
}

#[test]
fn dropping_a_running_pool_cancels_main() {
    let (pool, drops) = (pool(2), Counter::default());
    let ended = watch_threads(&pool);
    drop(pool.start(hold(drops.on_drop())));
    assert_eq!((drops.get(), ended.get()), (1, 2));
}

#[test]
fn under_load_each_future_is_dropped_once_and_no_thread_is_left() {
    #[derive(Clone, Default)]
    struct Counts {
        made: Counter,
        dropped: Counter,
    }

    impl Counts {
        fn guard(&self) -> impl Send + use<> {
            self.made.add();
            self.dropped.on_drop()
        }

        fn breed(self) -> impl Future<Output = ()> + Send {
            let guard = self.guard();
            async move {
                let _guard = guard;
                pool::spawn(hold(self.guard()));
                yield_now().await;
                pool::spawn(self.breed()).await.unwrap();
            }
        }
    }

    for round in 0..30 {
        let (pool, counts) = (pool_in(ORDERS[round % 2], 1 + round % 5), Counts::default());
        let (ended, workers) = (watch_threads(&pool), pool.workers() as u64);
        for _ in 0..8 {
            pool.spawn(counts.clone().breed());
        }
        wait_until(|| counts.made.get() > 1000);
        let report = pool.shutdown().unwrap();
        assert_eq!(counts.dropped.get(), counts.made.get());
        assert_eq!(
            (report.finished, report.cancelled),
            (workers, counts.made.get())
        );
        assert_eq!(ended.get(), workers);
    }
}

#[test]
fn spawns_and_wakes_from_outside_may_race_with_it() {
    for _ in 0..50 {
        let (pool, made) = (pool(2), Counter::default());
        let (spawner, count) = (pool.spawner(), made.clone());
        let outsider = thread::spawn(move || {
            loop {
                let (wake, woken) = oneshot::channel();
                let (task, parked) = (spawner.spawn(woken), spawner.spawn(pending::<()>()));
                wake.send(()).ok();
                count.add();
                if task.join().is_err() {
                    return parked.join().unwrap_err().is_cancelled();
                }
            }
        });
        wait_until(|| made.get() > 5);
        drop(pool);
        wait_until(|| outsider.is_finished());
        assert!(outsider.join().unwrap());
    }
}

#[test]
fn a_spawner_that_outlives_its_pool_gives_cancelled_tasks() {
    let (spawner, drops) = (pool(1).spawner(), Counter::default());
    let (task, guard) = (spawner.spawn(hold(drops.on_drop())), drops.on_drop());
    assert!(task.join().unwrap_err().is_cancelled());
    assert!(
        spawner
            .spawn_pinned(|| hold(guard))
            .join()
            .unwrap_err()
            .is_cancelled()
    );
    assert_eq!(drops.get(), 2);
    assert!(futures::task::Spawn::status(&spawner).is_err());
}

#[test]
fn what_a_destructor_spawns_is_cancelled() {
    let (pool, drops) = (pool(2), Counter::default());
    let spawns = || {
        let (shared, pinned) = (drops.on_drop(), drops.on_drop());
        on_drop(|| {
            pool::spawn(hold(shared));
            pool::spawn_pinned(|| hold(pinned));
        })
    };
    let in_pinned = spawns();
    pool.spawn(hold(spawns()));
    pool.spawn_pinned(|| hold(in_pinned));
    // Behind the other on its worker, which has therefore arrived.
    pool.spawn_pinned_on(0, || async {}).join().unwrap();
    let report = pool.shutdown().unwrap();
    assert_eq!((drops.get(), report.cancelled), (4, 6));
}

#[test]
fn a_long_chain_of_handles_needs_no_stack() {
    let pool = pool(2);
    let mut last = pool.spawn(pending::<()>());
    for _ in 1..50_000 {
        last = pool.spawn(async { last.await.unwrap() });
    }
    assert_eq!(pool.shutdown().unwrap().cancelled, 50_000);
}

#[test]
fn a_task_may_drop_its_own_pool() {
    let pool = pool(2);
    let (ended, (give, take)) = (watch_threads(&pool), mpsc::channel::<Pool>());
    pool.spawn(async move { drop(take.recv()) });
    give.send(pool).unwrap();
    wait_until(|| ended.get() == 2);
}
