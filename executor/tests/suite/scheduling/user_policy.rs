//! The `Policy` trait: what a user's policy sees, and what happens when it misbehaves.

use std::collections::VecDeque;
use std::future::pending;

use fred_executor::policy::{Fifo, Policy, Ready, Reason};
use fred_executor::{Executor, Lane, RunError, set_policy, spawn, task, yield_now};

use crate::support::{
    Counter, Log, RunCall, UserQueue, assert_says, holding, own_waker, park, spawn_sleeper, watched,
};

/// First in, first out, except that `on_push` may keep or replace a token and `on_pop` runs first.
struct Scripted<Push, Pop> {
    queue: VecDeque<Ready>,
    on_push: Push,
    on_pop: Pop,
}

impl<Push, Pop> Policy for Scripted<Push, Pop>
where
    Push: FnMut(Ready) -> Option<Ready> + 'static,
    Pop: FnMut() -> Option<Ready> + 'static,
{
    fn push(&mut self, task: Ready) {
        self.queue.extend((self.on_push)(task));
    }

    fn pop(&mut self) -> Option<Ready> {
        (self.on_pop)().or_else(|| self.queue.pop_front())
    }
}

fn scripted(
    on_push: impl FnMut(Ready) -> Option<Ready> + 'static,
    on_pop: impl FnMut() -> Option<Ready> + 'static,
) -> impl Policy {
    Scripted {
        queue: VecDeque::new(),
        on_push,
        on_pop,
    }
}

fn under(policy: impl Policy) -> Executor {
    Executor::builder().policy(policy).build()
}

/// A policy that puts every token in `hoard` and gives none back.
fn hoarder(hoard: &Log<Ready>) -> impl Policy + use<> {
    let hoard = hoard.clone();
    let keep = move |task| {
        hoard.push(task);
        None
    };
    scripted(keep, || None)
}

/// An executor whose policy logs what `look` sees in each token.
fn spy<T: 'static>(look: fn(&Ready) -> T) -> (Executor, Log<T>) {
    let seen = Log::new();
    let log = seen.clone();
    let on_push = move |task| {
        log.push(look(&task));
        Some(task)
    };
    (under(scripted(on_push, || None)), seen)
}

#[test]
fn a_token_shows_why_its_task_is_ready() {
    let (executor, reasons) = spy(Ready::reason);
    executor.spawn(async {
        yield_now().await;
        spawn(async {}).await.unwrap();
        own_waker().await.wake();
        park().await;
        let waker = own_waker().await;
        std::thread::spawn(|| waker.wake()).join().unwrap();
        park().await;
    });
    executor.run_all().unwrap();
    use Reason::*;
    assert_eq!(
        reasons.take(),
        [Spawned, Yielded, Spawned, Woken, Yielded, External]
    );
}

#[test]
fn a_token_shows_its_task() {
    let (executor, seen) = spy(|token| (token.id(), token.priority(), token.task().unwrap()));
    let builder = task::Builder::new().name("audio").priority(9);
    let id = builder.spawn_on(async {}, &executor).id();
    executor.run_all().unwrap();
    let (seen_id, priority, task) = seen.take().remove(0);
    assert_eq!((seen_id, priority), (id, 9));
    assert_eq!((task.id(), task.name()), (id, Some("audio")));
}

#[test]
fn a_policy_is_never_called_inside_wake_or_spawn() {
    let (executor, pushes) = spy(|_| ());
    let (_sleeper, waker) = spawn_sleeper(&executor, &Counter::default());
    pushes.take();
    executor.spawn(async {});
    waker.wake_by_ref();
    assert!(pushes.take().is_empty());
    executor.run_until_stalled().unwrap();
    executor.block_on(async {
        pushes.take();
        spawn(async {});
        waker.wake();
        assert!(pushes.take().is_empty());
    });
}

/// Checks that the policy ends one run with an error, and that every task then runs once.
fn assert_faulty<P: Policy>(policy: impl Fn() -> P + Send + 'static, words: &'static [&str]) {
    watched(move || {
        let calls: [RunCall; 4] = [
            Executor::run_all,
            Executor::run_until_stalled,
            Executor::tick,
            |executor| executor.try_block_on(pending()),
        ];
        for (call, in_a_lane) in calls
            .into_iter()
            .flat_map(|call| [(call, false), (call, true)])
        {
            let executor = if in_a_lane {
                Executor::new()
            } else {
                under(policy())
            };
            let (lane, log, _entered) = (Lane::new(policy()), Log::new(), executor.enter());
            for index in 0..10 {
                match in_a_lane {
                    true => lane.spawn(log.record(index)),
                    false => spawn(log.record(index)),
                };
            }
            let error = call(&executor).unwrap_err();
            assert!(matches!(error, RunError::FaultyPolicy(_)), "{error}");
            assert_says(error, words);
            executor.run_all().unwrap();
            let mut ran = log.take();
            ran.sort();
            assert_eq!(ran, Vec::from_iter(0..10));
        }
    });
}

/// True on its fourth call.
fn fourth_time() -> impl FnMut() -> bool {
    let mut calls = 0;
    move || {
        calls += 1;
        calls == 4
    }
}

#[test]
fn a_policy_that_drops_a_token_is_reported() {
    let policy = || {
        let mut now = fourth_time();
        scripted(move |task| (!now()).then_some(task), || None)
    };
    assert_faulty(policy, &["policy"]);
}

#[test]
fn a_policy_that_hoards_is_reported() {
    assert_faulty(|| hoarder(&Log::new()), &["policy"]);
}

#[test]
fn a_policy_that_panics_in_push_or_pop_is_reported() {
    let in_push = || {
        let mut now = fourth_time();
        scripted(
            move |task| if now() { panic!("boom") } else { Some(task) },
            || None,
        )
    };
    let in_pop = || {
        let mut now = fourth_time();
        scripted(Some, move || if now() { panic!("boom") } else { None })
    };
    assert_faulty(in_push, &["policy", "boom"]);
    assert_faulty(in_pop, &["policy", "boom"]);
}

#[test]
fn a_policy_that_panics_in_drop_loses_no_task() {
    let bomb = crate::support::on_drop(|| panic!("boom"));
    let policy = scripted(Some, move || {
        let _owned = &bomb;
        None
    });
    let executor = under(policy);
    let task = executor.spawn(async {
        let queued = spawn(yield_now());
        yield_now().await;
        set_policy(Fifo);
        queued.await.unwrap();
    });
    assert_says(executor.run_all().unwrap_err(), &["boom"]);
    executor.block_on(task).unwrap();
}

#[test]
fn tokens_of_another_executor_or_an_earlier_policy_are_ignored() {
    let hoard = Log::new();
    let [executor, other] = [(); 2].map(|()| under(hoarder(&hoard)));
    let polls = Counter::default();
    for hoarding in [&other, &executor] {
        hoarding.spawn(async {});
        hoarding.spawn(park());
        assert!(hoarding.run_until_stalled().is_err());
        hoarding.run_until_stalled().unwrap();
    }
    let _sleeper = spawn_sleeper(&executor, &polls);
    let mut stale = hoard.take();
    assert_eq!(stale.len(), 4);
    executor.set_policy(scripted(Some, move || stale.pop()));
    executor.block_on(yield_now());
    assert_eq!((polls.get(), executor.stats().live), (1, 2));
    assert_eq!(other.stats().live, 1);
}

#[test]
fn the_token_of_an_aborted_task_does_not_run_its_successor() {
    let executor = under(UserQueue::default());
    let log = Log::new();
    executor.block_on(async {
        let doomed = spawn(async {
            loop {
                yield_now().await;
            }
        });
        yield_now().await;
        let records = [log.record(1), log.record(2)];
        doomed.abort();
        assert!(doomed.await.is_err());
        for task in records.map(spawn) {
            task.await.unwrap();
        }
    });
    assert_eq!(log.take(), [1, 2]);
}

#[test]
fn a_policy_may_wake_spawn_and_abort() {
    let (executor, polls, log) = (Executor::new(), Counter::default(), Log::new());
    let (_sleeper, waker) = spawn_sleeper(&executor, &polls);
    let victim = executor.spawn(pending::<()>());
    let mut once = Some((waker, victim.abort_handle(), log.record("spawned")));
    let on_pop = move || {
        let (waker, victim, future) = once.take()?;
        waker.wake();
        victim.abort();
        spawn(future);
        None
    };
    executor.set_policy(scripted(Some, on_pop));
    executor.run_until_stalled().unwrap();
    assert_eq!((polls.get(), log.take()), (2, vec!["spawned"]));
    assert!(victim.is_finished());
}

#[test]
fn the_tasks_that_a_policy_withheld_run_oldest_first() {
    let (executor, log) = (under(hoarder(&Log::new())), Log::new());
    for index in 0..10 {
        // Two sizes, so that their order in storage is not their age.
        let record = log.record(index);
        match index % 2 {
            0 => executor.spawn(record),
            _ => executor.spawn(holding([0_u8; 1000], record)),
        };
    }
    assert!(matches!(executor.run_all(), Err(RunError::FaultyPolicy(_))));
    executor.run_all().unwrap();
    assert_eq!(log.take(), Vec::from_iter(0..10));
}
