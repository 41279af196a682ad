//! `checkpoint` and the quantum.

use std::hint::black_box;
use std::time::Duration;

use fred_executor::policy::Random;
use fred_executor::{Executor, RunError, checkpoint, spawn, stop};
use futures::FutureExt;

use crate::support::{Counter, Log, PolicyKind};

under_every_policy!(
    an_endless_quantum_never_yields,
    a_task_that_only_checkpoints_lets_the_others_run,
);

fn an_endless_quantum_never_yields(order: PolicyKind) {
    let executor = order.builder().quantum(Duration::MAX).build();
    executor.spawn(async {
        for _ in 0..20_000 {
            checkpoint().await;
        }
    });
    executor.run_all().unwrap();
    assert_eq!(executor.stats().polls, 1);
}

fn a_task_that_only_checkpoints_lets_the_others_run(order: PolicyKind) {
    let executor = Executor::builder()
        .policy(order.policy().skip_first_yield())
        .build();
    executor.run(async {
        let other = spawn(async {});
        while !other.is_finished() {
            checkpoint().await;
        }
    });
}

/// Quanta are wall time, which a busy machine hands out unevenly. Short ones make it even out.
#[test]
fn four_cpu_bound_tasks_progress_together() {
    const GOAL: usize = 200_000;
    for order in [PolicyKind::Fifo, PolicyKind::Adaptive, PolicyKind::Priority] {
        let progress: [Counter; 4] = Default::default();
        let executor = order.builder().quantum(Duration::from_micros(100)).build();
        for steps in progress.clone() {
            executor.spawn(async move {
                while steps.get() < GOAL {
                    black_box((0..10_u64).map(black_box).sum::<u64>());
                    steps.bump();
                    checkpoint().await;
                }
                stop();
            });
        }
        assert!(matches!(executor.run_all(), Err(RunError::Stopped)));
        let progress = progress.map(|steps| steps.get());
        assert!(
            progress.iter().all(|steps| *steps >= GOAL / 2),
            "{order:?}: {progress:?}"
        );
    }
}

#[test]
fn a_spent_quantum_yields_even_when_checkpoints_are_far_apart() {
    let executor = Executor::builder()
        .quantum(Duration::from_micros(100))
        .build();
    executor.spawn(async {
        for _ in 0..20 {
            std::thread::sleep(Duration::from_micros(200));
            checkpoint().await;
        }
    });
    executor.run_all().unwrap();
    assert!(executor.stats().polls >= 5, "{:?}", executor.stats());
}

#[test]
fn under_random_the_quantum_is_a_count_so_runs_repeat() {
    let trace = |stall: Duration| {
        let builder = Executor::builder().quantum(Duration::from_micros(100));
        let (executor, log) = (builder.policy(Random::new(3)).build(), Log::new());
        for name in 0..3 {
            let log = log.clone();
            executor.spawn(async move {
                for step in 0..20_000 {
                    if step % 7_000 == 0 {
                        std::thread::sleep(stall);
                    }
                    log.push(name);
                    checkpoint().await;
                }
            });
        }
        executor.run_all().unwrap();
        assert!(executor.stats().polls > 3);
        log.take()
    };
    assert!(trace(Duration::ZERO) == trace(Duration::from_millis(1)));
}

#[test]
fn outside_an_executor_it_is_always_ready() {
    assert!((0..10_000).all(|_| checkpoint().now_or_never().is_some()));
}
