//! Waking from another thread. An operation is one round trip: a task sends its waker to a plain
//! thread, which answers and wakes it.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Sender};
use std::task::{Poll, Waker};
use std::thread;

use crate::row::{Entry, Row, Target};
use crate::runtimes::{Fred, Runtime, sleeping_peers};
use crate::workload::{Outcome, Scale, Work, Workload, sum_below};

pub fn rows() -> Vec<Row> {
    let row = |name, scale| {
        Row::new(
            name,
            "another thread wakes each of `size` tasks `repeats` times",
            scale,
        )
        .ours(Entry::forms::<Fred, RoundTrips>(), Target::Ratio(1.0))
        .peers(sleeping_peers::<RoundTrips>())
    };
    vec![
        // Alone, a task waits on the system's sleep and wake; in a crowd, on the executor's queue.
        row("remote-wake", Scale::new(1, 3_000)),
        row("remote-wake-1k", Scale::new(1_000, 100)),
    ]
}

struct RoundTrips;

struct Question {
    asker: usize,
    waker: Waker,
}

impl<R: Runtime> Workload<R> for RoundTrips {
    async fn main(scale: Scale) -> Outcome {
        let answers: Arc<[AtomicU64]> = (0..scale.size).map(|_| AtomicU64::new(0)).collect();
        let (questions, inbox) = mpsc::channel();
        let answerer = thread::spawn({
            let answers = answers.clone();
            move || {
                for Question { asker, waker } in inbox {
                    answers[asker].fetch_add(1, Ordering::Release);
                    waker.wake();
                }
            }
        });

        let asker = |id| ask(id, scale.repeats, questions.clone(), answers.clone());
        let others: Vec<_> = (1..answers.len()).map(|id| R::spawn(asker(id))).collect();
        let mut sum = asker(0).await;
        for other in others {
            sum += other.await;
        }
        drop(questions);
        answerer.join().expect("the answering thread failed");
        Work::checked(
            scale.total(),
            sum,
            scale.size * sum_below(scale.repeats + 1),
        )
    }
}

/// Returns the sum of the answers, which count up from one.
async fn ask(
    asker: usize,
    times: u64,
    questions: Sender<Question>,
    answers: Arc<[AtomicU64]>,
) -> u64 {
    let mut sum = 0;
    for previous in 0..times {
        let mut asked = false;
        sum += poll_fn(|cx| {
            if !asked {
                asked = true;
                let waker = cx.waker().clone();
                let sent = questions.send(Question { asker, waker });
                sent.expect("the answering thread failed");
                // Even a prompt answer must arrive through the executor.
                return Poll::Pending;
            }
            match answers[asker].load(Ordering::Acquire) {
                answer if answer == previous => Poll::Pending,
                answer => Poll::Ready(answer),
            }
        })
        .await;
    }
    sum
}
