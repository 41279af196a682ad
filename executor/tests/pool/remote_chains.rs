//! Unread results that each hold the next task's `RemoteHandle`.

use std::future::ready;

use fred_executor::task::RemoteHandle;
use fred_executor::{Executor, OnPanic};

use crate::support::{Counter, on_drop, pool, throw, wait_until};

const LINKS: u64 = 100_000;

struct Link {
    _earlier: Option<RemoteHandle<Link>>,
    _load: Box<dyn Send>,
}

fn link(earlier: Option<RemoteHandle<Link>>, load: impl Send + 'static) -> Link {
    Link {
        _earlier: earlier,
        _load: Box::new(load),
    }
}

fn send(executor: &Executor, link: Link) -> Option<RemoteHandle<Link>> {
    Some(executor.spawner().spawn(ready(link)).unwrap())
}

#[test]
fn a_spawners_chain_is_dropped_without_recursion() {
    for is_dropped_by_executor in [false, true] {
        let (executor, drops) = (Executor::new(), Counter::default());
        let add = |chain, _| send(&executor, link(chain, drops.on_drop()));
        let chain = (0..LINKS)
            .fold(None, add)
            .filter(|_| !is_dropped_by_executor);
        executor.run_all().unwrap();
        drop(chain);
        assert_eq!(drops.get(), LINKS);
    }
}

#[test]
fn a_chain_of_pinned_tasks_is_dropped_without_recursion() {
    let (pool, drops) = (pool(1), Counter::default());
    let chain = (0..LINKS).fold(None, |chain, _| {
        let link = link(chain, drops.on_drop());
        Some(pool.spawn_pinned(|| ready(link)))
    });
    wait_until(|| chain.as_ref().is_some_and(RemoteHandle::is_finished));
    drop(chain);
    assert_eq!(drops.get(), LINKS);
}

#[test]
fn a_chain_of_panics_that_outlives_its_executor_is_dropped_without_recursion() {
    let builder = Executor::builder().on_unobserved_panic(OnPanic::Continue);
    let (executor, drops) = (builder.build(), Counter::default());
    let chain = (0..LINKS).fold(None, |chain, _| {
        let payload = Box::new(link(chain, drops.on_drop()));
        let task = async { std::panic::resume_unwind(payload) };
        Some(executor.spawner().spawn(task).unwrap())
    });
    executor.run_all().unwrap();
    drop(executor);
    drop(chain);
    assert_eq!(drops.get(), LINKS);
}

#[test]
fn each_panic_in_a_chain_is_reported_and_spares_the_rest() {
    let (executor, drops) = (Executor::new(), Counter::default());
    let chain = send(&executor, link(None, drops.on_drop()));
    let chain = send(&executor, link(chain, on_drop(|| throw("second"))));
    let chain = send(&executor, link(chain, on_drop(|| throw("first"))));
    let chain = send(&executor, link(chain, drops.on_drop()));
    executor.run_all().unwrap();
    drop(chain);
    assert_eq!(drops.get(), 2);
    for text in ["first", "second"] {
        assert!(executor.run_all().unwrap_err().to_string().contains(text));
    }
}
