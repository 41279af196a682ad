//! fred-executor through its public API, with every setting but the policy at its default.

use std::collections::VecDeque;
use std::marker::PhantomData;

use fred_executor::policy::{self, Policy, Ready};
use fred_executor::{Executor, JoinHandle};

use super::{Runtime, Unwrapped};

pub struct Fred<S = Defaults>(PhantomData<S>);

/// A way to configure the executor, and its name in the table.
pub trait Setup: 'static {
    const NAME: &'static str;

    fn executor() -> Executor {
        Executor::new()
    }

    fn block_on<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        Self::executor().block_on(main)
    }
}

impl<S: Setup> Runtime for Fred<S> {
    const NAME: &'static str = S::NAME;

    type Handle<T: 'static> = Unwrapped<JoinHandle<T>>;

    fn block_on<F: Future<Output: 'static> + 'static>(main: F) -> F::Output {
        S::block_on(main)
    }

    #[inline(always)]
    fn spawn<F: Future<Output: 'static> + 'static>(future: F) -> Self::Handle<F::Output> {
        Unwrapped(fred_executor::spawn(future))
    }

    #[inline(always)]
    fn spawn_detached(future: impl Future<Output = ()> + 'static) {
        drop(fred_executor::spawn(future));
    }

    #[inline]
    fn abort(handle: Self::Handle<()>) {
        handle.0.abort();
    }

    #[inline]
    fn yield_now() -> impl Future<Output = ()> {
        fred_executor::yield_now()
    }
}

pub struct Defaults;

impl Setup for Defaults {
    const NAME: &'static str = "fred";
}

pub struct Lifo;

impl Setup for Lifo {
    const NAME: &'static str = "fred-lifo";

    fn executor() -> Executor {
        Executor::builder().policy(policy::Lifo).build()
    }
}

pub struct Adaptive;

impl Setup for Adaptive {
    const NAME: &'static str = "fred-adaptive";

    fn executor() -> Executor {
        Executor::builder().policy(policy::Adaptive).build()
    }
}

pub struct Priority;

impl Setup for Priority {
    const NAME: &'static str = "fred-priority";

    fn executor() -> Executor {
        Executor::builder().policy(policy::Priority).build()
    }
}

/// First in, first out, as a user would write it.
#[derive(Default)]
pub struct UserFifo(VecDeque<Ready>);

impl Policy for UserFifo {
    fn push(&mut self, task: Ready) {
        self.0.push_back(task);
    }

    fn pop(&mut self) -> Option<Ready> {
        self.0.pop_front()
    }
}

impl Setup for UserFifo {
    const NAME: &'static str = "fred-user";

    fn executor() -> Executor {
        Executor::builder().policy(Self::default()).build()
    }
}
