//! The create and fibonacci workloads with a std thread for each task, at sizes that they survive.

use std::thread::{self, JoinHandle};

use super::spawn::check_indexes;
use super::tree::check_fibonacci;
use crate::row::Entry;
use crate::workload::{Outcome, Scale};

/// Small stacks are quicker to map, and more of them fit in the C library's cache.
const STACK_BYTES: usize = 64 * 1024;

pub fn entry(run: fn(Scale) -> Outcome, scale: Scale) -> Entry {
    Entry::new("threads", "blocking", run).at(scale)
}

pub fn one_at_a_time(scale: Scale) -> Outcome {
    let run = || {
        (0..scale.size)
            .map(|index| join(spawn(move || index)))
            .sum()
    };
    check_indexes(scale, repeat(scale, run))
}

pub fn chain(scale: Scale) -> Outcome {
    fn link(index: u64) -> u64 {
        join(spawn(move || match index {
            0 => 0,
            _ => link(index - 1) + index,
        }))
    }
    check_indexes(scale, repeat(scale, || link(scale.size - 1)))
}

pub fn batch(scale: Scale) -> Outcome {
    let run = || {
        let handles: Vec<_> = (0..scale.size).map(|index| spawn(move || index)).collect();
        handles.into_iter().map(join).sum()
    };
    check_indexes(scale, repeat(scale, run))
}

pub fn fibonacci(scale: Scale) -> Outcome {
    fn call(n: u64) -> JoinHandle<u64> {
        spawn(move || match n {
            0 | 1 => n,
            _ => [call(n - 1), call(n - 2)].into_iter().map(join).sum(),
        })
    }
    check_fibonacci(scale, repeat(scale, || join(call(scale.size))))
}

fn repeat(scale: Scale, run: impl Fn() -> u64) -> u64 {
    (0..scale.repeats).map(|_| run()).sum()
}

fn spawn(body: impl FnOnce() -> u64 + Send + 'static) -> JoinHandle<u64> {
    let spawned = thread::Builder::new().stack_size(STACK_BYTES).spawn(body);
    spawned.expect("the system refused a thread; raise its limit or lower the size")
}

fn join(handle: JoinHandle<u64>) -> u64 {
    handle.join().expect("a thread failed")
}
