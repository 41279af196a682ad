//! The panic rule: a task's panic goes to its handle, and one that nobody reads stops the run.

use std::future::{pending, poll_fn, ready};
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::sync::Arc;
use std::task::Poll;

use fred_executor::{Executor, JoinHandle, OnPanic, RunError, spawn, yield_now};

use crate::support::{
    Counter, Log, PolicyKind, assert_says, boom, holding, on_drop, outcome, panic_of, text_of,
    unobserved, until,
};

under_every_policy!(
    every_panic_surfaces_exactly_once,
    an_unobserved_panic_stops_the_run_before_the_next_poll,
    dropping_a_handle_with_an_unread_panic_stops_the_run,
    block_on_and_run_resume_an_unobserved_panic,
    a_panic_unread_when_main_ends_is_reported,
    a_panic_held_by_a_task_at_shutdown_is_reported,
    a_root_panic_unwinds_and_leaves_the_executor_usable,
    a_payload_that_panics_in_drop_leaves_the_executor_usable,
    a_panic_in_a_joiners_waker_leaves_the_executor_usable,
);

/// Where the task panics.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Site {
    Nowhere,
    Poll,
    FutureDrop,
    ResultDrop,
}

/// When something is done to the task, which takes two polls.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Time {
    BeforeFirstPoll,
    BetweenPolls,
    AfterTheEnd,
    Never,
}

#[derive(Clone, Copy, Debug)]
struct Combination {
    site: Site,
    drop_handle: Time,
    abort: Time,
    on_panic: OnPanic,
}

/// How often "boom" came out at each place.
#[derive(Debug, Default, PartialEq)]
struct Surfaced {
    at_the_handle: usize,
    in_a_run: usize,
    in_the_readers_hands: usize,
}

impl Combination {
    fn is_cancelled(self) -> bool {
        self.abort < Time::AfterTheEnd
    }

    fn expected(self) -> Surfaced {
        let panics = match self.site {
            Site::Nowhere => false,
            Site::FutureDrop => true,
            Site::Poll | Site::ResultDrop => !self.is_cancelled(),
        };
        let is_read = self.drop_handle == Time::Never;
        let stops = matches!(self.on_panic, OnPanic::Stop);
        Surfaced {
            at_the_handle: (panics && is_read && self.site != Site::ResultDrop).into(),
            in_a_run: (panics && !is_read && stops).into(),
            in_the_readers_hands: (panics && is_read && self.site == Site::ResultDrop).into(),
        }
    }

    fn check(self, order: PolicyKind) {
        let executor = order.builder().on_unobserved_panic(self.on_panic).build();
        let [futures_dropped, results_made, results_dropped]: [Counter; 3] = Default::default();
        let fuse = move |site, drops: &Counter| {
            let counted = drops.guard();
            on_drop(move || {
                drop(counted);
                assert!(self.site != site, "boom");
            })
        };
        let (made, dropped) = (results_made.clone(), results_dropped.clone());
        let task = holding(fuse(Site::FutureDrop, &futures_dropped), async move {
            fred_executor::next_tick().await;
            assert!(self.site != Site::Poll, "boom");
            made.bump();
            fuse(Site::ResultDrop, &dropped)
        });
        let handle = executor.spawn(task);
        let (abort, mut handle) = (handle.abort_handle(), Some(handle));

        let mut surfaced = Surfaced::default();
        for now in [Time::BeforeFirstPoll, Time::BetweenPolls, Time::AfterTheEnd] {
            if self.abort == now {
                abort.abort();
            }
            if self.drop_handle == now {
                handle = None;
            }
            if let error @ Err(_) = executor.run_until_stalled() {
                assert_eq!(unobserved(error), "boom");
                surfaced.in_a_run += 1;
            }
        }
        match handle.map(outcome) {
            Some(Ok(result)) => {
                assert!(!self.is_cancelled(), "{self:?}");
                let dropping = catch_unwind(AssertUnwindSafe(|| drop(result)));
                surfaced.in_the_readers_hands += usize::from(dropping.is_err());
            }
            Some(Err(error)) if error.is_panic() => {
                assert_eq!(text_of(error.into_panic()), "boom");
                surfaced.at_the_handle += 1;
            }
            Some(Err(_)) => assert!(self.is_cancelled(), "{self:?}"),
            None => {}
        }
        assert_eq!(surfaced, self.expected(), "{self:?}");
        assert_eq!(futures_dropped.get(), 1, "{self:?}");
        assert_eq!(results_dropped.get(), results_made.get(), "{self:?}");
        assert_usable(&executor);
    }
}

#[track_caller]
fn assert_usable(executor: &Executor) {
    assert_eq!(executor.block_on(executor.spawn(async { 1 })).unwrap(), 1);
    assert_eq!(executor.stats().live, 0);
}

fn every_panic_surfaces_exactly_once(order: PolicyKind) {
    use Time::*;
    const TIMES: [Time; 4] = [BeforeFirstPoll, BetweenPolls, AfterTheEnd, Never];
    for site in [
        Site::Nowhere,
        Site::Poll,
        Site::FutureDrop,
        Site::ResultDrop,
    ] {
        for on_panic in [OnPanic::Stop, OnPanic::Continue] {
            for (drop_handle, abort) in TIMES.into_iter().flat_map(|a| TIMES.map(|b| (a, b))) {
                Combination {
                    site,
                    drop_handle,
                    abort,
                    on_panic,
                }
                .check(order);
            }
        }
    }
}

fn an_unobserved_panic_stops_the_run_before_the_next_poll(order: PolicyKind) {
    let (executor, log) = (order.executor(), Log::new());
    let child = log.record("child");
    executor.spawn(async {
        spawn(child);
        boom().await;
    });
    let error = executor.run_all().unwrap_err();
    assert_says(error, &["boom", "panics.rs"]);
    assert!(log.take().is_empty());
    executor.run_all().unwrap();
    assert_eq!(log.take(), ["child"]);
}

async fn panicked_task() -> [JoinHandle<()>; 1] {
    let handle = spawn(boom());
    until(|| handle.is_finished()).await;
    [handle]
}

fn dropping_a_handle_with_an_unread_panic_stops_the_run(order: PolicyKind) {
    let ended = order.executor().try_block_on(async {
        drop(panicked_task().await);
        yield_now().await;
        unreachable!("the run went on");
    });
    assert_eq!(unobserved(ended), "boom");
}

fn block_on_and_run_resume_an_unobserved_panic(order: PolicyKind) {
    let main = || async {
        spawn(boom());
        pending::<()>().await
    };
    assert_eq!(panic_of(|| order.executor().block_on(main())).text, "boom");
    assert_eq!(panic_of(|| order.run(main())).text, "boom");
}

fn a_panic_unread_when_main_ends_is_reported(order: PolicyKind) {
    let main = || async { drop(panicked_task().await) };
    assert_eq!(unobserved(order.executor().try_run(main())), "boom");
    assert_eq!(unobserved(order.executor().try_block_on(main())), "boom");
}

fn a_panic_held_by_a_task_at_shutdown_is_reported(order: PolicyKind) {
    let ended = order.executor().try_run(async {
        spawn(holding(panicked_task().await, pending::<()>()));
    });
    assert_eq!(unobserved(ended), "boom");
}

fn a_root_panic_unwinds_and_leaves_the_executor_usable(order: PolicyKind) {
    let (executor, drops) = (order.executor(), Counter::default());
    assert_eq!(panic_of(|| executor.try_block_on(boom())).text, "boom");
    assert!(fred_executor::try_current().is_none());
    executor.spawn(drops.parked());
    assert_eq!(panic_of(|| executor.try_run(boom())).text, "boom");
    assert_eq!(drops.get(), 1);
    let bad_drop = holding(on_drop(|| panic!("in drop")), async {});
    assert_eq!(panic_of(|| executor.block_on(bad_drop)).text, "in drop");
    assert_usable(&executor);
}

fn a_payload_that_panics_in_drop_leaves_the_executor_usable(order: PolicyKind) {
    let executor = order
        .builder()
        .on_unobserved_panic(OnPanic::Continue)
        .build();
    let throw = || async { panic_any(on_drop(|| panic!("in the payload"))) };
    executor.spawn(throw());
    let unread = executor.spawn(throw());
    executor.run_all().unwrap();
    drop(unread);
    assert_usable(&executor);
}

fn a_panic_in_a_joiners_waker_leaves_the_executor_usable(order: PolicyKind) {
    struct Faulty;
    impl std::task::Wake for Faulty {
        fn wake(self: std::sync::Arc<Self>) {
            panic!("in the waker");
        }
    }
    let executor = order.executor();
    let mut handle = executor.spawn(async { 3 });
    let waker = std::sync::Arc::new(Faulty).into();
    let mut cx = std::task::Context::from_waker(&waker);
    assert!(futures::FutureExt::poll_unpin(&mut handle, &mut cx).is_pending());
    let text = match catch_unwind(AssertUnwindSafe(|| executor.run_all())) {
        Ok(ended) => unobserved(ended),
        Err(payload) => text_of(payload),
    };
    assert_eq!(text, "in the waker");
    assert_eq!(outcome(handle).unwrap(), 3);
    assert_usable(&executor);
}

#[test]
fn a_future_that_panics_in_poll_and_again_in_drop_reports_the_first() {
    let executor = Executor::new();
    let twice = poll_fn(|_| -> Poll<()> { panic!("first") });
    let handle = executor.spawn(holding(on_drop(|| panic!("second")), twice));
    assert_says(executor.block_on(handle).unwrap_err(), &["first"]);
    assert_usable(&executor);
}

#[test]
fn a_panic_left_unread_between_runs_is_returned_by_shutdown() {
    let executor = Executor::new();
    drop(executor.block_on(panicked_task()));
    assert_eq!(unobserved(executor.shutdown()), "boom");
}

#[test]
fn a_panic_that_outlives_its_executor_can_still_be_read() {
    let [read] = fred_executor::run(panicked_task());
    assert!(outcome(read).unwrap_err().is_panic());
}

#[test]
fn an_unread_panic_does_not_abort_a_thread_that_is_already_unwinding() {
    let unwinding = panic_of(|| {
        let _orphan = fred_executor::run(panicked_task());
        let executor = Executor::new();
        drop(executor.block_on(panicked_task()));
        panic!("the host's own");
    });
    assert_eq!(unwinding.text, "the host's own");
}

#[test]
fn continue_keeps_every_late_drop_quiet() {
    let executor = Executor::builder()
        .on_unobserved_panic(OnPanic::Continue)
        .build();
    let drops = Counter::default();
    let orphan = executor.block_on(panicked_task());
    drop(executor.block_on(panicked_task()));
    executor.spawn(holding(on_drop(|| panic!("boom")), drops.parked()));
    drop(executor);
    drop(orphan);
    assert_eq!(drops.get(), 1);
}

#[test]
fn a_stop_in_the_same_poll_does_not_hide_a_panic() {
    let executor = Executor::new();
    executor.spawn(async {
        fred_executor::stop();
        boom().await;
    });
    let ends = [executor.run_all(), executor.run_all()];
    let mut panics = ends
        .into_iter()
        .filter(|end| !matches!(end, Ok(()) | Err(RunError::Stopped)));
    assert_eq!(unobserved(panics.next().unwrap()), "boom");
    assert_eq!(executor.block_on(ready(1)), 1);
}

#[test]
fn a_main_future_that_panics_in_drop_does_not_leak_the_runs_error() {
    let (executor, payload) = (Executor::new(), Arc::new(()));
    let thrown = Arc::clone(&payload);
    executor.spawn(async { panic_any(thrown) });
    let main = holding(on_drop(|| panic!("in drop")), pending::<()>());
    assert_eq!(panic_of(|| executor.try_block_on(main)).text, "in drop");
    assert_eq!(Arc::strong_count(&payload), 1);
}

#[test]
fn a_main_result_that_panics_in_drop_does_not_leak_the_runs_error() {
    for fails_before_shutdown in [true, false] {
        let payload = Arc::new(());
        let thrown = Arc::clone(&payload);
        let main = async {
            let task = spawn(holding(on_drop(|| panic_any(thrown)), pending::<()>()));
            if fails_before_shutdown {
                task.abort();
            }
            on_drop(|| panic!("in drop"))
        };
        assert_eq!(panic_of(|| Executor::new().try_run(main)).text, "in drop");
        assert_eq!(Arc::strong_count(&payload), 1);
    }
}

#[test]
fn a_future_from_spawn_with_that_panics_in_drop_does_not_leak_its_result() {
    let (executor, result) = (Executor::new(), Arc::new(()));
    let returned = Arc::clone(&result);
    let make = || holding(on_drop(|| panic!("in drop")), ready(returned));
    let handle = executor.spawner().spawn_with(make).unwrap();
    assert!(executor.block_on(handle).unwrap_err().is_panic());
    assert_eq!(Arc::strong_count(&result), 1);
}

#[test]
fn failing_a_task_does_not_hide_its_destructors_panic() {
    let executor = Executor::new();
    let task = executor.spawn(holding(on_drop(|| panic!("in drop")), pending::<()>()));
    executor.interrupter().fail(&task.task(), "failed");
    let error = executor.block_on(task).unwrap_err();
    assert_eq!(text_of(error.into_panic()), "in drop");
}
