// ANCHOR: all
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::{pending, poll_fn};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

// ANCHOR: state
struct Task {
    future: Pin<Box<dyn Future<Output = u64>>>,
    outcome: Rc<Outcome>,
}

/// What a task and its handle share.
#[derive(Default)]
struct Outcome {
    result: Cell<Option<u64>>,
    joiner: Cell<Option<Waker>>,
}

thread_local! {
    /// The tasks. A task's place in this list is its slot.
    static SLAB: RefCell<Vec<Option<Task>>> = RefCell::default();
    /// The slots that can be used again.
    static FREE: RefCell<Vec<usize>> = RefCell::default();
    /// The slot of the task that is being polled.
    static CURRENT: Cell<usize> = Cell::default();
    /// The value that this task has given to `exit`.
    static EXIT: Cell<Option<u64>> = Cell::default();
}

/// The ready queue: the slots of the tasks that should be polled.
static READY: Mutex<VecDeque<usize>> = Mutex::new(VecDeque::new());
// ANCHOR_END: state

// ANCHOR: waker
struct SlotWaker(usize);

impl Wake for SlotWaker {
    fn wake(self: Arc<Self>) {
        READY.lock().unwrap().push_back(self.0);
    }
}
// ANCHOR_END: waker

// ANCHOR: spawn
fn spawn(future: impl Future<Output = u64> + 'static) -> JoinHandle {
    let outcome = Rc::new(Outcome::default());
    let task = Task {
        future: Box::pin(future),
        outcome: Rc::clone(&outcome),
    };
    SLAB.with_borrow_mut(|slab| {
        let slot = FREE.with_borrow_mut(Vec::pop).unwrap_or_else(|| {
            slab.push(None);
            slab.len() - 1
        });
        slab[slot] = Some(task);
        READY.lock().unwrap().push_back(slot);
    });
    JoinHandle(outcome)
}

struct JoinHandle(Rc<Outcome>);

impl Future for JoinHandle {
    type Output = u64;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<u64> {
        if let Some(result) = self.0.result.get() {
            return Poll::Ready(result);
        }
        self.0.joiner.set(Some(context.waker().clone()));
        Poll::Pending
    }
}
// ANCHOR_END: spawn

// ANCHOR: calls
async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|_context| {
        if has_yielded {
            return Poll::Ready(());
        }
        has_yielded = true;
        READY.lock().unwrap().push_front(current());
        Poll::Pending
    })
    .await
}

fn current() -> usize {
    CURRENT.get()
}

async fn exit(result: u64) {
    EXIT.set(Some(result));
    pending().await
}
// ANCHOR_END: calls

// ANCHOR: run
fn next_ready() -> Option<usize> {
    READY.lock().unwrap().pop_back()
}

/// Polls tasks until none is ready.
fn run_all() {
    while let Some(slot) = next_ready() {
        // A waker can outlive its task, so the slot may be empty.
        let Some(mut task) = SLAB.with_borrow_mut(|slab| slab[slot].take()) else {
            continue;
        };
        CURRENT.set(slot);
        let waker = Waker::from(Arc::new(SlotWaker(slot)));
        let result =
            match task.future.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(result) => Some(result),
                Poll::Pending => EXIT.take(),
            };

        if result.is_none() {
            SLAB.with_borrow_mut(|slab| slab[slot] = Some(task));
            continue;
        }
        FREE.with_borrow_mut(|free| free.push(slot));
        task.outcome.result.set(result);
        if let Some(joiner) = task.outcome.joiner.take() {
            joiner.wake();
        }
    }
}
// ANCHOR_END: run

// ANCHOR: main
async fn chatter(word: &str) -> u64 {
    for _ in 0..2 {
        println!("{word} from slot {}", current());
        yield_now().await;
    }
    0
}

async fn fib(n: u64) -> u64 {
    if n < 2 {
        exit(n).await;
    }
    let (a, b) = (spawn(fib(n - 1)), spawn(fib(n - 2)));
    a.await + b.await
}

fn main() {
    spawn(chatter("ping"));
    spawn(chatter("pong"));
    run_all();

    spawn(async {
        println!("fib(20) = {}", spawn(fib(20)).await);
        0
    });
    run_all();
    println!("the slab grew to {} slots", SLAB.with_borrow(Vec::len));
}
// ANCHOR_END: main
// ANCHOR_END: all
