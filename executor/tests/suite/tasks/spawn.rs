//! Spawning, its limit, and a task's identity.

use std::collections::HashSet;
use std::future::{pending, poll_fn};
use std::hint::black_box;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::thread;

use fred_executor::{Executor, current, spawn, task, try_current, try_spawn, yield_now};
use futures::task::{LocalSpawn, LocalSpawnExt};

use crate::support::{Log, PolicyKind, assert_says, outcome};

under_every_policy!(
    spawn_never_polls_inline,
    try_spawn_at_the_limit_returns_the_future,
    a_task_knows_its_id_name_and_priority,
    a_256_kib_future_runs,
    a_zero_sized_future_runs,
    an_over_aligned_future_and_result_keep_their_alignment,
    futures_and_results_of_mixed_sizes_keep_their_bytes,
);

fn spawn_never_polls_inline(order: PolicyKind) {
    let log = Log::new();
    order.run(async {
        let child = spawn(log.record("child"));
        log.push("parent");
        child.await.unwrap();
    });
    assert_eq!(log.take(), ["parent", "child"]);
}

fn try_spawn_at_the_limit_returns_the_future(order: PolicyKind) {
    order.builder().max_tasks(2).build().run(async {
        let first = spawn(async {});
        spawn(pending::<()>());
        let refused = try_spawn(async { "kept" }).unwrap_err();
        assert_says(&refused, &["max_tasks"]);
        assert!(task::Builder::new().try_spawn(async {}).is_err());
        first.await.unwrap();
        let second_try = try_spawn(refused.into_future()).unwrap();
        assert_eq!(second_try.await.unwrap(), "kept");
        assert_eq!(fred_executor::stats().spawned, 3);
    });
}

fn a_task_knows_its_id_name_and_priority(order: PolicyKind) {
    order.run(async {
        let builder = task::Builder::new().name("parent").priority(200);
        let handle = builder.spawn(async { (current(), spawn(async { current() }).await) });
        let id = handle.id();
        let (parent, child) = handle.await.unwrap();
        assert_eq!((parent.id(), parent.name()), (id, Some("parent")));
        assert_eq!(parent.priority(), 200);
        let child = child.unwrap();
        assert_eq!((child.name(), child.priority()), (None, 200));
        assert_ne!(child.id(), id);
        assert_eq!(try_current().unwrap().priority(), 128);
        assert_eq!(thread::spawn(move || parent.id()).join().unwrap(), id);
    });
    assert!(try_current().is_none());
}

fn a_256_kib_future_runs(order: PolicyKind) {
    fn large() -> impl Future<Output = u8> {
        let bytes = [7_u8; 256 << 10];
        poll_fn(move |_| Poll::Ready(black_box(&bytes)[bytes.len() - 1]))
    }
    // One function for each way in, since a debug build gives every temporary its own stack.
    fn start() -> fred_executor::JoinHandle<u8> {
        spawn(large())
    }
    fn as_root(executor: &Executor) -> u8 {
        executor.block_on(large())
    }
    fn as_main(executor: &Executor) -> u8 {
        executor.run(large())
    }
    assert_eq!(order.run(async { start().await.unwrap() }), 7);
    assert_eq!(as_root(&order.executor()), 7);
    assert_eq!(as_main(&order.executor()), 7);
}

fn a_zero_sized_future_runs(order: PolicyKind) {
    struct Empty;
    impl Future for Empty {
        type Output = ();
        fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
            Poll::Ready(())
        }
    }
    let executor = order.executor();
    let handles = [(); 3].map(|()| executor.spawn(Empty));
    executor.run_all().unwrap();
    assert!(handles.into_iter().all(|handle| outcome(handle).is_ok()));
}

fn an_over_aligned_future_and_result_keep_their_alignment(order: PolicyKind) {
    #[repr(align(4096))]
    struct Page(u8);
    #[repr(align(64))]
    struct Line(u8);
    async fn address_of<T>(value: T) -> usize {
        yield_now().await;
        black_box(&raw const value).addr()
    }
    order.run(async {
        for _ in 0..4 {
            let (page, line) = (spawn(address_of(Page(1))), spawn(address_of(Line(1))));
            let results = (spawn(async { Page(2) }), spawn(async { Line(3) }));
            assert_eq!(page.await.unwrap() % 4096, 0);
            assert_eq!(line.await.unwrap() % 64, 0);
            assert_eq!(results.0.await.unwrap().0, 2);
            assert_eq!(results.1.await.unwrap().0, 3);
        }
    });
}

fn futures_and_results_of_mixed_sizes_keep_their_bytes(order: PolicyKind) {
    async fn check<const HELD: usize, const RETURNED: usize>(fill: u8) {
        let held = [fill; HELD];
        let child = spawn(async move {
            let address = (&raw const held).addr();
            yield_now().await;
            assert_eq!(((&raw const held).addr(), held), (address, [fill; HELD]));
            [!fill; RETURNED]
        });
        yield_now().await;
        assert_eq!(child.await.unwrap(), [!fill; RETURNED]);
    }
    let executor = order.builder().capacity(4).build();
    for fill in 0..100 {
        executor.spawn(check::<1, 300>(fill));
        executor.spawn(check::<17, 0>(fill));
        executor.spawn(check::<240, 16>(fill));
        executor.spawn(check::<2_030, 1>(fill));
        executor.spawn(check::<8, 2_049>(fill));
    }
    executor.run_all().unwrap();
    assert_eq!(executor.stats().spawned, 1_000);
}

#[test]
fn it_grows_past_any_capacity() {
    for capacity in [0, 1, 100] {
        let executor = Executor::builder().capacity(capacity).build();
        for _ in 0..5_000 {
            executor.spawn(yield_now());
        }
        executor.run_all().unwrap();
        assert_eq!(executor.stats().peak_live, 5_000);
    }
}

#[test]
fn the_root_does_not_count_towards_max_tasks() {
    let executor = Executor::builder().max_tasks(0).build();
    assert!(executor.try_spawn(async {}).is_err());
    assert_eq!(executor.run(async { 1 }), 1);
}

#[test]
fn ids_are_never_reused_by_a_slot_a_root_or_another_executor() {
    fn some_ids() -> Vec<task::Id> {
        let executor = Executor::new();
        let root_and_child = || async { [current().id(), spawn(async {}).id()] };
        (0..100)
            .flat_map(|_| executor.run(root_and_child()))
            .collect()
    }
    let ids = [
        some_ids(),
        some_ids(),
        thread::spawn(some_ids).join().unwrap(),
    ]
    .concat();
    assert_eq!(HashSet::<_>::from_iter(ids).len(), 600);
    assert_eq!(size_of::<task::Id>(), 8);
}

#[test]
fn a_name_does_not_pass_to_the_next_task_in_its_slot() {
    let executor = Executor::new();
    let name = || async { current().name().map(String::from) };
    let named = task::Builder::new()
        .name("first")
        .spawn_on(name(), &executor);
    assert_eq!(executor.block_on(named).unwrap().unwrap(), "first");
    assert_eq!(executor.block_on(executor.spawn(name())).unwrap(), None);
}

#[test]
fn the_executor_and_its_local_spawner_are_local_spawn() {
    let (executor, log) = (Executor::builder().max_tasks(2).build(), Log::new());
    let spawner = executor.local_spawner();
    executor.spawn_local(log.record(1)).unwrap();
    spawner.spawn_local(log.record(2)).unwrap();
    assert!(spawner.spawn_local(log.record(3)).is_err());
    executor.run_all().unwrap();
    assert_eq!(log.take(), [1, 2]);

    spawner.status_local().unwrap();
    drop(executor);
    assert!(spawner.status_local().unwrap_err().is_shutdown());
    assert!(spawner.spawn_local(async {}).unwrap_err().is_shutdown());
}
