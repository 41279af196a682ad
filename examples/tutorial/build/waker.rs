// ANCHOR: all
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

// ANCHOR: timer
/// What a timer's future and its thread share.
#[derive(Default)]
struct Shared {
    rung: bool,
    waker: Option<Waker>,
}

struct Timer(Arc<Mutex<Shared>>);

fn timer(duration: Duration) -> Timer {
    let shared = Arc::new(Mutex::new(Shared::default()));
    let for_thread = Arc::clone(&shared);
    thread::spawn(move || {
        thread::sleep(duration);
        let waker = {
            let mut shared = for_thread.lock().unwrap();
            shared.rung = true;
            shared.waker.take()
        };
        if let Some(waker) = waker {
            waker.wake();
        }
    });
    Timer(shared)
}

impl Future for Timer {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let mut shared = self.0.lock().unwrap();
        if shared.rung {
            return Poll::Ready(());
        }
        shared.waker = Some(context.waker().clone());
        Poll::Pending
    }
}
// ANCHOR_END: timer

// ANCHOR: block_on
/// A waker that sends a message when it is woken.
struct Doorbell(mpsc::Sender<()>);

impl Wake for Doorbell {
    fn wake(self: Arc<Self>) {
        // An error means that `block_on` has returned, which does no harm.
        let _ = self.0.send(());
    }
}

/// Runs one future to its end, and sleeps whenever the future waits.
fn block_on<F: Future>(future: F) -> F::Output {
    let (bell, rings) = mpsc::channel();
    let waker = Waker::from(Arc::new(Doorbell(bell)));
    let mut context = Context::from_waker(&waker);
    let mut future = pin!(future);
    loop {
        println!("poll");
        match future.as_mut().poll(&mut context) {
            Poll::Ready(value) => return value,
            Poll::Pending => rings.recv().unwrap(),
        }
    }
}
// ANCHOR_END: block_on

// ANCHOR: main
fn main() {
    block_on(async {
        println!("  the kettle is on");
        timer(Duration::from_secs(1)).await;
        println!("  the tea is brewing");
        timer(Duration::from_secs(1)).await;
        println!("  the tea is ready");
    });
}
// ANCHOR_END: main
// ANCHOR_END: all
