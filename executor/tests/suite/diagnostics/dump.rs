//! What a dump says of each task.

use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;

use fred_executor::diagnostics::{State, Wait};
use fred_executor::policy::Fifo;
use fred_executor::task::{self, JoinSet};
use fred_executor::time::{Clock, Duration, sleep, timeout};
use fred_executor::{Executor, JoinHandle, Lane, WaitQueue, current, dump, run, spawn, yield_now};

const MINUTE: Duration = Duration::from_secs(60);

/// What a task that runs `future` comes to wait for.
fn waits_of(future: impl Future + 'static) -> Vec<Wait> {
    let executor = Executor::builder().clock(Clock::Manual).build();
    let task = executor.spawn(future);
    executor.run_until_stalled().unwrap();
    executor.dump().task(task.id()).unwrap().waits.clone()
}

#[test]
fn each_live_task_has_its_name_line_lane_and_state() {
    run(async {
        let (named, line) = (
            task::Builder::new().name("idle").spawn(pending::<()>()),
            line!(),
        );
        let _finished = spawn(async {});
        yield_now().await;
        let ready = spawn(yield_now());
        yield_now().await;
        let fresh = Lane::new(Fifo).spawn(async {});

        let dump = dump();
        let states: Vec<_> = dump
            .tasks()
            .iter()
            .map(|task| (task.id, task.state))
            .collect();
        let expected = [
            (current().id(), State::Running),
            (named.id(), State::Waiting),
            (ready.id(), State::Ready),
            (fresh.id(), State::NotStarted),
        ];
        assert_eq!(states, expected);
        let [main, named, _, fresh] = dump.tasks() else {
            unreachable!()
        };
        assert!(main.is_main && !named.is_main);
        assert_eq!(named.name.as_deref(), Some("idle"));
        assert_eq!(named.location.file(), file!());
        assert!(named.location.line().abs_diff(line) <= 1);
        assert!(named.lane == 0 && fresh.lane != 0);
    });
}

#[test]
fn timers_and_foreign_waits_are_told_apart() {
    let timer = Wait::Timer {
        remaining: Some(MINUTE),
    };
    assert_eq!(waits_of(async { sleep(MINUTE).await }), [timer]);
    let (_sender, receiver) = futures::channel::oneshot::channel::<()>();
    assert_eq!(waits_of(receiver), [Wait::Foreign]);
    let both = waits_of(async { timeout(MINUTE, spawn(pending::<()>())).await });
    assert!(
        matches!(both[..], [Wait::Task(_), second] if second == timer),
        "{both:?}"
    );
}

#[test]
fn a_join_set_waits_for_each_member() {
    let waits = waits_of(async {
        let mut set = JoinSet::new();
        set.spawn(pending::<()>());
        set.spawn(pending::<()>());
        set.join_next().await
    });
    assert!(
        matches!(waits[..], [Wait::Task(one), Wait::Task(two)] if one != two),
        "{waits:?}"
    );
}

#[test]
fn a_join_that_was_given_up_is_not_listed() {
    let waits = waits_of(async {
        let mut child = spawn(pending::<()>());
        assert!(futures::poll!(&mut child).is_pending());
        drop(child);
        pending::<()>().await;
    });
    assert_eq!(waits, []);
}

#[cfg(feature = "net")]
#[test]
fn a_socket_is_named() {
    run(async {
        let listener = fred_executor::net::TcpListener::bind("127.0.0.1:0")
            .await
            .unwrap();
        let server = spawn(async move { listener.accept().await.map(drop) });
        yield_now().await;
        let text = dump().task(server.id()).unwrap().to_string();
        assert!(
            text.contains("TcpListener") || text.contains("socket"),
            "{text}"
        );
    });
}

/// Spawns `size` tasks that join each other in a ring. One of them gives up after `patience`.
fn spawn_ring(size: usize, patience: Option<Duration>) {
    let slot: Rc<RefCell<Option<JoinHandle<()>>>> = Rc::default();
    let taken = Rc::clone(&slot);
    let first = spawn(async move {
        let last = taken.take().unwrap();
        match patience {
            Some(patience) => _ = timeout(patience, last).await,
            None => _ = last.await,
        }
    });
    slot.replace(Some(
        (1..size).fold(first, |previous, _| spawn(async { _ = previous.await })),
    ));
}

#[test]
fn cycles_are_named_while_other_tasks_run() {
    run(async {
        spawn_ring(1, None);
        spawn_ring(3, Some(MINUTE));
        spawn_ring(100_000, None);
        yield_now().await;
        let dump = dump();
        let cycles: Vec<_> = dump
            .cycles()
            .iter()
            .map(|cycle| (cycle.tasks.len(), cycle.is_closed))
            .collect();
        assert_eq!(cycles, [(1, true), (3, false), (100_000, true)]);
        assert!(dump.to_string().lines().count() < 50);
    });
}

#[test]
fn a_task_that_takes_a_joiners_slot_does_not_inherit_its_wait() {
    for (is_named, joiner_is_older) in [(false, false), (false, true), (true, false), (true, true)]
    {
        let executor = Executor::new();
        let target = Rc::new(std::cell::RefCell::new(
            None::<fred_executor::JoinHandle<()>>,
        ));
        // The same future for both, so that the second gets the block of the first.
        let task = |joins: bool| {
            let target = Rc::clone(&target);
            executor.spawn(async move {
                if joins {
                    std::future::poll_fn(|cx| {
                        futures::FutureExt::poll_unpin(target.borrow_mut().as_mut().unwrap(), cx)
                    })
                    .await
                    .unwrap();
                }
                std::future::pending::<()>().await
            })
        };
        let older = joiner_is_older.then(|| task(true));
        let builder = fred_executor::task::Builder::new();
        let builder = if is_named {
            builder.name("target")
        } else {
            builder
        };
        let handle = builder.spawn_on(std::future::pending(), &executor);
        let id = handle.id();
        target.replace(Some(handle));
        let joiner = older.unwrap_or_else(|| task(true));
        executor.run_until_stalled().unwrap();
        assert_eq!(
            executor.dump().task(joiner.id()).unwrap().waits,
            [Wait::Task(id)]
        );
        drop(joiner.abort_on_drop());
        executor.run_until_stalled().unwrap();

        let stranger = task(false);
        executor.run_until_stalled().unwrap();
        assert_eq!(executor.dump().task(stranger.id()).unwrap().waits, []);
    }
}

#[test]
fn a_task_that_is_about_to_run_is_not_said_to_be_beyond_waking() {
    let (executor, queue) = (Executor::new(), Rc::new(WaitQueue::new()));
    let [woken, aborted] = [(); 2].map(|()| {
        let queue = Rc::clone(&queue);
        executor.spawn(async move { queue.wait().await })
    });
    executor.run_until_stalled().unwrap();
    queue.wake_one();
    aborted.abort();
    for task in [woken, aborted] {
        assert_eq!(executor.dump().task(task.id()).unwrap().state, State::Ready);
    }
}

#[test]
fn a_join_of_another_executors_task_is_listed() {
    let (executor, other) = (Executor::new(), Executor::new());
    let (mut set, target) = (JoinSet::new(), other.spawn(async {}));
    let ids = [set.spawn_on(async {}, &other).id(), target.id()];
    let joiner = executor.spawn(async move { drop(futures::join!(set.join_next(), target)) });
    executor.run_until_stalled().unwrap();
    let waits = executor.dump().task(joiner.id()).unwrap().waits.clone();
    assert!(waits.len() == 2 && ids.iter().all(|&id| waits.contains(&Wait::Task(id))));
}

#[test]
fn a_task_that_runs_another_executor_is_running() {
    let executor = Rc::new(Executor::new());
    let outer = Rc::clone(&executor);
    let task = executor.spawn(async move {
        let id = fred_executor::current().id();
        Executor::new().block_on(async { outer.dump().task(id).unwrap().state })
    });
    assert_eq!(executor.block_on(task).unwrap(), State::Running);
}

#[test]
fn a_grant_to_a_future_that_is_no_longer_polled_names_its_task() {
    for (through_foreign_waker, is_lock) in [(false, true), (true, true), (false, false)] {
        let (executor, queue) = (Executor::new(), Rc::new(WaitQueue::labelled("lock")));
        let shared = Rc::clone(&queue);
        let task = executor.spawn(async move {
            if is_lock {
                shared.set_holder();
            }
            let mut shelved = std::pin::pin!(shared.wait());
            if through_foreign_waker {
                assert!(futures::FutureExt::now_or_never(&mut shelved).is_none());
            } else {
                assert!(futures::poll!(&mut shelved).is_pending());
            }
            shared.wake_one();
            shared.wait().await;
        });
        let Err(fred_executor::RunError::Deadlock(dump)) = executor.run_all() else {
            panic!("no report")
        };
        let waits = &dump.task(task.id()).unwrap().waits;
        assert!(matches!(waits[..], [Wait::Granted { task: Some(id), .. }] if id == task.id()));
        assert_eq!(dump.cycles()[0].is_closed, is_lock);
        let says = format!(
            "granted to a future that task {} no longer polls",
            task.id()
        );
        assert!(dump.to_string().contains(&says), "{dump}");
    }
}

#[test]
fn a_grant_that_is_taken_or_about_to_be_is_not_reported() {
    let (executor, queue) = (Executor::new(), Rc::new(WaitQueue::new()));
    let [_first, second] = [(); 2].map(|()| {
        let queue = Rc::clone(&queue);
        executor.spawn(async move {
            queue.wait().await;
            std::future::pending::<()>().await
        })
    });
    executor.run_until_stalled().unwrap();
    queue.wake_one();
    for _ in 0..2 {
        let dump = executor.dump();
        assert!(
            matches!(
                dump.task(second.id()).unwrap().waits[..],
                [Wait::Queue { .. }]
            ),
            "{dump}"
        );
        executor.run_until_stalled().unwrap();
    }
}
