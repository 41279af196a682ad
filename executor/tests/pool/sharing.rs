//! Tasks moving between workers, and workers going to sleep and waking.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::sync::{Arc, Barrier, mpsc};

use fred_executor::pool::{self, Pool, current_worker};
use fred_executor::yield_now;
use futures::future::join_all;

use crate::support::*;

#[test]
fn zero_workers_is_a_clear_error() {
    let error = Pool::builder().workers(0).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert!(error.to_string().contains("not 0: give `workers`"));
}

#[test]
fn the_default_is_a_worker_for_each_core() {
    let cores = std::thread::available_parallelism().unwrap().get();
    assert_eq!(Pool::builder().build().unwrap().workers(), cores);
}

#[test]
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
fn a_refused_thread_is_an_error() {
    assert!(Pool::builder().thread_stack_size(1 << 60).build().is_err());
}

#[test]
fn a_task_resumes_on_another_worker() {
    pool(2).run(async {
        let first = current_worker();
        let (release, released) = mpsc::channel::<()>();
        // It runs on this worker as soon as this task has yielded.
        drop(fred_executor::spawn(async move {
            released.recv_timeout(PATIENCE)
        }));
        yield_now().await;
        assert_ne!(current_worker(), first);
        drop(release);
    });
}

#[test]
fn twenty_blocking_tasks_get_twenty_workers() {
    for order in ORDERS {
        let pool = pool_in(order, 20);
        for _ in 0..20 {
            let barrier = Arc::new(Barrier::new(20));
            let meet = move |_| {
                let barrier = Arc::clone(&barrier);
                pool::spawn(async move { (barrier.wait(), current_worker().unwrap()).1 })
            };
            let all = pool.spawn(async { join_all((0..20).map(meet)).await });
            wait_until(|| all.is_finished());
            let workers = all.join().unwrap().into_iter().map(Result::unwrap);
            assert_eq!(workers.collect::<HashSet<_>>(), (0..20).collect());
        }
    }
}

#[test]
fn a_blocked_worker_strands_no_task_whether_the_others_are_idle_or_busy() {
    for order in ORDERS {
        for (yielders, children) in [(0, 1), (0, 500), (4, 1), (4, 500)] {
            let pool = pool_in(order, 2);
            for _ in 0..yielders {
                pool.spawn(async {
                    loop {
                        yield_now().await;
                    }
                });
            }
            pool.run(async move {
                let children: Vec<_> = (0..children).map(|_| pool::spawn(async {})).collect();
                wait_until(|| children.iter().all(|child| child.is_finished()));
            });
        }
    }
}

#[test]
fn a_worker_blocked_in_a_pinned_task_is_not_the_one_woken() {
    let pool = pool(2);
    for round in 0..200 {
        let (release, released) = mpsc::channel();
        let pinned =
            pool.spawn_pinned_on(round % 2, || async move { released.recv_timeout(PATIENCE) });
        pool.spawn(async move { release.send(()).unwrap() });
        pinned.join().unwrap().unwrap();
    }
}

#[test]
fn no_wake_up_from_outside_is_lost() {
    for workers in [1, 3] {
        let pool = pool(workers);
        for round in 0..2000 {
            // Varied, so that the spawn meets each step of a worker's falling asleep.
            (0..round % 100 * 10).for_each(|_| std::hint::spin_loop());
            let (done, is_done) = mpsc::channel();
            pool.spawn(async move { done.send(()).unwrap() });
            is_done.recv_timeout(PATIENCE).unwrap();
        }
    }
}

#[test]
fn two_pools_keep_their_own_tasks() {
    let (one, three) = (pool(1), pool(3));
    let other = three.spawner();
    let size = || pool::Spawner::current().workers();
    let (sizes, _) = one.run(async move {
        let there = other.spawn(async move { size() }).await.unwrap();
        (there, size())
    });
    assert_eq!(sizes, (3, 1));
}

/// The kernel counts each time that a thread leaves a core, and the time that it spent there.
#[test]
#[cfg(target_os = "linux")]
fn twenty_idle_workers_never_run() {
    use std::{fs, path::Path, thread, time::Duration};

    let pool = pool(20);
    let directory =
        || async { Path::new("/proc").join(fs::read_link("/proc/thread-self").unwrap()) };
    let threads: Vec<_> = (0..20)
        .map(|_| pool.spawn_pinned(directory).join().unwrap())
        .collect();
    pool.spawn(async { join_all((0..100).map(|_| pool::spawn(yield_now()))).await })
        .join()
        .unwrap();
    let activity = || -> Vec<String> {
        let status =
            |thread: &std::path::PathBuf| fs::read_to_string(thread.join("status")).unwrap();
        let matters = |line: &&str| line.contains("ctxt_switches") || line.starts_with("State");
        threads
            .iter()
            .map(|thread| status(thread).lines().filter(matters).collect())
            .collect()
    };
    wait_until(|| {
        let before = activity();
        thread::sleep(Duration::from_millis(200));
        before.iter().all(|thread| thread.contains("sleeping")) && before == activity()
    });
}
