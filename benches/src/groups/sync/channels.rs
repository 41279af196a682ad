//! Workloads on channels. An operation is one message, or one round trip where it says so.

use std::hint::black_box;
use std::marker::PhantomData;

use super::libraries::{Answer, Bounded, Oneshot, Receive, Unbounded};
use crate::runtimes::Runtime;
use crate::workload::{Outcome, Scale, Work, Workload, sum_below};

pub struct PingPong<L>(PhantomData<L>);

impl<R: Runtime, L: Bounded> Workload<R> for PingPong<L> {
    async fn main(scale: Scale) -> Outcome {
        let ((mut ping, mut pings), (mut pong, mut pongs)) = (L::channel(1), L::channel(1));
        let echo = R::spawn(async move {
            while let Some(number) = L::recv::<u64>(&mut pings).await {
                _ = L::send(&mut pong, number).await;
            }
        });
        let mut sum = 0;
        for number in 0..scale.total() {
            _ = L::send(&mut ping, number).await;
            sum += L::recv(&mut pongs).await.unwrap_or(0);
        }
        drop(ping);
        echo.await;
        Work::checked(2 * scale.total(), sum, sum_below(scale.total()))
    }
}

async fn produce<L: Bounded>(mut tx: L::Tx<u64>, messages: u64) {
    for number in 0..messages {
        _ = L::send(&mut tx, number).await;
    }
}

async fn consume<L: Bounded>(mut rx: L::Rx<u64>) -> u64 {
    let mut sum = 0;
    while let Some(number) = L::recv(&mut rx).await {
        sum += number;
    }
    sum
}

pub struct FanIn<L>(PhantomData<L>);

impl<R: Runtime, L: Bounded<Tx<u64>: Clone>> Workload<R> for FanIn<L> {
    async fn main(scale: Scale) -> Outcome {
        let (tx, rx) = L::channel(16);
        for _ in 0..scale.size {
            R::spawn_detached(produce::<L>(tx.clone(), scale.repeats));
        }
        drop(tx);
        let expected = scale.size * sum_below(scale.repeats);
        Work::checked(scale.total(), consume::<L>(rx).await, expected)
    }
}

pub struct Stream<L>(PhantomData<L>);

impl<R: Runtime, L: Bounded> Workload<R> for Stream<L> {
    async fn main(scale: Scale) -> Outcome {
        let (tx, rx) = L::channel(scale.size as usize);
        R::spawn_detached(produce::<L>(tx, scale.total()));
        let expected = sum_below(scale.total());
        Work::checked(scale.total(), consume::<L>(rx).await, expected)
    }
}

pub struct Bursts<L>(PhantomData<L>);

impl<R: Runtime, L: Unbounded> Workload<R> for Bursts<L> {
    async fn main(scale: Scale) -> Outcome {
        let (mut send, mut rx) = L::unbounded();
        let mut sum = 0;
        for _ in 0..scale.repeats {
            for number in 0..scale.size {
                black_box(send(number));
            }
            for _ in 0..scale.size {
                sum += rx.next().await.unwrap_or(0);
            }
        }
        Work::checked(scale.total(), sum, scale.repeats * sum_below(scale.size))
    }
}

pub struct RoundTrips<L>(PhantomData<L>);

impl<R: Runtime, L: Bounded + Oneshot> Workload<R> for RoundTrips<L> {
    async fn main(scale: Scale) -> Outcome {
        let (mut tx, mut requests) = L::channel(1);
        let server = R::spawn(async move {
            while let Some((number, reply)) = L::recv(&mut requests).await {
                L::reply(reply, number);
            }
        });
        let mut sum = 0;
        for number in 0..scale.total() {
            let (reply, answer) = L::oneshot();
            _ = L::send(&mut tx, (number, reply)).await;
            sum += answer.await.or_zero();
        }
        drop(tx);
        server.await;
        Work::checked(scale.total(), sum, sum_below(scale.total()))
    }
}

pub struct ReadyOneshots<L>(PhantomData<L>);

impl<R: Runtime, L: Oneshot> Workload<R> for ReadyOneshots<L> {
    async fn main(scale: Scale) -> Outcome {
        let mut sum = 0;
        for number in 0..scale.total() {
            let (reply, answer) = L::oneshot();
            L::reply(black_box(reply), number);
            sum += answer.await.or_zero();
        }
        Work::checked(scale.total(), sum, sum_below(scale.total()))
    }
}
