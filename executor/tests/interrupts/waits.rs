//! What a dump says of each task.

use std::cell::RefCell;
use std::future::pending;
use std::rc::Rc;

use fred_executor::diagnostics::{State, Wait};
use fred_executor::policy::Fifo;
use fred_executor::task::{self, JoinSet};
use fred_executor::time::{Clock, Duration, sleep, timeout};
use fred_executor::{Executor, JoinHandle, Lane, current, dump, run, spawn, yield_now};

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
