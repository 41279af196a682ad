//! Trees of pool tasks that do random operations at random priorities.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use fred_executor::pool::Spawner;
use fred_executor::time::timeout;
use fred_executor::{checkpoint, current, yield_now};
use futures::future::{BoxFuture, Either, select};
use futures::stream::{FuturesUnordered, StreamExt};

use super::Child;
use crate::ledger::{self, Serial};
use crate::subject;
use crate::world::{any_of, one_in};

/// What the tasks of some trees share.
struct Forest {
    operations_left: AtomicU32,
    /// Under `OnPanic::Stop`, a failure that goes unread shuts the pool down.
    may_fail: bool,
}

pub fn random_priority() -> u8 {
    any_of([0, 127, 128, 128, 129, 255])
}

pub(super) fn plant(pool: &Spawner, may_fail: bool) -> Vec<Child> {
    let forest = Arc::new(Forest {
        operations_left: AtomicU32::new(fastrand::u32(..any_of([100, 3000]))),
        may_fail,
    });
    Vec::from_iter((0..fastrand::u8(1..5)).map(|_| forest.start(pool)))
}

impl Forest {
    fn start(self: &Arc<Self>, pool: &Spawner) -> Child {
        Child::start(pool, random_priority(), |serial| {
            Arc::clone(self).act(serial)
        })
    }

    fn spend(&self) -> bool {
        let take_one = |left: u32| left.checked_sub(1);
        let has_one = self
            .operations_left
            .fetch_update(Relaxed, Relaxed, take_one)
            .is_ok();
        ledger::count(|tally| tally.operations += u64::from(has_one));
        has_one
    }

    fn act(self: Arc<Self>, serial: Serial) -> BoxFuture<'static, ()> {
        Box::pin(async move {
            for _ in 0..fastrand::u8(..10) {
                if self.spend() {
                    self.any(serial).await;
                }
            }
        })
    }

    async fn any(self: &Arc<Self>, serial: Serial) {
        let start = || self.start(&Spawner::current());
        match fastrand::u8(..16) {
            0 => drop(start()),
            1 | 2 => join(start()).await,
            3 => {
                let joins = FuturesUnordered::from_iter([(); 3].map(|()| join(start())));
                joins.take(fastrand::usize(1..5)).collect::<()>().await;
            }
            4 => {
                let (one, other) = (Box::pin(join(start())), Box::pin(join(start())));
                let (Either::Left(((), lost)) | Either::Right(((), lost))) =
                    select(one, other).await;
                yield_now().await;
                if one_in(2) {
                    lost.await;
                }
            }
            5 => _ = timeout(Duration::from_micros(fastrand::u64(..50)), join(start())).await,
            6 | 7 => {
                let child = start();
                child.serial.note(|task| task.may_be_cancelled = true);
                if one_in(2) {
                    yield_now().await;
                }
                match one_in(2) {
                    true => child.handle.abort(),
                    false => child.handle.abort_handle().abort(),
                }
                join(child).await;
            }
            8 => current().set_priority(random_priority()),
            9 if self.may_fail && one_in(8) => subject::throw(serial),
            10 | 11 => checkpoint().await,
            _ => yield_now().await,
        }
    }
}

async fn join(child: Child) {
    subject::check(child.serial, child.handle.await);
}
