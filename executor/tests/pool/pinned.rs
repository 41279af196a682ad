//! Tasks that stay on one worker.

use std::future::pending;
use std::rc::Rc;
use std::thread;

use fred_executor::pool::{self, current_worker};
use fred_executor::{RunError, dump, exit, stats, yield_now};

use crate::support::*;

#[test]
fn they_are_dealt_out_in_turn_and_stay() {
    let pool = pool(3);
    let stay = || async {
        let home = Rc::new(current_worker());
        for _ in 0..100 {
            pool::spawn(yield_now()).await.unwrap();
            assert_eq!(current_worker(), *home);
        }
        home.unwrap()
    };
    let tasks = [(); 6].map(|()| pool.spawn_pinned(stay));
    assert_eq!(tasks.map(|task| task.join().unwrap()), [0, 1, 2, 0, 1, 2]);
}

#[test]
fn pinned_and_pool_tasks_do_not_starve_each_other() {
    async fn spin_until(count: Counter, goal: u64) {
        while count.get() < goal {
            yield_now().await;
        }
    }
    let (pool, count) = (pool(1), Counter::default());
    let (first, second, third) = (count.clone(), count.clone(), count.clone());
    let pinned = pool.spawn_pinned(|| async move {
        first.add();
        spin_until(first, 2).await;
    });
    wait_until(|| count.get() == 1);
    let shared = pool.spawn(async move {
        second.add();
        spin_until(second, 3).await;
    });
    wait_until(|| pinned.is_finished());
    pool.spawn_pinned(|| async move { third.add() });
    wait_until(|| shared.is_finished());
}

#[test]
fn the_report_counts_each_way_to_end() {
    let pool = pool(2);
    pool.spawn_pinned(|| async {}).join().unwrap();
    pool.spawn_pinned(|| async {
        if true {
            exit(()).await
        }
    })
    .join()
    .unwrap();
    assert!(
        pool.spawn_pinned(|| async { throw("read") })
            .join()
            .is_err()
    );
    let aborted = pool.spawn_pinned(pending::<()>);
    aborted.abort();
    assert!(aborted.join().unwrap_err().is_cancelled());
    let left = pool.spawn_pinned(pending::<()>);
    let report = pool.shutdown().unwrap();
    assert!(left.join().unwrap_err().is_cancelled());
    assert_eq!((report.finished, report.cancelled), (3, 2));
}

#[test]
fn shutdown_drops_one_on_its_own_thread() {
    let (pool, threads) = (pool(2), Log::default());
    let seen = threads.clone();
    pool.spawn_pinned(move || {
        let note = move || seen.push(Some(thread::current().id()));
        note();
        hold(Rc::new(on_drop(note)))
    });
    wait_until(|| !threads.entries().is_empty());
    drop(pool);
    let threads = threads.entries();
    assert_eq!(threads, [threads[0]; 2]);
}

#[test]
fn an_unread_panic_ends_the_pool() {
    let running = pool(2).start(async {
        pool::spawn_pinned(|| async { throw("lost") });
        pending::<()>().await
    });
    assert!(matches!(
        running.try_join().0,
        Err(RunError::UnobservedPanic(_))
    ));
}

#[test]
fn a_worker_that_does_not_exist_is_named() {
    let text = panic_text(|| pool(2).spawn_pinned_on(2, || async {}));
    assert!(text.contains("no worker 2: give an index below 2"));
}

#[test]
#[cfg(feature = "net")]
fn a_worker_that_sleeps_on_a_socket_wakes_for_it_and_for_pool_tasks() {
    use fred_executor::net::TcpListener;

    let (pool, (bound, is_bound)) = (pool(1), std::sync::mpsc::channel());
    let server = pool.spawn_pinned(|| async move {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        bound.send(listener.local_addr().unwrap()).unwrap();
        listener.accept().await.unwrap().1
    });
    let address = is_bound.recv().unwrap();
    for _ in 0..200 {
        let task = pool.spawn(async {});
        wait_until(|| task.is_finished());
        thread::sleep(std::time::Duration::from_micros(100));
    }
    let client = std::net::TcpStream::connect(address).unwrap();
    assert_eq!(server.join().unwrap(), client.local_addr().unwrap());
}

#[test]
fn a_workers_executor_knows_them_and_no_pool_task() {
    let pool = pool(1);
    let _pinned = pool.spawn_pinned(pending::<()>);
    pool.spawn_pinned(|| async {}).join().unwrap();
    let _waiting = [(); 3].map(|()| pool.spawn(pending::<()>()));
    let seen = pool.spawn(async { (stats().live, dump().tasks().len()) });
    // A dump also lists the main task.
    assert_eq!(seen.join().unwrap(), (1, 2));
}
