//! `policy::Adaptive`.

use std::cell::Cell;
use std::future::pending;
use std::rc::Rc;

use fred_executor::{Executor, policy, spawn, stats, yield_now};

use crate::support::{Counter, Log, PolicyKind};

fn adaptive() -> Executor {
    PolicyKind::Adaptive.executor()
}

/// A tree with these fan-outs, whose nodes each yield `yields` times first. Returns its size.
async fn tree(fan_outs: &'static [usize], yields: u32) -> usize {
    for _ in 0..yields {
        yield_now().await;
    }
    let Some((&fan_out, below)) = fan_outs.split_first() else {
        return 1;
    };
    let mut size = 1;
    for child in Vec::from_iter((0..fan_out).map(|_| spawn(tree(below, yields)))) {
        size += child.await.unwrap();
    }
    size
}

/// A seeded program that never has more than 256 tasks ready. Returns the order of its steps.
fn trace(executor: &Executor, seed: u64) -> Vec<(usize, u32)> {
    let (log, mut rng) = (Log::new(), fastrand::Rng::with_seed(seed));
    for index in 0..128 {
        let (log, steps) = (log.clone(), rng.u32(..6));
        executor.spawn(async move {
            for step in 0..steps {
                let child = spawn(log.record((index + 128, step)));
                if step % 2 == 0 {
                    yield_now().await;
                }
                child.await.unwrap();
                log.push((index, step));
            }
        });
    }
    executor.run_all().unwrap();
    log.take()
}

#[test]
fn it_is_fifo_up_to_256_ready_tasks_and_again_after_a_burst() {
    let executor = adaptive();
    for seed in 0..5 {
        assert_eq!(trace(&executor, seed), trace(&Executor::new(), seed));
        if seed % 2 == 0 {
            executor.run(tree(&[30, 30], 0));
        } else {
            (0..300 + seed).for_each(|_| drop(executor.spawn(async {})));
            executor.run_all().unwrap();
        }
    }
}

#[test]
fn past_256_children_start_before_their_parents_siblings() {
    for (tasks, first_child_at) in [(256, 256), (257, 1)] {
        let (executor, log) = (adaptive(), Log::new());
        for index in 0..tasks {
            let log = log.clone();
            executor.spawn(async move {
                log.push(Some(index));
                spawn(log.record(None));
            });
        }
        executor.run_all().unwrap();
        let log = log.take();
        assert_eq!(log.iter().position(Option::is_none), Some(first_child_at));
        assert!(log.into_iter().flatten().eq(0..tasks));
    }
}

/// Runs a tree beside a chatty task that now and then spawns another, and beside tasks that were
/// spawned just before and after its root.
fn assert_bounded_and_fair(fan_outs: &'static [usize], yields: u32) {
    let executor = adaptive();
    let (longest_wait, unstarted) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(0)));
    let (longest, waiting) = (longest_wait.clone(), unstarted.clone());
    let outsider = move || {
        let (longest, waiting, spawned_at) = (longest.clone(), waiting.clone(), stats().polls);
        waiting.update(|count| count + 1);
        async move {
            waiting.update(|count| count - 1);
            longest.update(|longest| longest.max(stats().polls - spawned_at));
        }
    };
    let chats = Counter::default();
    executor.block_on(async {
        (0..300).for_each(|_| drop(spawn(outsider())));
        let root = spawn(tree(fan_outs, yields));
        (0..300).for_each(|_| drop(spawn(outsider())));
        while !root.is_finished() || unstarted.get() != 0 {
            let before = stats().polls;
            yield_now().await;
            assert!(stats().polls - before < 1000);
            chats.bump();
            if chats.get() % 1000 == 0 && !root.is_finished() {
                spawn(outsider());
            }
        }
        assert!(root.await.unwrap() > 1_900_000 || yields != 0);
    });
    assert!(
        executor.stats().peak_live < 50_000,
        "{:?}",
        executor.stats()
    );
    assert!(longest_wait.get() < 500_000, "{} polls", longest_wait.get());
}

#[test]
#[cfg_attr(
    fred_no_recycle,
    ignore = "millions of tasks take minutes under a sanitizer"
)]
fn a_binary_tree_of_two_million_stays_small_and_starves_nobody() {
    assert_bounded_and_fair(&[2; 20], 0);
}

#[test]
#[cfg_attr(
    fred_no_recycle,
    ignore = "millions of tasks take minutes under a sanitizer"
)]
fn so_do_wider_trees() {
    for fan_outs in [
        &[2, 10, 10, 10, 10, 10, 10][..],
        &[126; 3],
        &[1414; 2],
        &[200, 10_000],
    ] {
        assert_bounded_and_fair(fan_outs, 0);
    }
}

#[test]
fn so_do_trees_whose_tasks_yield_first() {
    assert_bounded_and_fair(&[2; 16], 3);
    assert_bounded_and_fair(&[500; 2], 1);
}

#[test]
fn an_old_task_from_an_endless_chains_own_call_site_starts_in_the_end() {
    fn link(endless: bool, started: Counter) {
        spawn(async move {
            match endless {
                true => link(true, started),
                false => started.bump(),
            }
        });
    }
    adaptive().run(async {
        let started = Counter::default();
        link(true, started.clone());
        (0..300).for_each(|_| link(false, started.clone()));
        while started.get() < 300 {
            assert!(stats().polls < 1_000_000, "{} started", started.get());
            yield_now().await;
        }
    });
}

#[test]
fn held_back_tasks_can_be_aborted_or_given_another_policy() {
    let (executor, ran) = (adaptive(), Log::new());
    executor.block_on(async {
        let tasks: Vec<_> = (0..5000).map(|index| spawn(ran.record(index))).collect();
        yield_now().await;
        tasks[1000..4000].iter().for_each(|task| task.abort());
        yield_now().await;
        fred_executor::set_policy(policy::Fifo);
    });
    executor.run_all().unwrap();
    assert!(ran.take().into_iter().eq((0..1000).chain(4000..5000)));
}

#[test]
fn a_tick_polls_every_ready_task_held_back_or_not() {
    let (executor, ran) = (adaptive(), Counter::default());
    for _ in 0..1000 {
        let ran = ran.clone();
        executor.spawn(async move {
            ran.bump();
            pending::<()>().await
        });
    }
    executor.run_for(std::time::Duration::ZERO).unwrap();
    assert!(ran.get() == 1 && executor.has_work());
    executor.tick().unwrap();
    assert!(ran.get() == 1000 && !executor.has_work());
}
