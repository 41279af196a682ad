//! What tasks cost in allocator calls and in bytes.

// Without recycling, every task goes to the allocator on purpose.
#![cfg(not(fred_no_recycle))]

mod bursts;
mod timers;
mod waits;

use std::future::{pending, poll_fn};
use std::hint::black_box;
use std::rc::Rc;
use std::task::{Poll, Waker};

use fred_executor::policy::{
    Adaptive, AnyPolicy, DepthFirst, Fifo, Lifo, Priority, Random, Ranked,
};
use fred_executor::task::JoinSet;
use fred_executor::{Executor, Lane, WaitQueue, spawn, yield_now};
use futures::FutureExt;

use counting_allocator::Meter;

const KIB: isize = 1024;
/// What a burst may leave allocated while one of its tasks lasts. On Linux that task keeps a huge page.
const ONE_SURVIVOR: isize = (512 + if cfg!(target_os = "linux") { 2048 } else { 0 }) * KIB;

fn executors() -> impl Iterator<Item = Executor> {
    let policies: [AnyPolicy; 7] = [
        Adaptive.into(),
        Ranked.into(),
        Fifo.into(),
        Lifo.into(),
        DepthFirst.into(),
        Priority.into(),
        Random::new(1).into(),
    ];
    policies
        .into_iter()
        .map(|policy| Executor::builder().policy(policy).build())
}

/// Is woken through a cloned waker, yields, and holds `BYTES` meanwhile.
async fn small_task<const BYTES: usize>() -> usize {
    let ballast = [1_u8; BYTES];
    let mut waker = None::<Waker>;
    poll_fn(|cx| match waker.replace(cx.waker().clone()) {
        Some(_) => Poll::Ready(()),
        None => {
            waker.iter().for_each(Waker::wake_by_ref);
            Poll::Pending
        }
    })
    .await;
    yield_now().await;
    black_box(&ballast).len()
}

#[test]
fn the_meter_sees_calls_and_bytes() {
    let meter = Meter::start();
    let block = black_box(vec![0_u8; 100]);
    assert_eq!((meter.calls(), meter.bytes()), (1, 100));
    drop(block);
    assert_eq!((meter.calls(), meter.bytes()), (2, 0));
}

#[test]
fn after_the_first_spawn_2000_small_tasks_never_call_the_allocator() {
    assert_no_allocator_calls([Fifo.into(), Lifo.into(), DepthFirst.into()]);
}

#[test]
fn nor_do_they_under_the_other_policies() {
    assert_no_allocator_calls([
        Adaptive.into(),
        Ranked.into(),
        Priority.into(),
        Random::new(1).into(),
    ]);
}

fn assert_no_allocator_calls(policies: impl IntoIterator<Item = AnyPolicy>) {
    assert!((200..=256).contains(&size_of_val(&small_task::<200>())));
    for (policy, chosen) in policies.into_iter().enumerate() {
        let executor = Executor::builder().policy(chosen).build();
        let mut handles = Vec::with_capacity(2_000);
        executor.block_on(async {
            spawn(async {}).await.unwrap();
            let meter = Meter::start();
            // Each round needs blocks of another size than the last left behind.
            for round in 0..4 {
                handles.extend((0..2_000).map(|index| match (round, index % 2) {
                    (0, _) | (3, 0) => spawn(small_task::<1>()),
                    (1, _) => spawn(small_task::<100>()),
                    _ => spawn(small_task::<200>()),
                }));
                for handle in handles.drain(..) {
                    assert!(handle.await.unwrap() > 0);
                }
                assert_eq!(meter.calls(), 0, "policy {policy}, round {round}");
            }
        });
    }
}

#[test]
fn a_larger_capacity_is_preallocated_and_kept_between_runs() {
    let executor = Executor::builder().capacity(10_000).build();
    executor.block_on(executor.spawn(async {})).unwrap();
    let meter = Meter::start();
    for _ in 0..2 {
        for _ in 0..10_000 {
            executor.spawn(small_task::<200>());
        }
        executor.run_all().unwrap();
    }
    assert_eq!(meter.calls(), 0);
}

#[test]
fn a_warm_wait_queue_never_calls_the_allocator() {
    let (executor, queue) = (Executor::new(), Rc::<WaitQueue>::default());
    for _ in 0..100 {
        let queue = queue.clone();
        executor.spawn(async move {
            loop {
                queue.wait().await;
            }
        });
    }
    let round = || {
        executor.run_until_stalled().unwrap();
        assert!(queue.wait().now_or_never().is_none());
        assert!(queue.wake_one());
        assert_eq!(queue.wake_all(), 99);
    };
    // Warm means one whole cycle: wait, wake, and wait again.
    round();
    round();
    let meter = Meter::start();
    (0..100).for_each(|_| round());
    assert_eq!(meter.calls(), 0);
}

fn assert_parked_cost<const FUTURE: usize, const RESULT: usize>() {
    // With so many, the unused part of the last huge page adds little to each.
    const TASKS: usize = 400_000;
    let parked = || {
        let ballast = [0_u8; FUTURE];
        poll_fn(move |_| {
            black_box(&ballast);
            Poll::<[u8; RESULT]>::Pending
        })
    };
    assert_eq!(size_of_val(&parked()), FUTURE);
    let executor = Executor::builder().capacity(0).build();
    let meter = Meter::start();
    for _ in 0..TASKS {
        executor.spawn(parked());
    }
    executor.run_until_stalled().unwrap();
    let each = meter.bytes() as f64 / TASKS as f64;
    let allowed = 48 + FUTURE.max(RESULT).next_multiple_of(16);
    println!("future {FUTURE}, result {RESULT}: {each:.1} bytes a task, of {allowed}");
    assert!(each <= allowed as f64);
}

#[test]
fn a_parked_task_costs_48_bytes_plus_its_future_or_result() {
    assert_parked_cost::<1, 0>();
    assert_parked_cost::<16, 8>();
    assert_parked_cost::<64, 64>();
    assert_parked_cost::<8, 96>();
    assert_parked_cost::<100, 8>();
    assert_parked_cost::<256, 8>();
}

#[test]
fn memory_goes_back_after_a_burst_that_ends_but_for_one_task() {
    for (policy, executor) in executors().enumerate() {
        let burst = if policy == 0 { 1_000_000 } else { 200_000 };
        executor.block_on(executor.spawn(async {})).unwrap();
        let meter = Meter::start();
        for _ in 1..burst {
            executor.spawn(async {});
        }
        let _last = executor.spawn(pending::<()>());
        assert!(meter.bytes() > 4_000 * KIB);
        executor.run_until_stalled().unwrap();
        let kept = meter.bytes();
        assert!(kept < ONE_SURVIVOR, "policy {policy} kept {kept} bytes");
    }
}

#[test]
fn a_million_remote_wakes_of_one_task_take_no_more_memory_than_a_few() {
    let executor = Executor::new();
    let waker = executor.block_on(executor.spawn(async {
        let (send, waker) = futures::channel::oneshot::channel();
        spawn(async {
            send.send(poll_fn(|cx| Poll::Ready(cx.waker().clone())).await)
                .unwrap();
            pending::<()>().await;
        });
        waker.await.unwrap()
    }));
    let waker = waker.unwrap();
    let waking = std::thread::spawn(move || {
        let meter = Meter::start();
        (0..1_000_000).for_each(|_| waker.wake_by_ref());
        meter.bytes()
    });
    assert!(waking.join().unwrap() < 16 * KIB);
}

/// Checks that repeating `step` holds no more memory than doing it a few times.
#[track_caller]
fn assert_flat(mut step: impl AsyncFnMut()) {
    for (policy, executor) in executors().enumerate() {
        let grown = executor.block_on(async {
            for _ in 0..100 {
                step().await;
            }
            let meter = Meter::start();
            for _ in 0..20_000 {
                step().await;
            }
            meter.bytes()
        });
        assert!(grown < 32 * KIB, "policy {policy} grew by {grown} bytes");
    }
}

#[test]
fn aborted_and_named_tasks_leave_nothing_behind() {
    assert_flat(async || {
        let handle = fred_executor::task::Builder::new()
            .name("named")
            .spawn(pending::<()>());
        handle.abort_handle().abort();
        assert!(handle.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn cancelled_waits_leave_nothing_behind() {
    let queue: WaitQueue = WaitQueue::new();
    assert_flat(async || assert!(futures::poll!(std::pin::pin!(queue.wait())).is_pending()));
}

#[test]
fn lanes_and_join_sets_leave_nothing_behind() {
    assert_flat(async || Lane::new(Lifo).spawn(async {}).await.unwrap());
    assert_flat(async || {
        JoinSet::new().spawn(pending::<()>());
        yield_now().await;
    });
}

#[test]
fn dropped_executors_leave_nothing_behind_even_with_a_join_cycle() {
    let cycle = || {
        let executor = Executor::new();
        let (send, other) = futures::channel::oneshot::channel::<fred_executor::JoinHandle<()>>();
        let first = executor.spawn(async { other.await.unwrap().await.unwrap() });
        send.send(executor.spawn(async { first.await.unwrap() }))
            .unwrap();
        executor.run_until_stalled().unwrap();
    };
    cycle();
    let meter = Meter::start();
    (0..1_000).for_each(|_| cycle());
    // The process-wide table of executors may grow a little, as other tests run beside this one.
    assert!(meter.bytes() < 16 * KIB, "{} bytes", meter.bytes());
}

#[test]
fn the_abort_handles_of_many_tasks_share_allocations() {
    const TASKS: usize = 1_000;
    let executor = Executor::new();
    let tasks = Vec::from_iter((0..TASKS).map(|_| executor.spawn(pending::<()>())));
    let mut handles = Vec::with_capacity(TASKS);
    let meter = Meter::start();
    handles.extend(tasks.iter().map(|task| task.abort_handle()));
    assert!(meter.calls() < 200, "{} calls", meter.calls());
}

#[test]
fn an_abort_allocates_nothing_until_its_error_is_read() {
    let executor = Executor::new();
    let mut handles = Vec::with_capacity(100);
    let mut abort_a_crowd = || {
        handles.clear();
        handles.extend((0..100).map(|_| executor.spawn(pending::<()>())));
        handles.iter().for_each(|handle| handle.abort());
        executor.run_all().unwrap();
    };
    abort_a_crowd();
    let meter = Meter::start();
    abort_a_crowd();
    assert!(meter.calls() < 10, "{} calls", meter.calls());
    drop(executor);
    for handle in handles {
        let id = handle.id();
        let error = handle.now_or_never().unwrap().unwrap_err();
        assert_eq!((error.is_cancelled(), error.id()), (true, id));
    }
}

#[test]
fn a_large_result_with_no_destructor_is_freed_unread() {
    let executor = Executor::new();
    executor.block_on(executor.spawn(async {})).unwrap();
    let meter = Meter::start();
    drop(executor.spawn(async { [1_u8; 20_000] }));
    let unread = executor.spawn(async { [1_u8; 20_000] });
    executor.run_all().unwrap();
    drop(unread);
    assert!(meter.bytes() < 20_000, "{} bytes", meter.bytes());
}

#[test]
fn a_tick_keeps_what_was_preallocated() {
    let executor = Executor::builder().capacity(10_000).build();
    executor.spawn(async {});
    executor.tick().unwrap();
    let meter = Meter::start();
    for _ in 0..10_000 {
        executor.spawn(small_task::<200>());
    }
    executor.run_all().unwrap();
    assert_eq!(meter.calls(), 0);
}

#[test]
fn futures_that_panic_in_drop_leave_nothing_behind() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            // Unlike `panic!`, this prints nothing into the harness's buffer.
            std::panic::resume_unwind(Box::new(()));
        }
    }
    assert_flat(async || {
        let bomb = Bomb;
        let handle = spawn(pending().map(move |()| drop(bomb)));
        handle.abort();
        assert!(handle.await.unwrap_err().is_panic());
    });
}

#[test]
fn aborted_tasks_of_a_low_priority_leave_nothing_behind() {
    assert_flat(async || {
        let low = fred_executor::task::Builder::new().priority(0);
        let handle = low.spawn(pending::<()>());
        // The policy is handed the task meanwhile.
        yield_now().await;
        handle.abort();
        assert!(handle.await.unwrap_err().is_cancelled());
    });
}

#[test]
fn a_warm_scope_never_calls_the_allocator_for_a_task() {
    let (executor, numbers) = (Executor::new(), [1, 2, 3]);
    executor.scope(async |scope| {
        scope.spawn(async {}).await.unwrap();
        let meter = Meter::start();
        for _ in 0..500 {
            for task in numbers
                .each_ref()
                .map(|number| scope.spawn(async move { number }))
            {
                assert!(numbers.contains(task.await.unwrap()));
            }
        }
        assert_eq!(meter.calls(), 0);
    });
}

#[test]
fn a_spawners_task_takes_little_more_than_one_allocation() {
    let executor = Executor::new();
    let mut handles = Vec::with_capacity(1000);
    let meter = Meter::start();
    handles.extend((0..1000).map(|index| executor.spawner().spawn(async move { index }).unwrap()));
    executor.run_until_stalled().unwrap();
    assert!(meter.calls() < 1400, "{} calls", meter.calls());
}
