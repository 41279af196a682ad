//! The futures and guards that a script has made, and the random things that happen to them.

use std::fmt::Debug;
use std::task::Poll;

use crate::step::Stepped;

#[derive(Default)]
pub struct Trace {
    pub lines: Vec<String>,
    pub finished_waits: usize,
    /// Futures that became ready without having been woken.
    pub lost_wake_ups: usize,
}

trait Held {}

impl<T> Held for T {}

/// What an operation showed, and what it left to be released later.
pub struct Outcome<'a>(String, Option<Box<dyn Held + 'a>>);

pub fn show<'a>(value: impl Debug) -> Outcome<'a> {
    Outcome(format!("{value:?}"), None)
}

pub fn hold<'a, G: 'a, E: Debug>(result: Result<G, E>) -> Outcome<'a> {
    match result {
        Ok(guard) => Outcome("held".into(), Some(Box::new(guard))),
        Err(error) => show(error),
    }
}

pub fn guard<'a>(guard: impl Debug + 'a) -> Outcome<'a> {
    Outcome(format!("{guard:?}"), Some(Box::new(guard)))
}

pub struct World<'a> {
    rng: fastrand::Rng,
    steps: u32,
    /// Whether futures are dropped before they finish.
    pub cancels: bool,
    /// Each with whether it has returned `Pending`.
    futures: Vec<(Stepped<'a, Outcome<'a>>, bool)>,
    held: Vec<Box<dyn Held + 'a>>,
    trace: Trace,
}

impl<'a> World<'a> {
    pub fn new(seed: u64) -> Self {
        Self {
            rng: fastrand::Rng::with_seed(seed),
            steps: 0,
            cancels: true,
            futures: Vec::new(),
            held: Vec::new(),
            trace: Trace::default(),
        }
    }

    /// Polls, drops and releases at random, and then picks one of the script's `choices`, with a
    /// number that no other step has.
    pub fn step(&mut self, choices: usize) -> Option<(usize, u32)> {
        loop {
            match self.below(12) {
                0..5 => self.poll_one(),
                5 if self.cancels && !self.futures.is_empty() => {
                    let index = self.below(self.futures.len());
                    self.note(("cancel", index));
                    self.futures.remove(index);
                }
                6 | 7 if !self.held.is_empty() => {
                    let index = self.below(self.held.len());
                    self.note(("release", index));
                    self.held.remove(index);
                }
                _ => break,
            }
        }
        self.steps += 1;
        let choice = self.below(choices);
        self.note(("choice", choice));
        (self.steps <= 60).then_some((choice, self.steps))
    }

    fn poll_one(&mut self) {
        if self.futures.is_empty() {
            return;
        }
        let index = self.below(self.futures.len());
        self.note(("poll", index));
        let (future, waited) = &mut self.futures[index];
        let was_woken = future.is_woken();
        let Poll::Ready(outcome) = future.poll() else {
            *waited = true;
            return;
        };
        self.trace.finished_waits += usize::from(*waited);
        self.trace.lost_wake_ups += usize::from(!was_woken);
        self.futures.remove(index);
        self.record(outcome);
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.rng.usize(..limit)
    }

    /// True once in a while, for the steps that end most of the fun.
    pub fn rarely(&mut self) -> bool {
        self.below(6) == 0
    }

    pub fn pick<T: Clone>(&mut self, handles: &[T]) -> Option<T> {
        (!handles.is_empty()).then(|| handles[self.below(handles.len())].clone())
    }

    pub fn drop_one<T>(&mut self, handles: &mut Vec<T>) {
        if handles.len() > 1 || handles.len() == 1 && self.rarely() {
            handles.remove(self.below(handles.len()));
        }
    }

    pub fn start(&mut self, future: impl Future<Output = Outcome<'a>> + 'a) {
        self.futures.push((Stepped::new(future), false));
    }

    pub fn record(&mut self, Outcome(line, held): Outcome<'a>) {
        self.trace.lines.push(line);
        self.held.extend(held);
    }

    pub fn note(&mut self, value: impl Debug) {
        self.record(show(value));
    }

    pub fn end(self) -> Trace {
        self.trace
    }
}
