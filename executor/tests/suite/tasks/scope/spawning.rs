//! Starting scoped tasks: what they may borrow, their attributes, and `max_tasks`.

use std::future::{pending, ready};

use fred_executor::diagnostics::Wait;
use fred_executor::{Executor, Lane, Scope, current, dump, policy, scope, task, yield_now};
use static_assertions::assert_not_impl_any;

use crate::support::{PolicyKind, panic_of};

assert_not_impl_any!(Scope<'static, 'static>: Send, Sync, Clone);

under_every_policy!(a_tree_borrows_its_input,);

fn a_tree_borrows_its_input(order: PolicyKind) {
    async fn double<'s>(scope: &'s Scope<'s, '_>, numbers: &'s mut [u64]) -> &'s u64 {
        if let [only] = numbers {
            *only *= 2;
            return only;
        }
        let (a, b) = numbers.split_at_mut(numbers.len() / 2);
        let (a, b) = (scope.spawn(double(scope, a)), scope.spawn(double(scope, b)));
        a.await.unwrap().max(b.await.unwrap())
    }
    let mut numbers: Vec<u64> = (0..1000).collect();
    let borrowed = &mut numbers[..];
    assert_eq!(
        order
            .executor()
            .scope(async move |scope| *double(scope, borrowed).await),
        1998
    );
    assert_eq!(numbers.iter().sum::<u64>(), 999_000);
}

#[test]
fn a_scoped_task_has_a_name_a_lane_and_its_line_in_dumps() {
    let lane = Lane::new(policy::Lifo);
    scope(async |scope| {
        let builder = task::Builder::new()
            .name("reader")
            .lane(&lane)
            .priority(9)
            .rank(3);
        let (task, line) = (builder.spawn_scoped(scope, pending::<()>()), line!());
        let (joiner, joiner_line) = (scope.spawn(task), line!());
        yield_now().await;
        let dump = dump();
        let [main, reader, second] = dump.tasks() else {
            panic!("{dump}")
        };
        assert_eq!((main.id, main.location.file()), (current().id(), file!()));
        assert_eq!(
            (reader.name.as_deref(), reader.lane, reader.priority),
            (Some("reader"), 1, 9)
        );
        assert_eq!(
            (reader.location.line(), second.location.line()),
            (line, joiner_line)
        );
        assert_eq!(
            (second.id, &second.waits[..]),
            (joiner.id(), &[Wait::Task(reader.id)][..])
        );
        scope.abort_all();
    });
}

#[test]
fn max_tasks_refuses_a_scoped_task_at_the_callers_line() {
    let executor = Executor::builder().max_tasks(1).build();
    let line = line!() + 2;
    let refused = panic_of(|| {
        executor.scope(async |scope| drop((scope.spawn(ready(1)), scope.spawn(ready(2)))))
    });
    refused.assert_at(line);
    assert_eq!(executor.stats().live, 0);
}

#[test]
fn at_max_tasks_a_scope_gives_the_future_back() {
    let number = 7;
    let executor = Executor::builder().max_tasks(1).build();
    let doubled = executor.scope(async |scope| {
        let first = scope.try_spawn(async { number }).unwrap();
        let refused = scope.try_spawn(async { number }).unwrap_err();
        first.await.unwrap() + scope.spawn(refused.into_future()).await.unwrap()
    });
    assert_eq!(doubled, 14);
}
