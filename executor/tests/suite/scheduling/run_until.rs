//! `run_until`, under a host that the tests step by hand.

use std::cell::{Cell, RefCell};
use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Poll, Waker};

use fred_executor::interrupt::{self, Action, Signal};
use fred_executor::testing::hold_clock;
use fred_executor::time::{Clock, sleep};
use fred_executor::{Executor, RunError, Spawner, checkpoint, spawn, stop, yield_now};
use futures::channel::oneshot;
use futures::executor::block_on;

use crate::support::*;

under_every_policy!(
    the_future_borrows_and_other_tasks_stay,
    busy_tasks_give_the_thread_back,
    an_idle_run_is_woken_by_each_kind_of_work,
    tasks_that_the_host_refuses_and_wakes_later_all_progress,
    tasks_that_the_host_refuses_and_wakes_at_once_do_not_spin,
);

/// Polls for as long as the future asks to be polled again at once.
fn settle<F: Future>(wakes: &Arc<Wakes>, future: &mut Pin<&mut F>) -> Poll<F::Output> {
    for _ in 0..100_000 {
        let before = wakes.count();
        let polled = wakes.poll(future);
        if polled.is_ready() || wakes.count() == before {
            return polled;
        }
    }
    panic!("it never went idle");
}

fn the_future_borrows_and_other_tasks_stay(policy: PolicyKind) {
    let (executor, drops, mut log) = (policy.executor(), Counter::default(), Vec::new());
    executor.spawn(drops.parked());
    block_on(executor.run_until(async { log.push(spawn(async { 7 }).await.unwrap()) }));
    assert_eq!((log, drops.get()), (vec![7], 0));
}

fn busy_tasks_give_the_thread_back(policy: PolicyKind) {
    let (executor, wakes, spins) = (policy.executor(), Wakes::new(), Counter::default());
    executor.spawn(spins.spin());
    let mut run = pin!(executor.run_until(async {
        loop {
            checkpoint().await;
        }
    }));
    for polls in 1..=5 {
        assert!(wakes.poll(&mut run).is_pending());
        assert_eq!(wakes.count(), polls);
    }
}

fn an_idle_run_is_woken_by_each_kind_of_work(policy: PolicyKind) {
    let (executor, wakes, done) = (policy.executor(), Wakes::new(), Counter::default());
    let (_sleeper, waker) = spawn_sleeper(&executor, &done);
    let (parked, spawner) = (executor.spawn(done.parked()), executor.spawner());
    let mut run = pin!(executor.run_until(pending::<()>()));
    assert!(settle(&wakes, &mut run).is_pending());
    let mut check = |make_work: &dyn Fn()| {
        let (woken, polls) = (wakes.count(), executor.stats().polls + done.get() as u64);
        make_work();
        assert_eq!(wakes.count(), woken + 1);
        assert!(settle(&wakes, &mut run).is_pending());
        assert!(executor.stats().polls + done.get() as u64 > polls);
    };
    check(&|| waker.wake_by_ref());
    check(&|| drop(executor.spawn(async {})));
    check(&|| drop(spawner.spawn(async {})));
    check(&|| parked.abort());
}

/// A budget as tokio's is: each poll of the host's task has one, whoever spends it.
#[derive(Default)]
struct HostBudget {
    left: Cell<u32>,
    /// If there is no list, a task that is refused is woken at once.
    deferred: Option<RefCell<Vec<Waker>>>,
}

impl HostBudget {
    /// Runs tasks that would each spend it all, until each has spent some.
    fn share(self: &Rc<Self>, executor: &Executor, tasks: usize) {
        let served = Counter::default();
        for _ in 0..tasks {
            let (budget, served) = (Rc::clone(self), served.clone());
            let mut is_served = false;
            executor.spawn(poll_fn(move |cx| {
                if budget.left.take() != 0 && !std::mem::replace(&mut is_served, true) {
                    served.bump();
                }
                match &budget.deferred {
                    Some(deferred) => deferred.borrow_mut().push(cx.waker().clone()),
                    None => cx.waker().wake_by_ref(),
                }
                Poll::<()>::Pending
            }));
        }
        let (wakes, mut run) = (Wakes::new(), pin!(executor.run_until(pending::<()>())));
        let are_all_served = (0..10_000).any(|_| {
            self.left.set(128);
            assert!(wakes.poll(&mut run).is_pending());
            let deferred = self.deferred.iter().flat_map(RefCell::take);
            deferred.rev().for_each(Waker::wake);
            served.get() == tasks
        });
        assert!(are_all_served, "a task starves");
    }
}

fn tasks_that_the_host_refuses_and_wakes_later_all_progress(policy: PolicyKind) {
    let budget = Rc::new(HostBudget {
        deferred: Some(RefCell::default()),
        ..HostBudget::default()
    });
    budget.share(&policy.builder().quantum(HOUR).build(), 9);
}

fn tasks_that_the_host_refuses_and_wakes_at_once_do_not_spin(policy: PolicyKind) {
    // If a refused task spun until the end of this quantum, the case would hang.
    let executor = policy.builder().quantum(HOUR).build();
    Rc::new(HostBudget::default()).share(&executor, 9);
}

#[test]
fn tasks_run_in_the_order_in_which_the_host_woke_them() {
    let (executor, wakes, log) = (Executor::new(), Wakes::new(), Log::new());
    let spawn_receiver = |number| {
        let ((sender, receiver), log) = (oneshot::channel(), log.clone());
        executor.spawn(async move { receiver.await.map(|()| log.push(number)) });
        sender
    };
    let senders: Vec<_> = (0..100).map(spawn_receiver).collect();
    let mut run = pin!(executor.run_until(pending::<()>()));
    assert!(settle(&wakes, &mut run).is_pending());
    senders
        .into_iter()
        .rev()
        .for_each(|to| to.send(()).unwrap());
    assert!(settle(&wakes, &mut run).is_pending());
    assert_eq!(log.take(), Vec::from_iter((0..100).rev()));
}

#[test]
fn the_newest_waker_is_woken() {
    let (executor, old, new) = (Executor::new(), Wakes::new(), Wakes::new());
    let mut run = pin!(executor.run_until(pending::<()>()));
    assert!(settle(&old, &mut run).is_pending() && settle(&new, &mut run).is_pending());
    let before = (old.count(), new.count());
    executor.spawn(async {});
    assert_eq!((old.count(), new.count()), (before.0, before.1 + 1));
}

#[test]
fn a_real_timer_costs_few_polls_and_an_earlier_one_overtakes_a_later() {
    watched(|| {
        let (other, executor, polls) = (Executor::new(), Executor::new(), Counter::default());
        let mut late = pin!(other.run_until(async { sleep(HOUR).await }));
        assert!(settle(&Wakes::new(), &mut late).is_pending());
        let mut run = pin!(executor.run_until(async { sleep(ms(20)).await }));
        block_on(poll_fn(|cx| {
            polls.bump();
            run.as_mut().poll(cx)
        }));
        assert!(polls.get() <= 3, "{} polls", polls.get());
    });
}

#[test]
fn a_timer_that_the_host_arms_fires() {
    watched(|| {
        let (executor, wakes) = (Executor::new(), Wakes::new());
        let mut run = pin!(executor.run_until(pending::<()>()));
        assert!(settle(&wakes, &mut run).is_pending());
        let before = wakes.count();
        let guard = executor.enter();
        let mut timer = pin!(sleep(HOUR));
        assert!(Wakes::new().poll(&mut timer).is_pending());
        drop(guard);
        assert_eq!(wakes.count(), before + 1);
    });
}

#[test]
fn blocking_jobs_and_the_poll_interrupt_end_the_sleep() {
    watched(|| {
        let executor = Executor::new();
        let outcome = block_on(executor.try_run_until(async {
            fred_executor::spawn_blocking(|| ()).await.unwrap();
            interrupt::set_handler(Signal::Poll, |_| Action::Stop);
            pending::<()>().await
        }));
        assert!(matches!(outcome, Err(RunError::Stopped)));
    });
}

#[test]
fn a_virtual_clock_jumps_after_the_host_has_had_a_turn() {
    let executor = Executor::builder().clock(Clock::Virtual).quantum(HOUR);
    let (executor, wakes) = (executor.build(), Wakes::new());
    let (start, (reply, replied)) = (executor.now(), oneshot::channel());
    let mut run = pin!(executor.run_until(async {
        let timer = spawn(sleep(HOUR));
        replied.await.unwrap();
        assert_eq!(executor.now(), start);
        timer.await.unwrap();
    }));
    assert!(wakes.poll(&mut run).is_pending());
    reply.send(()).unwrap();
    assert!(settle(&wakes, &mut run).is_ready());
    assert_eq!(executor.now() - start, HOUR);
}

#[test]
fn a_held_virtual_clock_jumps_when_it_is_let_go() {
    let (executor, wakes) = (on(Clock::Virtual), Wakes::new());
    let hold = executor.block_on(async { hold_clock() });
    let mut run = pin!(executor.run_until(async { sleep(HOUR).await }));
    assert!(settle(&wakes, &mut run).is_pending());
    let before = wakes.count();
    drop(hold);
    assert_eq!(wakes.count(), before + 1);
    assert!(settle(&wakes, &mut run).is_ready());
}

#[test]
fn a_manual_clock_is_waited_for_and_is_no_deadlock() {
    let (executor, wakes) = (on(Clock::Manual), Wakes::new());
    let mut run = pin!(executor.run_until(async { sleep(HOUR).await }));
    assert!(settle(&wakes, &mut run).is_pending());
    let before = wakes.count();
    executor.advance(HOUR);
    assert_eq!(wakes.count(), before + 1);
    assert!(settle(&wakes, &mut run).is_ready());
}

#[test]
fn dropping_it_drops_its_future_inside_the_executor_and_leaves_the_tasks() {
    let (executor, wakes, log) = (Executor::new(), Wakes::new(), Log::new());
    let spins = Counter::default();
    executor.spawn(spins.spin());
    let guard = on_drop(|| drop(spawn(log.record("spawned by the drop"))));
    let mut run = Box::pin(executor.run_until(holding(guard, spins.spin())));
    assert!(wakes.poll(&mut run).is_pending());
    drop(run);
    let (spun, woken) = (spins.get(), wakes.count());
    executor.tick().unwrap();
    assert_eq!(log.take(), ["spawned by the drop"]);
    assert_eq!((spins.get(), wakes.count()), (spun + 1, woken));
}

#[test]
fn another_run_at_the_same_time_panics_and_harms_nothing() {
    let (executor, wakes) = (Executor::new(), Wakes::new());
    let (sender, receiver) = oneshot::channel();
    let task = executor.spawn(receiver);
    let (mut run, line) = (pin!(executor.run_until(task)), line!());
    assert!(settle(&wakes, &mut run).is_pending());
    let place = format!("{}:{line}:", file!());
    for panic in [
        panic_of(|| block_on(executor.run_until(async {}))),
        panic_of(|| executor.run(async {})),
        panic_of(|| executor.tick()),
    ] {
        assert_says(panic.text, &[&place, "`spawn` the future"]);
    }
    sender.send(7).unwrap();
    assert!(matches!(settle(&wakes, &mut run), Poll::Ready(Ok(Ok(7)))));
}

#[test]
fn inside_its_own_task_it_panics_and_inside_another_executors_it_works() {
    let executor = Executor::new();
    let panic = panic_of(|| executor.block_on(executor.run_until(async {})));
    assert_says(panic.text, &["`run_until`", "same executor"]);
    watched(|| {
        let (outer, inner) = (Executor::new(), Executor::new());
        let task = outer.spawn(async { sleep(ms(1)).await });
        outer.block_on(inner.run_until(async {
            task.await.unwrap();
            sleep(ms(1)).await;
        }));
    });
}

#[test]
fn an_early_end_is_an_error_or_a_panic_and_leaves_the_executor_usable() {
    let executor = Executor::new();
    let stopped = executor.try_run_until(async {
        stop();
        yield_now().await;
    });
    assert!(matches!(block_on(stopped), Err(RunError::Stopped)));
    executor.spawn(boom());
    unobserved(block_on(executor.try_run_until(pending::<()>())));
    panic_of(|| block_on(executor.run_until(boom())));
    let exits = executor.run_until(async { fred_executor::exit(()).await });
    assert_says(panic_of(|| block_on(exits)).text, &["return the value"]);
    assert_eq!(executor.block_on(async { 7 }), 7);
}

#[test]
fn an_on_work_callback_is_called_during_it_and_after_it() {
    let (executor, wakes, calls) = (Executor::new(), Wakes::new(), Wakes::new());
    let callback = Waker::from(Arc::clone(&calls));
    executor.on_work(move || callback.wake_by_ref());
    let mut run = Box::pin(executor.run_until(pending::<()>()));
    assert!(settle(&wakes, &mut run.as_mut()).is_pending());
    let before = (calls.count(), wakes.count());
    executor.spawn(async {});
    assert_eq!((calls.count(), wakes.count()), (before.0 + 1, before.1 + 1));
    drop(run);
    executor.run_until_stalled().unwrap();
    executor.spawn(async {});
    assert_eq!((calls.count(), wakes.count()), (before.0 + 2, before.1 + 1));
}

#[test]
fn the_current_spawner_needs_an_executor() {
    assert!(Spawner::try_current().is_none());
    let (panic, line) = (panic_of(|| drop(Spawner::current())), line!());
    panic.assert_at(line);
    let executor = Executor::new();
    let spawner = executor.block_on(async { Spawner::try_current() });
    let task = spawner.unwrap().spawn(async { 7 }).unwrap();
    assert_eq!(executor.block_on(task).unwrap(), 7);
}
