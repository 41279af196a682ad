//! Runs one test case under every policy.

use std::collections::VecDeque;
use std::panic::resume_unwind;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use fred_executor::policy::{
    Adaptive, AnyPolicy, DepthFirst, Fifo, Lifo, Policy, Priority, Random, Ranked, Ready,
};
use fred_executor::{Builder, Executor};

/// Declares a test for each listed `fn(PolicyKind)` under each policy.
macro_rules! under_every_policy {
    ($($(#[$attribute:meta])* $case:ident),+ $(,)?) => {$(
        $(#[$attribute])*
        mod $case {
            under_every_policy!(@each $case:
                fifo Fifo, lifo Lifo, depth_first DepthFirst, adaptive Adaptive, ranked Ranked,
                priority Priority, random Random, user User);
        }
    )+};
    (@each $case:ident: $($test:ident $order:ident),+) => {$(
        #[test]
        fn $test() {
            $crate::support::watched(|| super::$case($crate::support::PolicyKind::$order));
        }
    )+};
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PolicyKind {
    Fifo,
    Lifo,
    DepthFirst,
    Adaptive,
    Ranked,
    Priority,
    Random,
    User,
}

impl PolicyKind {
    pub fn policy(self) -> AnyPolicy {
        match self {
            Self::Fifo => Fifo.into(),
            Self::Lifo => Lifo.into(),
            Self::DepthFirst => DepthFirst.into(),
            Self::Adaptive => Adaptive.into(),
            Self::Ranked => Ranked.into(),
            Self::Priority => Priority.into(),
            Self::Random => Random::new(7).into(),
            Self::User => UserQueue::default().into(),
        }
    }

    pub fn builder(self) -> Builder {
        Executor::builder().policy(self.policy())
    }

    pub fn executor(self) -> Executor {
        self.builder().build()
    }

    pub fn run<T: 'static>(self, main: impl Future<Output = T>) -> T {
        self.executor().run(main)
    }

    /// Whether tasks of one priority run in the order in which they became ready, while they are few.
    pub fn is_first_come_first_served(self) -> bool {
        matches!(
            self,
            Self::Fifo | Self::Adaptive | Self::Ranked | Self::Priority | Self::User
        )
    }

    /// A million under two policies; under the rest, enough to overflow a recursive walk.
    pub fn huge(self) -> usize {
        match self {
            Self::Fifo | Self::Lifo => 1_000_000,
            _ => 50_000,
        }
    }
}

/// A policy as a user would write it: first in, first out.
#[derive(Default)]
pub struct UserQueue(VecDeque<Ready>);

impl Policy for UserQueue {
    fn push(&mut self, task: Ready) {
        self.0.push_back(task);
    }

    fn pop(&mut self) -> Option<Ready> {
        self.0.pop_front()
    }
}

/// Runs `case` on a fresh thread with a 2 MiB stack, and fails rather than hangs.
pub fn watched(case: impl FnOnce() + Send + 'static) {
    let (running, ended) = channel::<()>();
    let name = thread::current().name().unwrap_or("case").to_owned();
    let worker = thread::Builder::new().name(name).stack_size(2 << 20);
    let worker = worker.spawn(move || {
        let _running = running;
        case();
    });
    let waited = ended.recv_timeout(Duration::from_secs(120));
    assert_ne!(waited, Err(RecvTimeoutError::Timeout), "the case hangs");
    if let Err(payload) = worker.unwrap().join() {
        resume_unwind(payload);
    }
}
