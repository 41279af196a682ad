//! Timers for hyper.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use fred_executor::time;
use hyper::rt;

/// Runs hyper's timeouts on the current executor's clock, be it real, virtual or manual.
///
/// ```
/// let mut builder = hyper::server::conn::http1::Builder::new();
/// builder.timer(fred_hyper::Timer);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Timer;

impl rt::Timer for Timer {
    fn now(&self) -> Instant {
        time::Instant::now().into()
    }

    fn sleep(&self, duration: Duration) -> Pin<Box<dyn rt::Sleep>> {
        Sleep::boxed(time::sleep(duration))
    }

    fn sleep_until(&self, deadline: Instant) -> Pin<Box<dyn rt::Sleep>> {
        Sleep::boxed(time::sleep_until(deadline.into()))
    }

    fn reset(&self, sleep: &mut Pin<Box<dyn rt::Sleep>>, deadline: Instant) {
        match sleep.as_mut().downcast_mut_pin::<Sleep>() {
            Some(mut ours) => ours.reset(deadline.into()),
            None => *sleep = self.sleep_until(deadline),
        }
    }
}

/// hyper postpones a connection's deadline at every request. That is only noted here, and the timer
/// is moved if it ever fires, so a request costs no work in the timer queue.
struct Sleep {
    timer: time::Sleep,
    postponed_to: Option<time::Instant>,
}

impl Sleep {
    fn boxed(timer: time::Sleep) -> Pin<Box<dyn rt::Sleep>> {
        Box::pin(Self {
            timer,
            postponed_to: None,
        })
    }

    fn reset(&mut self, deadline: time::Instant) {
        self.postponed_to = Some(deadline).filter(|&later| later > self.timer.deadline());
        if self.postponed_to.is_none() {
            Pin::new(&mut self.timer).reset(deadline);
        }
    }
}

impl rt::Sleep for Sleep {}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            ready!(Pin::new(&mut self.timer).poll(cx));
            match self.postponed_to.take() {
                Some(deadline) => Pin::new(&mut self.timer).reset(deadline),
                None => return Poll::Ready(()),
            }
        }
    }
}
