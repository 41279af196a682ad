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

async fn launch() -> &'static str {
    println!("  fuelling");
    Countdown(2).await;
    println!("  ignition");
    Countdown(1).await;
    "lift-off"
}

fn main() {
    let mut future = pin!(launch());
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
