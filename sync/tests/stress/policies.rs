//! A random policy: built in, a user's, or a faulty one.

use std::collections::VecDeque;

use fred_executor::policy::{
    Adaptive, AnyPolicy, DepthFirst, Fifo, Lifo, Policy, Priority, Random, Ranked, Ready,
};

use crate::failures::{self, Cause};
use crate::ledger::{self, Tracked};
use crate::meddling;
use crate::world::{Plan, one_in};

pub fn built_in() -> AnyPolicy {
    match fastrand::u8(..7) {
        0 => Fifo.into(),
        1 => Lifo.into(),
        2 => DepthFirst.into(),
        3 => Priority.into(),
        4 => Adaptive.into(),
        5 => Ranked.into(),
        _ => Random::new(fastrand::u64(..)).into(),
    }
}

pub fn random(plan: &Plan) -> AnyPolicy {
    let policy: AnyPolicy = match one_in(6) {
        false => built_in(),
        true => EitherEnd {
            tokens: VecDeque::new(),
            is_faulty: plan.has_faulty_policies,
            _tracked: Tracked::new("a policy"),
        }
        .into(),
    };
    match one_in(5) {
        true => policy.skip_first_yield(),
        false => policy,
    }
}

struct EitherEnd {
    tokens: VecDeque<Ready>,
    is_faulty: bool,
    _tracked: Tracked,
}

impl EitherEnd {
    fn misbehave(&mut self) {
        if one_in(50) {
            meddle();
        }
        if self.is_faulty && one_in(100) {
            match one_in(2) {
                true => _ = self.tokens.pop_front(),
                false => failures::throw(Cause::Certain),
            }
        }
    }
}

impl Policy for EitherEnd {
    fn push(&mut self, task: Ready) {
        self.misbehave();
        self.tokens.push_back(task);
    }

    fn pop(&mut self) -> Option<Ready> {
        self.misbehave();
        match one_in(2) {
            true => self.tokens.pop_front(),
            false => self.tokens.pop_back(),
        }
    }
}

impl Drop for EitherEnd {
    fn drop(&mut self) {
        meddle();
    }
}

/// A faulty policy is also dropped while a task is being chosen.
fn meddle() {
    let was_choosing = ledger::set_choosing(true);
    meddling::meddle_if_allowed();
    ledger::set_choosing(was_choosing);
}
