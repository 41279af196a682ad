//! Scheduling policies: the rules that pick which ready task runs next.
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
//!
//! ```
//! use std::cell::RefCell;
//! use fred_executor::{Executor, policy};
//!
//! fn order_under(policy: impl Into<policy::AnyPolicy>) -> Vec<u32> {
//!     let order = RefCell::new(Vec::new());
//!     Executor::builder().policy(policy).build().scope(async |scope| {
//!         let order = &order;
//!         for number in 1..=3 {
//!             scope.spawn(async move { order.borrow_mut().push(number) });
//!         }
//!     });
//!     order.take()
//! }
//!
//! assert_eq!(order_under(policy::Fifo), [1, 2, 3]);
//! assert_eq!(order_under(policy::Lifo), [3, 2, 1]);
//! ```

mod priority;
mod random;
mod ranked;
mod ready;

use std::fmt;

pub(crate) use ready::Token;
pub use ready::{Ready, Reason};

/// A scheduling policy of your own.
///
/// The executor gives the policy a *token*, a [`Ready`], for each task that becomes ready, and asks
/// for one back when it needs a task to poll.
///
/// It calls the policy only between polls, and never from inside a waker, so the policy may share
/// state with tasks through `Rc<RefCell<_>>`. If the policy aborts a task, that takes effect after
/// the poll that it is choosing.
///
/// A policy must give every token back. If it panics, or returns `None` while it holds a ready
/// task, the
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
    /// Stores the token of a task that has become ready.
    fn push(&mut self, task: Ready);

    /// Removes and returns the token of the task to run next, or `None` if the policy holds none.
    fn pop(&mut self) -> Option<Ready>;

    /// Makes each task's first `yield_now` return at once. See [`AnyPolicy::skip_first_yield`].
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

/// Runs tasks in the order in which they became ready: first in, first out.
///
/// This is the default. Every ready task is polled in the end, so none starves.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fifo;

/// Runs next the task that was most recently spawned, or woken by another task: last in, first out.
///
/// The ready tasks form a stack. So a tree of tasks that wait only for each other keeps just
/// O(depth × fan-out) of them alive. The price is that a task deep in the stack waits for as long
/// as newer work keeps coming.
///
/// # The queue behind the stack
///
/// A task that yields, wakes itself, or is woken from outside (by a timer, I/O or another thread)
/// joins a queue instead. That queue is served when the stack is empty, and once every 61 polls. A
/// task in the queue moves to the top of the stack if another task wakes it. A task in the stack
/// moves to the queue if it is woken from outside.
///
/// # Tasks that are made to yield
///
/// A task that is made to yield, by a [`checkpoint`](crate::checkpoint) or by its
/// [budget](crate::task::coop), keeps its place in the stack: under the tasks that it spawned or
/// woke in that poll, and over all older ones. The queue is served after each such yield.
///
/// After 61 such yields in a row, each further one sends the task to the queue, until it waits or
/// yields by choice. So a task that loops until an older one has run cannot keep that one out for
/// ever.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lifo;

/// Runs a tree of tasks in the order of a recursive function: one whole branch, and then the next.
///
/// It differs from [`Lifo`] in one way: the children spawned in one poll run in the order of their
/// spawns.
///
/// A search that joins its children in order, and aborts the rest at the first answer, does no
/// extra work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DepthFirst;

/// Runs tasks first in, first out until they pile up, and then starts new ones depth first.
///
/// Choose it for work that is mixed, or whose shape you do not know.
///
/// It is exactly [`Fifo`] while at most 256 tasks are ready. Past that, tasks that have not started
/// are
/// held back, and start in the order of [`DepthFirst`] until none is left. So a tree keeps thousands
/// of tasks alive, and not millions.
///
/// No task starves. Tasks that have started still run first in, first out, and alternate with the
/// new ones. Every 65,536 polls or so, the tasks that have been held back longest move to the
/// front. So do the tasks of any kind that has made no headway, where a *kind* is one `spawn` call
/// and type of future.
///
/// A tree whose tasks wait on timers or I/O still needs [`max_in_flight`](crate::Lane::max_in_flight).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Adaptive;

/// Runs the ready task with the lowest [rank](crate::task::Builder::rank) first.
///
/// Equals run in the order in which they became ready. It is strict: high ranks wait while any
/// lower one is ready.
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

/// Runs the ready task with the highest [priority](crate::task::Builder::priority) first.
///
/// Equals run in the order in which they became ready. It is strict: low priorities wait while any
/// higher one is ready.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Priority;

/// Picks the next task at random, to find bugs that depend on the order.
///
/// The same seed gives the same order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Random {
    seed: u64,
}

impl Random {
    /// Makes the policy whose choices follow from `seed`.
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
            /// Makes each task's first `yield_now` return at once. See
            /// [`AnyPolicy::skip_first_yield`].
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
