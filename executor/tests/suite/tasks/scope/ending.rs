//! What a scope waits for, and what it ends, however it ends itself.

use std::cell::Cell;
use std::future::{pending, ready};
use std::panic::resume_unwind;

use fred_executor::{Lane, RunError, exit, interrupt, scope, spawn, stop, task, yield_now};

use super::{Lender, forget};
use crate::support::{Counter, PolicyKind, assert_cancelled, assert_says, holding, panic_of};

under_every_policy!(
    it_waits_for_detached_tasks_and_leaves_the_others,
    abort_all_ends_a_search_and_spares_the_rest,
    however_it_ends_every_future_and_result_is_dropped,
    it_ends_the_tasks_that_a_lane_holds_back,
);

fn it_waits_for_detached_tasks_and_leaves_the_others(order: PolicyKind) {
    let (executor, spins, done) = (order.executor(), Counter::default(), Cell::new(0));
    let spinner = executor.spawn(spins.spin());
    for round in 1..=2 {
        executor.scope(async |scope| {
            let done = &done;
            scope.spawn(async move {
                yield_now().await;
                spawn(pending::<()>());
                scope.spawn(async move {
                    for _ in 0..100 {
                        yield_now().await;
                    }
                    done.update(|done| done + 1);
                });
            });
        });
        assert_eq!((done.get(), executor.stats().live), (round, 1 + round));
    }
    assert!(!spinner.is_finished() && (1..1000).contains(&spins.get()));
}

fn abort_all_ends_a_search_and_spares_the_rest(order: PolicyKind) {
    let (executor, data) = (order.executor(), Lender::default());
    let bystander = executor.spawn(pending::<()>());
    executor.scope(async |scope| {
        let stuck = [(); 3].map(|()| scope.spawn(holding(data.lend(), pending::<()>())));
        let winner = scope.spawn(async { scope.abort_all() });
        winner.await.unwrap();
        for task in stuck {
            assert_cancelled(task.await);
        }
        assert_eq!(scope.spawn(ready(7)).await.unwrap(), 7);
    });
    assert!(!bystander.is_finished());
}

fn however_it_ends_every_future_and_result_is_dropped(order: PolicyKind) {
    let executor = order.executor();
    for ending in ["return", "panic", "stop", "deadlock", "fail"] {
        let data = Lender::default();
        let run = || {
            executor.try_scope(async |scope| {
                let finished = scope.spawn(async { data.lend() });
                let large = scope.spawn(async { (data.lend(), [0_u8; 10_000]) });
                while !finished.is_finished() || !large.is_finished() {
                    yield_now().await;
                }
                forget((finished, large));
                if ending != "return" {
                    forget(scope.spawn(holding((data.lend(), [0_u8; 10_000]), pending::<()>())));
                    yield_now().await;
                    forget(
                        scope
                            .spawn(holding(data.lend(), pending::<()>()))
                            .abort_on_drop(),
                    );
                }
                match ending {
                    "panic" => resume_unwind(Box::new("in the body")),
                    "stop" => stop(),
                    "fail" => interrupt::fail("on purpose").await,
                    _ => {}
                }
            })
        };
        match ending {
            "return" => run().unwrap(),
            "panic" => assert_eq!(panic_of(run).text, "in the body"),
            "stop" => assert!(matches!(run(), Err(RunError::Stopped))),
            "deadlock" => assert_says(run().unwrap_err(), &["deadlock", "the end of its scope"]),
            _ => assert!(matches!(run(), Err(RunError::Failed(_)))),
        }
        assert_eq!((data.0.get(), executor.stats().live), (0, 0), "{ending}");
        drop(data);
        executor.run_all().unwrap();
    }
}

fn it_ends_the_tasks_that_a_lane_holds_back(order: PolicyKind) {
    let (executor, data) = (order.executor(), Lender::default());
    let paused = Lane::new(order.policy());
    let narrow = Lane::new(order.policy()).max_in_flight(1);
    let stuck = executor.try_scope(async |scope| {
        for lane in [&paused, &narrow].repeat(3) {
            let builder = task::Builder::new().lane(lane);
            builder.spawn_scoped(scope, holding(data.lend(), pending::<()>()));
        }
        paused.pause();
    });
    assert_says(stuck.unwrap_err(), &["deadlock", "paused"]);
    drop(data);
    executor.block_on(async {
        paused.resume();
        for lane in [&paused, &narrow] {
            lane.spawn(yield_now()).await.unwrap();
        }
    });
    assert_eq!(executor.stats().live, 0);
}

#[test]
fn exit_fails_a_scoped_task_and_the_body_with_the_remedy() {
    let error = scope(async |scope| {
        scope
            .spawn(async {
                exit::<()>(()).await;
            })
            .await
    })
    .unwrap_err();
    assert!(error.is_panic());
    assert_says(error, &["scoped task", "return the value", file!()]);
    let in_body = panic_of(|| scope(async |_| exit(()).await));
    assert_says(in_body.text, &["body of a scope"]);
    assert_eq!(
        scope(
            async |_| spawn(async { if true { exit(7).await } else { 0 } })
                .await
                .unwrap()
        ),
        7
    );
}
