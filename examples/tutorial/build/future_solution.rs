// ANCHOR: all
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

/// A future that is ready only when it has been polled often enough.
struct Countdown(u32);

impl Future for Countdown {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if self.0 == 0 {
            return Poll::Ready(());
        }
        self.0 -= 1;
        context.waker().wake_by_ref(); // "Please poll me again."
        Poll::Pending
    }
}

// ANCHOR: change
/// `launch`, as the compiler might write it: a variant for each place to stop.
enum Launch {
    NotStarted,
    Fuelling(Countdown),
    Igniting(Countdown),
}

impl Future for Launch {
    type Output = &'static str;

    fn poll(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<&'static str> {
        loop {
            match &mut *self {
                Launch::NotStarted => {
                    println!("  fuelling");
                    *self = Launch::Fuelling(Countdown(2));
                }
                Launch::Fuelling(countdown) => {
                    if Pin::new(countdown).poll(context).is_pending() {
                        return Poll::Pending;
                    }
                    println!("  ignition");
                    *self = Launch::Igniting(Countdown(1));
                }
                Launch::Igniting(countdown) => {
                    return Pin::new(countdown).poll(context).map(|()| "lift-off");
                }
            }
        }
    }
}
// ANCHOR_END: change

fn main() {
    let mut future = pin!(Launch::NotStarted);
    println!("the future exists");

    let mut context = Context::from_waker(Waker::noop());
    for number in 1.. {
        let answer = future.as_mut().poll(&mut context);
        println!("poll {number}: {answer:?}");
        if answer.is_ready() {
            break;
        }
    }
}
// ANCHOR_END: all
