//! Random arming, resetting and cancelling, against a plain list.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::task::{Context, Wake, Waker};

use fred_executor::time::{Clock, Duration, Sleep, sleep};

use crate::support::on;

struct Reports(usize, Sender<usize>);

impl Wake for Reports {
    fn wake(self: Arc<Self>) {
        self.1.send(self.0).unwrap();
    }
}

#[test]
fn timers_fire_as_a_sorted_list_says() {
    for seed in 0..24 {
        let mut rng = fastrand::Rng::with_seed(seed);
        // From many ties to none.
        let horizon = [20, 100_000, 1 << 50][seed as usize % 3];
        let delay = |rng: &mut fastrand::Rng| Duration::from_nanos(rng.u64(1..horizon));
        let (executor, (reports, fired)) = (on(Clock::Manual), channel());
        let _entered = executor.enter();
        let (mut armed, mut made) = (Vec::<(usize, Sleep)>::new(), 0);
        for _ in 0..100 {
            let count = [1, 2, 40, 700][rng.usize(..4)];
            match rng.u8(..6) {
                0 | 1 => armed.extend((0..count).map(|_| {
                    made += 1;
                    let waker = Waker::from(Arc::new(Reports(made, reports.clone())));
                    let mut sleep = sleep(delay(&mut rng));
                    let poll = Pin::new(&mut sleep).poll(&mut Context::from_waker(&waker));
                    assert!(poll.is_pending());
                    (made, sleep)
                })),
                2 => (0..count.min(armed.len()))
                    .for_each(|_| drop(armed.swap_remove(rng.usize(..armed.len())))),
                3 => (0..count.min(armed.len())).for_each(|_| {
                    let index = rng.usize(..armed.len());
                    Pin::new(&mut armed[index].1).reset(executor.now() + delay(&mut rng));
                }),
                4 => {
                    let earliest = armed.iter().map(|(_, sleep)| sleep.deadline()).min();
                    assert_eq!(executor.next_deadline(), earliest, "seed {seed}");
                }
                _ => {
                    executor.advance(delay(&mut rng) / 4);
                    armed.sort_by_key(|(id, sleep)| (sleep.deadline(), *id));
                    let due = armed.partition_point(|(_, sleep)| sleep.is_elapsed());
                    let due: Vec<_> = armed.drain(..due).map(|(id, _)| id).collect();
                    assert_eq!(Vec::from_iter(fired.try_iter()), due, "seed {seed}");
                }
            }
        }
    }
}
