//! The owner of the executor: it builds it, runs it in every way, and drops it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use fred_executor::time::Clock;
use fred_executor::{Executor, OnPanic, RunError};
use futures::FutureExt;

use crate::operations::{self, Actor};
use crate::remote::{Outpost, Remote};
use crate::spawning::{self, Caller};
use crate::subject::{self, Subject};
use crate::world::{Plan, World, one_in, world};
use crate::{census, dumps, failures, handlers, ledger, meddling, pausing, policies, scopes};

pub fn live(seed: u64) -> OnPanic {
    fastrand::seed(seed);
    let plan = Plan::random();
    let executor = plan.executor();
    let remote = plan.has_remote_thread;
    World::install(
        plan,
        &executor,
        remote.then(|| Remote::start(plan, &executor)),
    );
    if one_in(3) {
        let _entered = executor.enter();
        handlers::handle_errors();
    }
    if one_in(2) {
        executor.on_work(|| ());
    }

    let ends_early = one_in(4);
    while world().spend() && !(ends_early && one_in(50)) {
        step(&executor);
    }
    if !ends_early && !one_in(4) {
        pausing::block(|| drain(&executor));
    }
    shut_down(executor);
    plan.on_panic
}

fn step(executor: &Executor) {
    let world = world();
    // Nothing would move a manual clock while the host blocks.
    let may_block = world.plan.clock != Clock::Manual;
    match fastrand::u8(..40) {
        _ if may_block && one_in(world.plan.steps_per_scope) => {
            run_root(Actor::main(false), |root| scopes::run(executor, root));
        }
        0..12 => {
            let _entered = executor.enter();
            spawning::shelve(spawning::start_actor(Caller::Inside));
        }
        12..16 => {
            let _entered = one_in(2).then(|| executor.enter());
            meddling::meddle();
        }
        16 => executor.set_policy(policies::random(&world.plan)),
        17..21 if world.plan.clock != Clock::Real => {
            executor.advance(operations::random_delay());
        }
        21..24 => accept_return(executor.run_until_stalled()),
        24..26 => accept_return(executor.run_for(Duration::ZERO)),
        26 if may_block => accept(pausing::block(|| executor.run_all())),
        27..30 if may_block => run_root(Actor::main(false), |root| executor.try_block_on(root)),
        30 if may_block => run_root(Actor::main(true), |mut root| {
            let clears = Clears;
            executor.try_run(std::future::poll_fn(move |cx| {
                let _owned = &clears;
                root.poll_unpin(cx)
            }))
        }),
        31 if dumps::is_affordable() => {
            let dump = executor.dump();
            assert_eq!(dump.tasks().len(), executor.stats().live);
            dumps::check(&dump, None);
        }
        _ => {
            census::with(|census| census.limits.begin_tick());
            let outcome = executor.tick();
            census::with(|census| census.limits.end_tick(outcome.is_ok()));
            accept_return(outcome);
        }
    }
}

/// As `accept`, for a run that may leave lanes paused.
fn accept_return(outcome: Result<(), RunError>) {
    if outcome.is_ok() {
        pausing::check_aborts();
    }
    accept(outcome);
}

/// Dropped with the main task, after which `run` cancels the rest.
struct Clears;

impl Drop for Clears {
    fn drop(&mut self) {
        ledger::set_clearing(true);
    }
}

fn run_root(actor: Actor, run: impl FnOnce(Subject<1>) -> Result<subject::Output, RunError>) {
    let root = Subject::new(actor.serial, Box::pin(operations::act(actor)));
    match pausing::block(|| catch_unwind(AssertUnwindSafe(|| run(root)))) {
        Ok(Ok(output)) => subject::check(actor.serial, Ok(output)),
        Ok(Err(error)) => accept(Err(error)),
        Err(panic) => _ = failures::note_panic(panic),
    }
    ledger::set_clearing(false);
}

/// Checks that a run ended early only for a reason that the round has given it.
fn accept(outcome: Result<(), RunError>) {
    let plan = world().plan;
    let Err(error) = outcome else {
        return;
    };
    for error in std::iter::once(&error).chain(error.others()) {
        match error {
            RunError::Stopped | RunError::UnobservedPanic(_) => {}
            RunError::Failed(_) if plan.fails_tasks => {}
            RunError::FaultyPolicy(_) if plan.has_faulty_policies => {}
            error => panic!("{error}"),
        }
    }
    match error {
        // This prints the attached failures, which a payload cannot carry.
        RunError::UnobservedPanic(error) if one_in(4) => {
            failures::note_panic(error.into_panic());
        }
        error => failures::note_error(&error),
    }
}

/// Every wait of a round ends by itself, so a task that is left has lost a wake-up.
fn drain(executor: &Executor) {
    let world = world();
    let may_block = match world.plan.clock {
        Clock::Real => true,
        Clock::Virtual => one_in(2),
        _ => false,
    };
    while executor.stats().live != 0 {
        if may_block {
            accept(executor.run_all());
            continue;
        }
        world.remote.as_ref().map(Remote::catch_up);
        let before = executor.stats();
        let outcome = executor.run_until_stalled();
        let is_stalled = outcome.is_ok() && executor.stats() == before;
        accept(outcome);
        match executor.next_deadline() {
            Some(deadline) => executor.advance(deadline - executor.now()),
            None => assert!(!is_stalled, "tasks hang:\n{}", executor.dump()),
        }
    }
}

fn shut_down(executor: Executor) {
    if let Some(remote) = &world().remote {
        // These race with the drop.
        (0..4).for_each(|_| remote.send(Outpost::spawn));
    }
    if one_in(2) {
        pausing::abandon_all();
    }
    ledger::set_clearing(true);
    match one_in(2) {
        true => accept(executor.shutdown()),
        false => drop(executor),
    }

    let world = World::uninstall();
    world.locks.assert_free();
    while let Some(child) = world.children.take() {
        assert!(child.handle.is_finished(), "a task outlived its executor");
        if one_in(2) {
            child.join().now_or_never().unwrap();
        }
    }
    while let Some(waker) = world.wakers.take() {
        waker.wake();
    }
    if let Some(remote) = world.remote {
        remote.finish();
    }
}
