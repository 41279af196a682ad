//! The same work through `run_for`, through `run_until` and in a scope, held against the plain way to run it.

use std::marker::PhantomData;
use std::time::Duration;

use fred_executor::{Executor, Scope};
use futures::FutureExt;

use super::core::spawn::{self, check_indexes};
use super::core::tree::{Fibonacci, check_fibonacci};
use super::core::{flat_rows_against, trees_against};
use crate::row::{Entry, Group, Row, Target};
use crate::runtimes::{Adaptive, Defaults, Fred, Lifo, Setup};
use crate::workload::{Outcome, Scale};

/// Within 10% of a plain spawn.
const SCOPED: Target = Target::Ratio(0.91);
/// At most 1.2 times the cost of a plain run.
const HOSTED: f64 = 0.84;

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
    rows.extend(flat_rows_against::<RunFor, RunAll>("run-for", HOSTED));
    rows.extend(flat_rows_against::<RunUntil<Defaults>, BlockOn<Defaults>>(
        "run-until",
        HOSTED,
    ));
    rows.extend(trees_under_run_until::<Defaults>("run-until"));
    rows.extend(trees_under_run_until::<Lifo>("run-until-lifo"));
    rows.extend(trees_under_run_until::<Adaptive>("run-until-adaptive"));
    Group {
        name: "interfaces",
        rows,
        summaries: Vec::new(),
    }
}

fn trees_under_run_until<S: Setup>(prefix: &str) -> Vec<Row> {
    trees_against::<RunUntil<S>, BlockOn<S>>(prefix, HOSTED)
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

/// Inside a current-thread tokio runtime, whose drivers make a system call in each of its turns.
struct RunUntil<S>(PhantomData<S>);

impl<S: Setup> Setup for RunUntil<S> {
    const NAME: &'static str = Defaults::NAME;

    fn block_on<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        let host = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        host.expect("tokio starts")
            .block_on(S::executor().run_until(main))
    }
}

struct BlockOn<S>(PhantomData<S>);

impl<S: Setup> Setup for BlockOn<S> {
    const NAME: &'static str = "block_on";

    fn executor() -> Executor {
        S::executor()
    }
}
