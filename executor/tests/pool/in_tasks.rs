//! What a local task can do, a pool task can.

use std::future::pending;

use fred_executor::pool::{self, Pool, TaskBuilder};
use fred_executor::task::coop;
use fred_executor::time::{Duration, Instant, sleep, timeout};
use fred_executor::{
    OnPanic, RunError, checkpoint, current, exit, interrupt, stop, task_local, yield_now,
};
use futures::future::join_all;

use crate::support::*;

#[test]
fn exit_ends_only_its_own_task_and_drops_its_locals() {
    let drops = Counter::default();
    let guard = drops.on_drop();
    let (output, report) = pool(1).run(async {
        let child = pool::spawn(async move {
            let _guard = guard;
            join_all([1_u32, 2].map(exit)).await;
            3_u32
        });
        let value = child.await.unwrap();
        if value == 1 {
            exit(11_u32).await;
        }
        value
    });
    assert_eq!((output, drops.get(), report.finished), (11, 1, 1));
}

#[test]
fn exit_with_another_type_fails_the_task() {
    let pool = pool(1);
    let task = pool.spawn(async { if true { exit(0_i32).await } else { 0_u64 } });
    let text = task.join().unwrap_err().to_string();
    assert!(text.contains("`i32`") && text.contains("exit::<u64>"));
}

#[test]
fn fail_reaches_the_handle_and_by_default_ends_the_pool() {
    let server = Pool::builder()
        .workers(1)
        .on_unobserved_panic(OnPanic::Continue)
        .build()
        .unwrap();
    let error = server
        .spawn(async { interrupt::fail("no luck").await })
        .join()
        .unwrap_err();
    assert!(error.is_failed() && error.to_string().ends_with("no luck"));

    let running = pool(2).start(pending::<()>());
    let id = running
        .spawn(async { interrupt::fail("no luck").await })
        .id();
    assert!(matches!(running.try_join().0, Err(RunError::Failed(error)) if error.id() == id));
}

#[test]
fn stop_ends_the_pool() {
    let running = pool(3).start(pending::<()>());
    running.spawn(async { stop() });
    assert!(matches!(running.try_join().0, Err(RunError::Stopped)));
}

#[test]
fn current_is_the_innermost_task() {
    let pool = pool(2);
    let task = TaskBuilder::new().name("outer").spawn_on(
        async {
            let inner = fred_executor::run(async { current() });
            yield_now().await;
            (current(), inner)
        },
        &pool,
    );
    let id = task.id();
    let (outer, inner) = task.join().unwrap();
    assert_eq!((outer.id(), outer.name()), (id, Some("outer")));
    assert!(inner.id() != id && inner.name().is_none());
}

#[test]
fn task_locals_follow_their_task() {
    task_local!(static NUMBER: u32);
    let keep = |number| {
        pool::spawn(NUMBER.scope(number, async move {
            for _ in 0..100 {
                yield_now().await;
                assert_eq!(NUMBER.get(), number);
            }
        }))
    };
    let (results, _) = pool(4).run(async move { join_all((0..50).map(keep)).await });
    assert!(results.iter().all(Result::is_ok));
}

#[test]
fn a_checkpoint_yields_when_the_quantum_is_spent_and_not_before() {
    let build = |quantum| Pool::builder().workers(1).quantum(quantum).build().unwrap();
    build(Duration::from_micros(50)).run(async {
        let other = pool::spawn(async {});
        while !other.is_finished() {
            checkpoint().await;
        }
    });
    build(Duration::from_secs(3600)).run(async {
        let other = pool::spawn(async {});
        for _ in 0..10_000 {
            checkpoint().await;
        }
        assert!(!other.is_finished());
    });
}

#[test]
fn each_poll_has_a_whole_budget() {
    async fn spend() -> u32 {
        let mut spent = 0;
        while coop::has_budget_remaining() {
            coop::consume_budget().await;
            spent += 1;
        }
        spent
    }
    pool(1).run(async {
        for spent in join_all([spend(), spend()].map(pool::spawn)).await {
            assert_eq!(spent.unwrap(), 128);
        }
        let other = pool::spawn(async {});
        while !other.is_finished() {
            coop::consume_budget().await;
        }
    });
}

#[test]
fn sleeps_end_and_never_early() {
    let nap = |index: u64| {
        pool::spawn(async move {
            let (start, length) = (Instant::now(), Duration::from_micros(index * 100));
            sleep(length).await;
            start.elapsed() >= length
        })
    };
    let (results, _) = pool(3).run(async move { join_all((0..50).map(nap)).await });
    assert!(results.into_iter().all(Result::unwrap));
}

#[test]
fn a_timeout_fires_around_a_task_that_is_always_ready() {
    for order in ORDERS {
        let spin = async {
            loop {
                pool::spawn(async {}).await.unwrap();
                yield_now().await;
            }
        };
        let main = async { timeout(Duration::from_millis(5), spin).await.is_err() };
        assert!(pool_in(order, 3).run(main).0);
    }
}

#[test]
fn a_pool_task_can_neither_pause_the_clock_nor_have_a_rank() {
    let pool = pool(1);
    let refusal = |call: fn()| {
        pool.spawn(async move { call() })
            .join()
            .unwrap_err()
            .to_string()
    };
    assert!(refusal(fred_executor::time::pause).contains("under an `Executor`"));
    assert!(refusal(|| fred_executor::current().set_rank(1)).contains("priority instead"));
}

#[test]
fn a_pool_task_has_its_own_id_and_not_its_workers() {
    pool(1).run(async {
        let child = pool::spawn(async { fred_executor::task::id() });
        assert_eq!(child.id(), child.await.unwrap());
    });
}
