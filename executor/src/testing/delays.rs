//! Holding ready tasks back for a seeded stretch of virtual time.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};
use std::time::Duration;

use crate::base::{Id, TaskAddress};
use crate::scheduler::hooks::{self, Hooks, PollObserver};
use crate::time::{Sleep, sleep};

pub(super) struct Delays {
    max: Duration,
    /// One poll in this many is delayed. Some bugs need one delay and no other, and some need many, so
    /// each seed has its own rate.
    one_in: u32,
    rng: RefCell<fastrand::Rng>,
    /// The timer of each task that is held back, or has been released and not yet polled.
    timers: RefCell<BTreeMap<Id, Sleep>>,
}

impl Delays {
    pub fn new(max: Duration, mut rng: fastrand::Rng) -> Self {
        Self {
            max,
            one_in: 2 << rng.u32(..6),
            rng: RefCell::new(rng),
            timers: RefCell::default(),
        }
    }
}

impl PollObserver for Delays {
    fn holds_back(&self, _: Hooks<'_>, task: TaskAddress) -> bool {
        let (mut timers, mut rng) = (self.timers.borrow_mut(), self.rng.borrow_mut());
        if timers.remove(&task.id).is_some() || rng.u32(..self.one_in) != 0 {
            return false;
        }
        let most = u64::try_from(self.max.as_nanos()).unwrap_or(u64::MAX);
        let mut timer = sleep(Duration::from_nanos(rng.u64(..=most)));
        let release = Waker::from(Arc::new(Release(task)));
        let is_held = timer
            .poll_deadline(&mut Context::from_waker(&release))
            .is_pending();
        timers.extend(is_held.then_some((task.id, timer)));
        is_held
    }
}

struct Release(TaskAddress);

impl Wake for Release {
    fn wake(self: Arc<Self>) {
        let task = self.0;
        hooks::with_executor(task.key.executor(), move |hooks| hooks.release_task(task));
    }
}
