//! What a destructor may do while its scope ends.

use std::cell::Cell;
use std::future::{pending, ready};
use std::panic::resume_unwind;

use fred_executor::{Executor, Scope, stop};

use super::{Lender, forget};
use crate::support::{PolicyKind, assert_says, holding, on_drop, outcome, panic_of};

under_every_policy!(
    a_destructor_may_spawn_again,
    the_bodys_destructors_may_spawn,
);

fn a_destructor_may_spawn_again(order: PolicyKind) {
    fn respawn<'s>(scope: &'s Scope<'s, '_>, data: &'s Lender, left: &'s Cell<u32>) {
        let borrow = data.lend();
        let again = on_drop(move || {
            drop(borrow);
            if left.replace(left.get().saturating_sub(1)) != 0 {
                respawn(scope, data, left);
            }
        });
        forget(scope.spawn(ready(again)));
    }
    for stops in [false, true] {
        let (executor, data, left) = (order.executor(), Lender::default(), Cell::new(50));
        let outcome = executor.try_scope(async |scope| {
            respawn(scope, &data, &left);
            if stops {
                stop();
            }
        });
        assert_eq!(
            (outcome.is_err(), left.get(), executor.stats().live),
            (stops, 0, 0)
        );
    }
}

fn the_bodys_destructors_may_spawn(order: PolicyKind) {
    for ending in ["return", "panic", "stop"] {
        let (executor, data, ran) = (order.executor(), Lender::default(), Cell::new(false));
        let run = || {
            executor.try_scope(async |scope| {
                let _local = on_drop(|| {
                    scope.spawn(holding(data.lend(), async { ran.set(true) }));
                });
                match ending {
                    "panic" => resume_unwind(Box::new("in the body")),
                    "stop" => {
                        stop();
                        pending().await
                    }
                    _ => {}
                }
            })
        };
        match ending {
            "panic" => drop(panic_of(run)),
            _ => assert_eq!(run().is_ok(), ending == "return"),
        }
        assert_eq!((ran.get(), executor.stats().live), (ending == "return", 0));
    }
}

#[test]
fn a_destructor_cannot_run_the_executor_while_the_scope_ends() {
    let (executor, data) = (Executor::new(), Lender::default());
    let refused = executor.try_scope(async |scope| {
        let nested = on_drop(|| executor.scope(async |_| {}));
        let run = on_drop(|| executor.run(async {}));
        forget((scope.spawn(ready(nested)), scope.spawn(ready(run))));
        forget(scope.spawn(ready(data.lend())));
    });
    assert_says(
        refused.unwrap_err(),
        &["`scope` was called from", "`run` was called from"],
    );
}

#[test]
fn a_futures_destructor_can_still_read_its_childs_result() {
    let seen = Cell::new(0);
    let outcome = Executor::new().try_scope(async |scope| {
        let (child, seen) = (scope.spawn(ready(Box::new(7))), &seen);
        let read = on_drop(move || seen.set(*outcome(child).unwrap()));
        scope.spawn(holding(read, pending::<()>()));
    });
    assert!(outcome.is_err());
    assert_eq!(seen.get(), 7);
}
