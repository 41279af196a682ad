//! Spawning and joining. An operation is one task, from its spawn to its join.

use std::hint::black_box;
use std::marker::PhantomData;

use super::threads;
use crate::row::{Entry, Row, Target};
use crate::runtimes::{Fred, Runtime, Setup, peers};
use crate::workload::{Outcome, Scale, Work, Workload, sum_below};

const TARGET: Target = Target::Ratio(2.0);

pub fn rows<S: Setup>() -> Vec<Row> {
    let batch = |name, scale, thread_scale| {
        Row::new(name, "spawn `size` tasks, then join them", scale)
            .ours(Entry::forms::<Fred<S>, Batch<Tiny>>(), TARGET)
            .peers(peers::<Batch<Tiny>>())
            .peers([threads::entry(threads::batch, thread_scale)])
    };
    let one_at_a_time = "spawn a task and join it, `size` times";
    let chain = "each task spawns and joins the next, `size` deep";
    let mixed = "spawn `size` tasks whose futures hold 32 to 3,072 bytes, then join them";
    vec![
        Row::new("spawn-join", one_at_a_time, Scale::new(1_000, 200))
            .ours(Entry::forms::<Fred<S>, OneAtATime>(), TARGET)
            .peers(peers::<OneAtATime>())
            .peers([threads::entry(threads::one_at_a_time, Scale::new(1_000, 1))]),
        Row::new("spawn-chain", chain, Scale::new(1_500, 150))
            .ours(Entry::forms::<Fred<S>, Chain>(), TARGET)
            .peers(peers::<Chain>())
            .peers([threads::entry(threads::chain, Scale::new(1_500, 1))]),
        batch("spawn-1k", Scale::new(1_000, 200), Scale::new(1_000, 1)),
        batch("spawn-1m", Scale::new(1_000_000, 1), Scale::new(2_000, 1)),
        Row::new("spawn-mixed", mixed, Scale::new(1_000, 150))
            .tiny_size(16)
            .ours(Entry::forms::<Fred<S>, Batch<Mixed>>(), TARGET)
            .peers(peers::<Batch<Mixed>>()),
    ]
}

/// Checks the sum of `repeats` runs of tasks that return their index below `size`.
pub fn check_indexes(scale: Scale, sum: u64) -> Outcome {
    Work::checked(scale.total(), sum, scale.repeats * sum_below(scale.size))
}

struct OneAtATime;

impl<R: Runtime> Workload<R> for OneAtATime {
    async fn main(scale: Scale) -> Outcome {
        let mut sum = 0;
        for _ in 0..scale.repeats {
            for index in 0..scale.size {
                sum += Tiny::spawn::<R>(index).await;
            }
        }
        check_indexes(scale, sum)
    }
}

struct Chain;

impl<R: Runtime> Workload<R> for Chain {
    const MAIN_WORKS: bool = false;

    async fn main(scale: Scale) -> Outcome {
        let mut sum = 0;
        for _ in 0..scale.repeats {
            sum += R::spawn(link::<R>(scale.size - 1)).await;
        }
        check_indexes(scale, sum)
    }
}

async fn link<R: Runtime>(index: u64) -> u64 {
    match index {
        0 => 0,
        _ => R::spawn(link::<R>(index - 1)).await + index,
    }
}

struct Batch<K>(PhantomData<K>);

impl<R: Runtime, K: TaskKind> Workload<R> for Batch<K> {
    async fn main(scale: Scale) -> Outcome {
        let mut handles = Vec::new();
        let mut sum = 0;
        for _ in 0..scale.repeats {
            handles.extend((0..scale.size).map(K::spawn::<R>));
            for handle in handles.drain(..) {
                sum += handle.await;
            }
        }
        check_indexes(scale, sum)
    }
}

trait TaskKind: 'static {
    /// Spawns a task that returns `index`.
    fn spawn<R: Runtime>(index: u64) -> R::Handle<u64>;
}

struct Tiny;

impl TaskKind for Tiny {
    #[inline]
    fn spawn<R: Runtime>(index: u64) -> R::Handle<u64> {
        R::spawn(async move { index })
    }
}

/// Mostly small futures, as in a real program, with the sizes interleaved.
struct Mixed;

impl TaskKind for Mixed {
    fn spawn<R: Runtime>(index: u64) -> R::Handle<u64> {
        match index % 16 {
            0 | 3 | 5 | 8 | 11 | 14 => R::spawn(holding::<4>(index)),
            1 | 6 | 9 | 12 => R::spawn(holding::<12>(index)),
            2 | 7 | 13 => R::spawn(holding::<32>(index)),
            4 | 10 => R::spawn(holding::<80>(index)),
            _ => R::spawn(holding::<384>(index)),
        }
    }
}

fn holding<const WORDS: usize>(index: u64) -> impl Future<Output = u64> {
    let words = [index; WORDS];
    async move { black_box(&words)[WORDS - 1] }
}
