//! Which ready task runs next.
//!
//! | Policy | Next to run | Suits |
//! |---|---|---|
//! | [`Fifo`] (the default) | the task that became ready first | servers, and anything that must be fair |
//! | [`Lifo`] | the task spawned or woken last | trees of tasks, in little memory |
//! | [`DepthFirst`] | as `Lifo`, with siblings in spawn order | searches that stop at the first answer |
//! | [`Adaptive`] | as `Fifo`, until over 256 are ready; then new tasks start depth first | mixed or unknown work |
//! | [`Ranked`] | the lowest rank | best-first search, and earliest deadline first |
//! | [`Priority`] | the highest priority | work with urgent parts |
//! | [`Random`] | any, by a seed | finding ordering bugs |
//! | your own [`Policy`] | what you say | the rest |
//!
//! Choose one for an executor with [`Builder::policy`](crate::Builder::policy), at run time with
//! [`set_policy`](crate::set_policy), or for a subtree of tasks with a [`Lane`](crate::Lane). To see
//! which suits your work, measure it with [`compare_policies`](crate::testing::compare_policies).

mod priority;
mod random;
mod ranked;
mod ready;

use std::fmt;

pub(crate) use ready::Token;
pub use ready::{Ready, Reason};

/// A scheduling policy of your own.
///
/// The run loop calls it between polls, and never from inside a waker, so it may share state
/// with tasks through `Rc<RefCell<_>>`. An abort that it makes takes effect after the poll that it
/// is choosing.
///
/// It must give every token back. If it panics, or returns `None` while it owes a ready task, the
/// run ends with [`RunError::FaultyPolicy`](crate::RunError::FaultyPolicy).
///
/// ```
/// use fred_executor::Executor;
/// use fred_executor::policy::{Policy, Ready};
///
/// /// The oldest task first.
/// #[derive(Default)]
/// struct Seniority(Vec<Ready>);
///
/// impl Policy for Seniority {
///     fn push(&mut self, task: Ready) {
///         let place = self.0.partition_point(|other| other.id() > task.id());
///         self.0.insert(place, task);
///     }
///
///     fn pop(&mut self) -> Option<Ready> {
///         self.0.pop()
///     }
/// }
///
/// let executor = Executor::builder().policy(Seniority::default()).build();
/// assert_eq!(executor.block_on(executor.spawn(async { 7 })).unwrap(), 7);
/// ```
pub trait Policy: 'static {
    /// Takes a task that has become ready.
    fn push(&mut self, task: Ready);

    /// Gives back the task to run next, or `None` if it holds none.
    fn pop(&mut self) -> Option<Ready>;

    /// See [`AnyPolicy::skip_first_yield`].
    fn skip_first_yield(self) -> AnyPolicy
    where
        Self: Sized,
    {
        AnyPolicy::from(self).skip_first_yield()
    }
}

/// A [`Policy`] as the run loop calls it: usually once a poll, with both its methods inlined.
pub(crate) trait DynPolicy {
    fn push(&mut self, task: Token, rank: i64);
    fn pop(&mut self) -> Option<Token>;

    /// The task, if there is one, has rank zero.
    fn push_then_pop(&mut self, task: Option<Token>) -> Option<Token> {
        if let Some(task) = task {
            self.push(task, 0);
        }
        self.pop()
    }

    /// Drops stale tokens, if it can. A user's policy keeps them until it gives them back.
    fn purge(&mut self, _is_live: &dyn Fn(&Token) -> bool) {}

    /// Allocates room for this many tokens.
    fn reserve(&mut self, _tokens: usize) {}

    /// Gives back memory, but keeps room for this many tasks.
    fn trim(&mut self, _keep: usize) {}
}

impl<P: Policy> DynPolicy for P {
    #[inline]
    fn push(&mut self, token: Token, rank: i64) {
        Policy::push(self, Ready { token, rank });
    }

    #[inline]
    fn pop(&mut self) -> Option<Token> {
        Policy::pop(self).map(|ready| ready.token)
    }
}

/// Tasks run in the order in which they became ready. Nobody starves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fifo;

/// The task most recently spawned, or woken by another task, runs next.
///
/// A tree of tasks that wait only for each other keeps O(depth × fan-out) of them alive. A task
/// deep in the stack waits for as long as newer work keeps coming.
///
/// Yields, self-wakes and wake-ups from outside (timers, I/O, other threads) join a queue behind
/// the stack. That queue is served when the stack is empty, and once every 61 polls. A task in it
/// that another task wakes moves to the top, and a task in the stack that is woken from outside moves to
/// that queue.
///
/// A task that a [`checkpoint`](crate::checkpoint) or its [budget](crate::task::coop) makes yield keeps its
/// place: under what it spawned or woke in that poll, and over everything older. The queue behind the
/// stack is served after each such yield. After 61 of them in a row, each sends the task to that queue,
/// until it waits or yields by choice. So it cannot spin for ever on an older task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lifo;

/// As [`Lifo`], but the children spawned in one poll run in spawn order, as recursion would.
///
/// A search that joins its children in order, and aborts the rest at the first answer, does no
/// extra work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DepthFirst;

/// [`Fifo`] until tasks pile up, and then depth first: for work that is mixed, or that you do not know.
///
/// It is exactly `Fifo` while at most 256 tasks are ready. Past that, tasks that have not started are
/// held back, and start in the order of [`DepthFirst`] until none is left. So a tree keeps thousands
/// of tasks alive, and not millions.
///
/// Nobody starves. Tasks that have started still run first in, first out, and alternate with the new
/// ones. Every 65,536 polls or so, the tasks that have been held back longest go on top, and so do
/// those of any kind (the same `spawn` call and type of future) that has made no headway.
///
/// A tree whose tasks wait on timers or I/O still needs [`max_in_flight`](crate::Lane::max_in_flight).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Adaptive;

/// The lowest [rank](crate::task::Builder::rank) runs first, and equals run in the order in which they
/// became ready. It is strict: high ranks wait while any lower one is ready.
///
/// With a cost or a bound as the rank, it gives best-first search; with a deadline, earliest deadline first.
///
/// The main task has rank 0, so it cannot act on its own timeout while a negative rank is ready. Lower
/// it with [`Task::set_rank`](crate::Task::set_rank), or put the ranked work in a [`Lane`](crate::Lane).
///
/// ```
/// use fred_executor::{Executor, policy, task};
///
/// let order = std::cell::RefCell::new(Vec::new());
/// Executor::builder().policy(policy::Ranked).build().scope(async |scope| {
///     let order = &order;
///     for cost in [30, -5, 12] {
///         let visit = async move { order.borrow_mut().push(cost) };
///         task::Builder::new().rank(cost).spawn_scoped(scope, visit);
///     }
/// });
/// assert_eq!(order.take(), [-5, 12, 30]);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ranked;

/// The highest [priority](crate::task::Builder::priority) runs first, and equals run in the order
/// in which they became ready. It is strict: low priorities wait while any higher one is ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Priority;

/// Any ready task runs next. The same seed gives the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Random {
    seed: u64,
}

impl Random {
    /// The order that `seed` gives.
    pub fn new(seed: u64) -> Self {
        Self { seed }
    }
}

/// How tasks come out of a lane's ready queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Discipline {
    Fifo,
    Lifo,
    DepthFirst,
    Adaptive,
    /// Through a [`Policy`].
    Custom,
}

impl Discipline {
    #[inline]
    pub fn is_stack(self) -> bool {
        matches!(self, Self::Lifo | Self::DepthFirst)
    }
}

/// All that the scheduler needs of a policy, apart from a [`DynPolicy`].
#[derive(Clone, Copy)]
pub(crate) struct Rules {
    pub discipline: Discipline,
    pub skips_first_yield: bool,
    /// Whether it promises the same order on every run.
    pub is_repeatable: bool,
}

/// Any policy, built in or your own. Whatever takes a policy converts it to this.
///
/// Name it only to choose among policies at run time:
///
/// ```
/// use fred_executor::{Executor, policy};
///
/// let deep = true;
/// let chosen: policy::AnyPolicy = if deep { policy::Lifo.into() } else { policy::Fifo.into() };
/// assert_eq!(Executor::builder().policy(chosen).build().block_on(async { 1 }), 1);
/// ```
pub struct AnyPolicy {
    pub(crate) rules: Rules,
    pub(crate) custom: Option<Box<dyn DynPolicy>>,
    name: &'static str,
}

impl AnyPolicy {
    fn new(name: &'static str, discipline: Discipline, custom: Option<Box<dyn DynPolicy>>) -> Self {
        let rules = Rules {
            discipline,
            skips_first_yield: false,
            is_repeatable: false,
        };
        Self {
            rules,
            custom,
            name,
        }
    }

    /// Makes each task's first [`yield_now`](crate::yield_now) return at once. Under [`Lifo`], a
    /// tree whose tasks each yield before they spawn then still runs depth first.
    pub fn skip_first_yield(mut self) -> Self {
        self.rules.skips_first_yield = true;
        self
    }
}

impl<P: Policy> From<P> for AnyPolicy {
    fn from(policy: P) -> Self {
        Self::new(
            std::any::type_name::<P>(),
            Discipline::Custom,
            Some(Box::new(policy)),
        )
    }
}

macro_rules! built_in {
    ($($policy:ident: $convert:expr;)*) => {$(
        impl $policy {
            /// See [`AnyPolicy::skip_first_yield`].
            pub fn skip_first_yield(self) -> AnyPolicy {
                AnyPolicy::from(self).skip_first_yield()
            }
        }

        impl From<$policy> for AnyPolicy {
            fn from(policy: $policy) -> Self {
                ($convert)(policy)
            }
        }
    )*};
}

built_in! {
    Fifo: |_| Self::new("Fifo", Discipline::Fifo, None);
    Lifo: |_| Self::new("Lifo", Discipline::Lifo, None);
    DepthFirst: |_| Self::new("DepthFirst", Discipline::DepthFirst, None);
    Adaptive: |_| Self::new("Adaptive", Discipline::Adaptive, None);
    Ranked: |_| Self::new("Ranked", Discipline::Custom, Some(Box::<ranked::RankHeap>::default()));
    Priority: |_| Self::new("Priority", Discipline::Custom, Some(Box::<priority::Levels>::default()));
    Random: |Random { seed }| {
        let mut policy = Self::new("Random", Discipline::Custom, Some(Box::new(random::RandomQueue::new(seed))));
        policy.rules.is_repeatable = true;
        policy
    };
}

impl fmt::Debug for AnyPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let skips = if self.rules.skips_first_yield {
            ".skip_first_yield()"
        } else {
            ""
        };
        write!(f, "{}{skips}", self.name)
    }
}
