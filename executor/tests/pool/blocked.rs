//! Shutdowns and joins that a blocked thread holds up.

use std::future::pending;
use std::sync::mpsc;
use std::time::Duration;

use fred_executor::pool::{self, Pool};
use fred_executor::{RunError, stop, yield_now};
use futures::task::Spawn;

use crate::support::*;

const SHORT: Duration = Duration::from_millis(20);

#[test]
fn a_timeout_leaves_a_stuck_worker_behind_which_cleans_up_later() {
    let pool = pool(1);
    pool.spawn(async {}).join().unwrap();
    let release = block_a_worker(&pool);
    let queued = pool.spawn(pending::<()>());
    let report = pool.shutdown_timeout(SHORT).unwrap();
    assert_eq!(
        report.to_string(),
        "1 finished, 0 cancelled, 1 of the workers abandoned"
    );
    drop(release);
    assert!(queued.join().unwrap_err().is_cancelled());
}

#[test]
fn the_other_workers_drop_a_stuck_workers_tasks() {
    let (pool, (tell, told)) = (pool(2), mpsc::sync_channel(0));
    let other_worker = block_a_worker(&pool);
    let stuck = pool.spawn(async move {
        let waiting = pool::spawn(pending::<()>());
        yield_now().await;
        tell.send(Some([waiting, pool::spawn(pending::<()>())]))
            .unwrap();
        _ = tell.send(None);
        pending::<()>().await
    });
    let tasks = told.recv().unwrap().unwrap();
    assert_eq!(pool.shutdown_timeout(SHORT).unwrap().abandoned_workers, 2);
    drop(other_worker);
    assert!(tasks.into_iter().all(|task| task.join().is_err()));
    assert!(!stuck.is_finished());
    drop(told);
    assert!(stuck.join().unwrap_err().is_cancelled());
}

#[test]
fn a_timeout_that_is_not_needed_is_not_waited_for() {
    for timeout in [Duration::from_secs(3600), Duration::MAX] {
        let pool = pool(3);
        pool.spawn(pending::<()>());
        let report = pool.shutdown_timeout(timeout).unwrap();
        assert_eq!((report.cancelled, report.abandoned_workers), (1, 0));
    }
}

#[test]
fn the_builders_timeout_bounds_a_join_whose_main_task_is_stuck() {
    let pool = Pool::builder().workers(2).shutdown_timeout(SHORT);
    let (tell, told) = mpsc::sync_channel(0);
    let running = pool
        .build()
        .unwrap()
        .start(async move { (tell.send(()), tell.send(())) });
    told.recv().unwrap();
    assert!(!running.is_finished());
    running.spawn(async { stop() });
    wait_until(|| running.is_finished());
    let (outcome, report) = running.try_join();
    assert!(matches!(outcome, Err(RunError::Stopped)) && report.abandoned_workers > 0);
}

#[test]
fn a_worker_that_joins_anothers_pinned_task_does_not_hang_the_shutdown() {
    let (pool, (tell, told)) = (pool(2), mpsc::channel());
    let joiner = pool.spawn(async move {
        yield_now().await;
        let other = 1 - pool::current_worker().unwrap();
        let pinned = pool::Spawner::current().spawn_pinned_on(other, pending::<()>);
        tell.send(()).unwrap();
        pinned.join().unwrap_err().is_cancelled()
    });
    told.recv().unwrap();
    assert_eq!(
        pool.shutdown_timeout(PATIENCE).unwrap().abandoned_workers,
        0
    );
    assert!(joiner.join().unwrap());
}

#[test]
fn a_shutdown_needs_no_timeout_to_release_a_worker_that_joins_anothers_pinned_task() {
    let (pool, (tell, told)) = (pool(2), mpsc::channel());
    let pinned = pool.spawn_pinned_on(0, pending::<()>);
    let joiner = pool.spawn_pinned_on(1, || async move {
        tell.send(()).unwrap();
        pinned.join()
    });
    told.recv().unwrap();
    let shutdown = std::thread::spawn(|| pool.shutdown());
    wait_until(|| shutdown.is_finished());
    assert!(shutdown.join().unwrap().is_ok());
    assert!(joiner.join().unwrap().unwrap_err().is_cancelled());
}

#[test]
fn a_shutdown_that_a_nested_executor_holds_up_says_so() {
    expect_printed("1 of its workers to return from a poll", || {
        let (pool, (tell, told)) = (pool(1), mpsc::channel());
        pool.spawn(async move {
            tell.send(()).unwrap();
            fred_executor::run(pool::spawn(async {}))
        });
        told.recv().unwrap();
        drop(pool);
    });
}

#[test]
fn waiting_for_the_pool_on_its_worker_panics_in_a_nested_executor_and_in_a_destructor() {
    let (pool, (give, take)) = (pool(1), mpsc::channel::<Pool>());
    let (spawner, log) = (pool.spawner(), Log::default());
    let seen = log.clone();
    pool.spawn(hold(on_drop(move || {
        seen.push(panic_text(|| pool::spawn(async {}).join()))
    })));
    let nested = async move { panic_text(|| take.recv().unwrap().shutdown()) };
    let task = pool.spawn(async { fred_executor::run(nested) });
    give.send(pool).unwrap();
    assert!(task.join().unwrap().contains("call it outside the pool"));
    assert!(spawner.status().is_err());
    wait_until(|| !log.entries().is_empty());
    assert!(log.entries()[0].contains("`.await` the handle instead"));
}

#[test]
fn join_needs_no_executor_and_leaves_the_threads_token_alone() {
    let pool = pool(1);
    std::thread::current().unpark();
    fred_executor::run(async { pool.spawn(fred_executor::time::sleep(SHORT)).join() }).unwrap();
    let start = std::time::Instant::now();
    std::thread::park_timeout(PATIENCE);
    assert!(start.elapsed() < PATIENCE);
}

#[cfg(feature = "blocking")]
mod jobs {
    use fred_executor::spawn_blocking;

    use super::*;

    #[test]
    fn a_timeout_bounds_the_wait_for_one() {
        let (pool, (tell, told)) = (pool(1), mpsc::sync_channel(0));
        pool.spawn(async { drop(spawn_blocking(move || (tell.send(()), tell.send(())))) });
        told.recv().unwrap();
        assert_eq!(pool.shutdown_timeout(SHORT).unwrap().abandoned_workers, 1);
        told.recv().unwrap();
    }

    #[test]
    fn one_may_drop_its_pool_but_not_wait_for_it() {
        for (is_nested, waits) in [(false, false), (false, true), (true, false), (true, true)] {
            let (pool, (give, take)) = (pool(2), mpsc::channel::<Pool>());
            let ((tell, told), parked) = (mpsc::channel(), pool.spawn(pending::<()>()));
            let job = move || {
                tell.send(None).unwrap();
                let pool = take.recv().unwrap();
                tell.send(waits.then(|| panic_text(|| pool.shutdown())))
                    .unwrap();
            };
            pool.spawn(async move {
                match is_nested {
                    true => fred_executor::run(async { spawn_blocking(job).await }).unwrap(),
                    false => drop(spawn_blocking(job)),
                }
            });
            told.recv().unwrap();
            give.send(pool).unwrap();
            let text = told.recv_timeout(PATIENCE).unwrap();
            assert_eq!(
                text.is_some_and(|text| text.contains("in a blocking job")),
                waits
            );
            assert!(parked.join().unwrap_err().is_cancelled());
        }
    }

    #[test]
    fn one_may_join_a_task_that_a_destructor_spawns_during_the_shutdown() {
        let (pool, (tell, told)) = (pool(1), mpsc::channel());
        pool.spawn_pinned(|| {
            let (give, take) = mpsc::channel::<pool::JoinHandle<()>>();
            drop(spawn_blocking(move || {
                tell.send(false).unwrap();
                tell.send(take.recv().unwrap().join().is_err())
            }));
            hold(on_drop(move || give.send(pool::spawn(async {})).unwrap()))
        });
        told.recv().unwrap();
        assert_eq!(
            pool.shutdown_timeout(PATIENCE).unwrap().abandoned_workers,
            0
        );
        assert!(told.recv().unwrap());
    }
}
