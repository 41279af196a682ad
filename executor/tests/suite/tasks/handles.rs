//! The less travelled methods of the handles to tasks and executors.

use std::future::{pending, ready};

use fred_executor::interrupt::Interrupter;
use fred_executor::task::JoinSet;
use fred_executor::{Executor, current, run, spawn, yield_now};

#[test]
fn a_set_gives_each_result_with_its_tasks_id() {
    run(async {
        let mut set = JoinSet::new();
        let [first, second] = [1, 2].map(|number| set.spawn(ready(number)).id());
        let stuck = set.spawn(pending());
        assert!(set.try_join_next_with_id().is_none());
        assert_eq!(set.join_next_with_id().await.unwrap().unwrap(), (first, 1));
        assert_eq!(set.try_join_next_with_id().unwrap().unwrap(), (second, 2));
        stuck.abort();
        let error = set.join_next_with_id().await.unwrap().unwrap_err();
        assert_eq!((error.is_cancelled(), error.id()), (true, stuck.id()));
        assert!(set.join_next_with_id().await.is_none());
    });
}

#[test]
fn a_set_spawns_on_an_executor_that_is_not_current() {
    let (executor, mut set) = (Executor::new(), JoinSet::new());
    set.spawn_on(ready(7), &executor);
    assert_eq!(executor.block_on(set.join_all()), [7]);
}

#[test]
fn a_handle_taken_back_from_abort_on_drop_only_detaches() {
    run(async {
        let handle = spawn(pending::<()>()).abort_on_drop().into_inner();
        let watcher = handle.abort_handle();
        drop(handle);
        yield_now().await;
        assert!(!watcher.is_finished());
    });
}

#[test]
fn a_refused_spawn_tells_a_full_executor_from_one_that_is_gone() {
    let executor = Executor::builder().max_tasks(0).build();
    let spawner = executor.local_spawner();
    assert!(!spawner.try_spawn(async {}).unwrap_err().is_shutdown());
    drop(executor);
    assert!(spawner.try_spawn(async {}).unwrap_err().is_shutdown());
}

#[test]
fn a_task_hands_its_executors_interrupter_to_a_thread() {
    let error = run(async {
        let task = spawn(async {
            let (interrupter, task) = (Interrupter::current(), current());
            let thread = std::thread::spawn(move || interrupter.fail(&task, "from afar"));
            thread.join().unwrap();
            pending::<()>().await;
        });
        task.await.unwrap_err()
    });
    assert!(error.to_string().ends_with("failed: from afar"), "{error}");
}

#[test]
fn a_task_knows_its_id_until_its_future_is_dropped_and_the_host_has_none() {
    use fred_executor::task::{id, try_id};

    use crate::support::{Log, holding, on_drop, panic_of};

    let (executor, ids) = (fred_executor::Executor::new(), Log::new());
    let (in_poll, in_drop) = (ids.clone(), ids.clone());
    let task = executor.spawn(holding(on_drop(move || in_drop.push(id())), async move {
        in_poll.push(id());
        std::future::pending::<()>().await
    }));
    executor.tick().unwrap();
    task.abort();
    executor.tick().unwrap();
    assert_eq!(ids.take(), [task.id(); 2]);
    assert_eq!(try_id(), None);
    panic_of(|| Some(id())).assert_at(line!());
}
