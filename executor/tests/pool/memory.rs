//! A pool gives its memory back. Each test counts the bytes of a process of its own.

use counting_allocator as counting;

use std::future::pending;

use counting::process_bytes;
use fred_executor::{current, pool, yield_now};

use crate::support::*;

const BURST: usize = 200_000;
const KIB: isize = 1024;

fn alone(test: impl FnOnce()) {
    expect_printed("the test passed", || {
        test();
        eprintln!("the test passed");
    });
}

#[test]
fn after_a_burst_of_waiting_tasks_in_a_pool_that_never_sleeps() {
    alone(|| {
        let pool = pool(1);
        pool.spawn(spin());
        let before = process_bytes();
        let burst = pool.spawn(async {
            let tasks: Vec<_> = (0..BURST).map(|_| pool::spawn(yield_now())).collect();
            for task in tasks {
                task.await.unwrap();
            }
        });
        burst.join().unwrap();
        wait_until(|| process_bytes() - before < 400 * KIB);
    });
}

#[test]
fn after_a_burst_that_other_workers_have_stolen() {
    alone(|| {
        for order in ORDERS {
            let (pool, done) = (pool_in(order, 2), Counter::default());
            let (before, thief) = (process_bytes(), block_a_worker(&pool));
            let burst = pool.spawn(async move {
                for _ in 0..BURST {
                    let guard = done.on_drop();
                    at(7).spawn(async { drop(guard) });
                }
                drop(thief);
                wait_until(|| done.get() == BURST as u64);
            });
            burst.join().unwrap();
            wait_until(|| process_bytes() - before < 400 * KIB);
        }
    });
}

#[test]
fn handles_do_not_keep_a_dead_pools_queues() {
    alone(|| {
        let make_handles = || {
            let pool = pool(2);
            let tasks = (0..=255).map(|priority| at(priority).spawn_on(async { current() }, &pool));
            let task = tasks.fold(None, |_, task| task.join().ok());
            let handle = pool.spawn(pending::<()>());
            (pool.spawner(), task, handle.abort_handle(), handle)
        };
        let handles = make_handles();
        let with_handles = process_bytes();
        drop(handles);
        let kept = with_handles - process_bytes();
        assert!(kept < 8 * KIB, "they kept {kept} bytes");
    });
}

#[test]
fn a_task_is_one_small_allocation_and_its_handle_is_a_pointer() {
    assert_eq!(size_of::<pool::JoinHandle<String>>(), size_of::<usize>());
    pool(1).run(async {
        let meter = counting::Meter::start();
        let handle = pool::spawn(async { 7_u64 });
        let _button = handle.abort_handle();
        assert_eq!(meter.calls(), 1);
        assert!(meter.bytes() <= 104, "{} bytes", meter.bytes());
    });
}
