//! Spans and events for the `tracing` feature. Without it, all of this compiles to nothing.
//!
//! Everything is at the `TRACE` level, and costs one load a poll until a subscriber wants that.

#[cfg(not(feature = "tracing"))]
pub(crate) use off::*;
#[cfg(feature = "tracing")]
pub(crate) use on::*;

#[cfg(feature = "tracing")]
mod on {
    use std::cell::RefCell;
    use std::collections::HashMap;

    use tracing::level_filters::LevelFilter;
    use tracing::span::EnteredSpan;
    use tracing::{Span, trace, trace_span};

    use crate::base::Flags;
    use crate::base::Id;
    use crate::raw::TaskRef;
    use crate::scheduler::Core;

    const TARGET: &str = "fred_executor";

    #[inline]
    pub fn is_on() -> bool {
        LevelFilter::current() == LevelFilter::TRACE
    }

    /// The spans of the tasks that have started.
    #[derive(Default)]
    pub struct Spans(RefCell<HashMap<Id, Span>>);

    impl Spans {
        /// Enters the task's span, which is made at its first poll, when its name is known.
        pub fn enter(&self, core: &Core, task: &TaskRef) -> Option<EnteredSpan> {
            if !is_on() || task.flags.any(Flags::DONE) {
                return None;
            }
            let known = self.0.borrow().get(&task.id).cloned();
            let span = known.unwrap_or_else(|| {
                let name = core.extras.identity(task).name;
                let span = trace_span!(
                    target: TARGET,
                    parent: None,
                    "task",
                    task.id = task.id.as_u64(),
                    task.name = name.as_deref(),
                    task.lane = task.lane().0,
                    task.location = %task.location,
                );
                self.0.borrow_mut().insert(task.id, span.clone());
                span
            });
            Some(span.entered())
        }

        #[inline]
        pub fn end(&self, task: &TaskRef) {
            if is_on() {
                event("exit", task);
            }
            if !self.0.borrow().is_empty() {
                let span = self.0.borrow_mut().remove(&task.id);
                drop(span);
            }
        }
    }

    /// Records that `task` was spawned or woken, or has yielded or ended.
    #[inline]
    pub fn event(what: &'static str, task: &TaskRef) {
        trace!(target: TARGET, { task.id = task.id.as_u64() }, "{what}");
    }

    pub fn interrupt(signal: &dyn std::fmt::Debug, task: Option<Id>) {
        trace!(target: TARGET, { ?signal, task.id = task.map(Id::as_u64) }, "interrupt");
    }
}

#[cfg(not(feature = "tracing"))]
mod off {
    use crate::base::Id;
    use crate::raw::TaskRef;
    use crate::scheduler::Core;

    #[inline(always)]
    pub fn is_on() -> bool {
        false
    }

    #[derive(Default)]
    pub struct Spans {}

    impl Spans {
        #[inline(always)]
        pub fn enter(&self, _: &Core, _: &TaskRef) -> Option<()> {
            None
        }

        #[inline(always)]
        pub fn end(&self, _: &TaskRef) {}
    }

    #[inline(always)]
    pub fn event(_: &'static str, _: &TaskRef) {}

    #[inline(always)]
    pub fn interrupt(_: &dyn std::fmt::Debug, _: Option<Id>) {}
}
