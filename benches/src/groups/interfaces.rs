//! The same work through `run_for` and in a scope, held against the plain way to run it.

use std::time::Duration;

use fred_executor::{Executor, Scope};
use futures::FutureExt;

use super::core::flat_rows_against;
use super::core::spawn::{self, check_indexes};
use super::core::tree::{Fibonacci, check_fibonacci};
use crate::row::{Entry, Group, Row, Target};
use crate::runtimes::{Defaults, Fred, Lifo, Setup};
use crate::workload::{Outcome, Scale};

/// Within 10% of a plain spawn.
const SCOPED: Target = Target::Ratio(0.91);

pub fn group() -> Group {
    let scoped = |run| vec![Entry::new("fred-scope", "root", run)];
    let plain = |name: &str, run| {
        let rows = spawn::rows::<Defaults>();
        let row = rows
            .into_iter()
            .find(|row| row.name == name)
            .expect("the core has this row");
        let root = row.entries.into_iter().take(1);
        Row::new(format!("scope-{name}"), row.about, row.scale)
            .ours(scoped(run), SCOPED)
            .peers(root)
    };
    let mut rows = vec![
        plain("spawn-join", one_at_a_time),
        plain("spawn-1k", batch),
        plain("spawn-1m", batch),
        Row::new("scope-fib", "fib(`size`) under Lifo", Scale::new(28, 1))
            .ours(scoped(fibonacci), SCOPED)
            .peers(Entry::forms::<Fred<Lifo>, Fibonacci>()),
    ];
    // At most 1.2 times the cost of `run_all`.
    rows.extend(flat_rows_against::<RunFor, RunAll>("run-for", 0.84));
    Group {
        name: "interfaces",
        rows,
        summaries: Vec::new(),
    }
}

fn one_at_a_time(scale: Scale) -> Outcome {
    Executor::new().scope(async |scope| {
        let mut sum = 0;
        for _ in 0..scale.repeats {
            for index in 0..scale.size {
                sum += scope
                    .spawn(async move { index })
                    .await
                    .expect("a task failed");
            }
        }
        check_indexes(scale, sum)
    })
}

fn batch(scale: Scale) -> Outcome {
    Executor::new().scope(async |scope| {
        let (mut handles, mut sum) = (Vec::new(), 0);
        for _ in 0..scale.repeats {
            handles.extend((0..scale.size).map(|index| scope.spawn(async move { index })));
            for handle in handles.drain(..) {
                sum += handle.await.expect("a task failed");
            }
        }
        check_indexes(scale, sum)
    })
}

fn fibonacci(scale: Scale) -> Outcome {
    async fn fib<'s>(scope: &'s Scope<'s, '_>, n: u64) -> u64 {
        if n < 2 {
            return n;
        }
        let (a, b) = (
            scope.spawn(fib(scope, n - 1)),
            scope.spawn(fib(scope, n - 2)),
        );
        a.await.expect("a task failed") + b.await.expect("a task failed")
    }
    Lifo::executor().scope(async |scope| {
        let mut sum = 0;
        for _ in 0..scale.repeats {
            sum += scope
                .spawn(fib(scope, scale.size))
                .await
                .expect("a task failed");
        }
        check_fibonacci(scale, sum)
    })
}

/// Spawns `main`, and calls `step` until it has ended.
fn drive<F: Future<Output: 'static> + 'static>(main: F, step: impl Fn(&Executor)) -> F::Output {
    let executor = Executor::new();
    let main = executor.spawn(main);
    while !main.is_finished() {
        step(&executor);
    }
    main.now_or_never()
        .and_then(Result::ok)
        .expect("the main task failed")
}

/// A host that gives the executor 2 ms at a time.
struct RunFor;

impl Setup for RunFor {
    const NAME: &'static str = Defaults::NAME;

    fn block_on<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        let slice = Duration::from_millis(2);
        drive(main, |executor| {
            executor.run_for(slice).expect("a task failed")
        })
    }
}

struct RunAll;

impl Setup for RunAll {
    const NAME: &'static str = "run_all";

    fn block_on<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        drive(main, |executor| executor.run_all().expect("a task failed"))
    }
}
