//! Results, panics and aborts.

use std::future::{pending, ready};
use std::sync::mpsc;

use fred_executor::pool::{self, JoinHandle, Pool, Running, Spawner, TaskBuilder};
use fred_executor::{OnPanic, RunError, yield_now};
use static_assertions::assert_impl_all;

use crate::support::*;

assert_impl_all!(JoinHandle<std::cell::Cell<u8>>: Send, Sync, Unpin);
assert_impl_all!(Pool: Send, Sync);
assert_impl_all!(Running<()>: Send, Sync);
assert_impl_all!(Spawner: Send, Sync, Clone, futures::task::Spawn);

async fn answer() -> u32 {
    yield_now().await;
    42
}

#[test]
fn any_executor_or_thread_gets_the_result() {
    let pool = pool(2);
    assert_eq!(pool.spawn(answer()).join().unwrap(), 42);
    assert_eq!(fred_executor::run(pool.spawn(answer())).unwrap(), 42);
    assert_eq!(
        futures::executor::block_on(pool.spawn(answer())).unwrap(),
        42
    );
    let late = pool.spawn(answer());
    wait_until(|| late.is_finished());
    drop(pool);
    assert_eq!(late.join().unwrap(), 42);
}

#[test]
fn a_panic_reaches_the_handle_with_the_tasks_name_and_line() {
    let pool = pool(1);
    let named = TaskBuilder::new().name("cook");
    let (task, line) = (named.spawn_on(async { throw("burnt") }, &pool), line!());
    let id = task.id();
    let text = task.join().unwrap_err().to_string();
    assert!(text.starts_with(&format!(
        "task {id} \"cook\" (spawned at {}:{line}:",
        file!()
    )));
    assert!(text.ends_with("panicked: burnt"));
    assert_eq!(pool.run(answer()).0, 42);
}

#[test]
fn abort_cancels_a_task_that_is_queued_waiting_or_running() {
    let (pool, drops) = (pool(1), Counter::default());
    let waiting = pool.spawn(hold(drops.on_drop()));
    let ((entered, has_entered), (go, goes)) = (mpsc::channel(), mpsc::channel());
    let guard = drops.on_drop();
    let running = pool.spawn(async move {
        entered.send(()).unwrap();
        goes.recv().unwrap();
        hold(guard).await;
    });
    has_entered.recv().unwrap();
    let guard = drops.on_drop();
    let queued = pool.spawn(async move { panic!("polled, with {} bytes", size_of_val(&guard)) });

    let tasks = [waiting, running, queued];
    tasks.iter().for_each(JoinHandle::abort);
    assert_eq!(drops.get(), 0);
    go.send(()).unwrap();
    assert!(
        tasks
            .into_iter()
            .all(|task| task.join().unwrap_err().is_cancelled())
    );
    assert_eq!(drops.get(), 3);
    let report = pool.shutdown().unwrap();
    assert_eq!((report.finished, report.cancelled), (0, 3));
}

#[test]
fn an_abort_that_races_with_the_first_poll_is_not_lost() {
    let pool = pool(1);
    let race = |round| {
        let task = pool.spawn(pending::<()>());
        (0..round % 256).for_each(|_| std::hint::spin_loop());
        task.abort();
        task
    };
    let tasks: Vec<_> = (0..5000).map(race).collect();
    // Behind every task and every retry above.
    let last = TaskBuilder::new().priority(0).spawn_on(async {}, &pool);
    last.join().unwrap();
    assert!(tasks.iter().all(JoinHandle::is_finished));
}

#[test]
fn aborting_a_finished_task_keeps_its_result() {
    let pool = pool(1);
    let task = pool.spawn(answer());
    wait_until(|| task.is_finished());
    task.abort();
    assert_eq!(task.join().unwrap(), 42);
}

fn unobserved(fault: RunError) -> String {
    let RunError::UnobservedPanic(error) = fault else {
        panic!("{fault}")
    };
    error.to_string()
}

#[test]
fn an_unread_panic_ends_the_pool_whenever_the_handle_is_dropped() {
    for drops_late in [false, true] {
        let running = pool(1).start(async move {
            let task = pool::spawn(async { throw("lost") });
            if drops_late {
                yield_now().await;
            }
            drop(task);
            pending::<()>().await
        });
        let (outcome, report) = running.try_join();
        assert!(unobserved(outcome.unwrap_err()).ends_with("lost"));
        assert_eq!((report.finished, report.cancelled), (1, 0));
    }
}

#[test]
fn an_unread_panic_is_resumed_by_run() {
    let main = async {
        pool::spawn(async {
            drop(pool::spawn(async { throw("run") }));
            pending::<()>().await
        })
        .await
    };
    assert_eq!(panic_text(|| pool(2).run(main)), "run");
}

#[test]
fn an_unread_panic_is_printed_by_the_pools_drop() {
    expect_printed("panicked: early", || {
        let pool = pool(1);
        let task = pool.spawn(async { throw("early") });
        wait_until(|| task.is_finished());
        drop((task, pool));
    });
}

#[test]
fn a_server_carries_on() {
    let pool = Pool::builder()
        .workers(1)
        .on_unobserved_panic(OnPanic::Continue)
        .build()
        .unwrap();
    pool.spawn(async { throw("ignored") });
    let (output, report) = pool.run(answer());
    assert_eq!((output, report.finished), (42, 1));
}

#[test]
fn a_destructors_panic_is_the_tasks() {
    let pool = pool(1);
    let bomb = on_drop(|| throw("future"));
    let aborted = pool.spawn(hold(bomb));
    aborted.abort();
    assert!(aborted.join().unwrap_err().to_string().ends_with("future"));

    let bomb = on_drop(|| throw("after ready"));
    let ready = pool.spawn(std::future::poll_fn(move |_| {
        std::task::Poll::Ready(size_of_val(&bomb))
    }));
    assert!(
        ready
            .join()
            .unwrap_err()
            .to_string()
            .ends_with("after ready")
    );

    let release = block_a_worker(&pool);
    pool.spawn(async { on_drop(|| throw("result")) });
    drop(release);
    let (outcome, _) = pool.start(pending::<()>()).try_join();
    assert!(unobserved(outcome.unwrap_err()).ends_with("result"));
}

#[test]
fn misuse_names_the_remedy() {
    assert!(panic_text(|| pool::spawn(async {})).contains("spawn through the `Pool`"));
    let joined = panic_text(|| pool(1).run(async { pool::spawn(async {}).join() }));
    assert!(joined.contains("`.await` the handle instead"));
    let twice = panic_text(|| {
        pool(1).run(async {
            let mut task = pool::spawn(async {});
            ((&mut task).await, task.await)
        })
    });
    assert!(twice.contains("await it only once"));
}

#[test]
fn odd_sizes_run() {
    #[repr(align(4096))]
    struct Aligned(u8);

    async fn holding<T>(value: T) -> usize {
        yield_now().await;
        std::ptr::from_ref(&value).addr() % align_of::<T>() + size_of_val(&value)
    }
    async fn large() -> usize {
        let bytes = [1_u8; 256 << 10];
        yield_now().await;
        bytes.len()
    }
    let pool = pool(1);
    assert_eq!(
        pool.spawn(holding(Aligned(1))).join().unwrap(),
        4096 * usize::from(Aligned(1).0)
    );
    assert_eq!(pool.spawn(holding(())).join().unwrap(), 0);
    assert_eq!(pool.spawn(large()).join().unwrap(), 256 << 10);
}

/// A result that holds the handle of the task before it.
struct Link {
    _earlier: Option<JoinHandle<Link>>,
    _load: Box<dyn Send>,
}

fn link(
    pool: &Pool,
    earlier: Option<JoinHandle<Link>>,
    load: impl Send + 'static,
) -> JoinHandle<Link> {
    pool.spawn(ready(Link {
        _earlier: earlier,
        _load: Box::new(load),
    }))
}

#[test]
fn a_long_chain_of_unread_results_is_dropped_without_recursion() {
    const LINKS: u64 = 100_000;
    for is_dropped_by_worker in [false, true] {
        let (pool, drops) = (pool(1), Counter::default());
        let chain = (0..LINKS).fold(None, |chain, _| Some(link(&pool, chain, drops.on_drop())));
        wait_until(|| chain.as_ref().is_some_and(JoinHandle::is_finished));
        if is_dropped_by_worker {
            let _release = block_a_worker(&pool);
            link(&pool, chain, ());
        } else {
            drop(chain);
        }
        wait_until(|| drops.get() == LINKS);
        assert_eq!(pool.shutdown().unwrap().cancelled, 0);
    }
}

#[test]
fn a_panic_deep_in_a_chain_names_its_task_and_spares_the_rest() {
    let (pool, drops) = (pool(1), Counter::default());
    let first = link(&pool, None, drops.on_drop());
    let faulty = link(&pool, Some(first), on_drop(|| throw("deep")));
    let id = faulty.id();
    let last = link(&pool, Some(faulty), drops.on_drop());
    wait_until(|| last.is_finished());
    drop(last);
    assert_eq!(drops.get(), 2);
    assert!(unobserved(pool.shutdown().unwrap_err()).starts_with(&format!("task {id} ")));
}

#[test]
fn a_panic_in_a_chain_from_a_pool_that_is_gone_is_printed() {
    expect_printed("panicked: inherited", || {
        let (old, new) = (pool(1), pool(1));
        let faulty = link(&old, None, on_drop(|| throw("inherited")));
        wait_until(|| faulty.is_finished());
        drop(old);
        drop(link(&new, Some(faulty), ()));
    });
}
