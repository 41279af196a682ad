//! Operations that involve the second thread, in rounds that have one.

use fred_executor::interrupt::Signal;
use fred_sync::CancellationToken;
use futures::channel::oneshot;

use super::Actor;
use crate::ledger::Tracked;
use crate::remote::Outpost;
use crate::world::{any_of, one_in, world};
use crate::{ranks, subject};

pub async fn wait_for_thread(_: Actor) {
    let Some(remote) = &world().remote else {
        return;
    };
    if one_in(3) {
        let token = CancellationToken::new();
        let child = token.child_token();
        remote.send(move |_| token.cancel());
        child.cancelled().await;
    } else {
        let (sender, receiver) = oneshot::channel();
        remote.send(|_| _ = sender.send(Tracked::new("a thread's answer")));
        receiver.await.unwrap();
    }
}

pub async fn send_errand(_: Actor) {
    let world = world();
    let Some(remote) = &world.remote else {
        return;
    };
    match fastrand::u8(..8) {
        0 | 1 => remote.send(Outpost::spawn),
        2 | 3 => remote.send(Outpost::tend),
        4 => {
            let wakers = [(); 3].map(|()| world.wakers.copy());
            remote.send(|_| wakers.into_iter().flatten().for_each(|waker| waker.wake()));
        }
        5 => {
            if let Some((serial, handle)) = world.abort_handles.take() {
                serial.note(|task| task.may_be_cancelled = true);
                remote.send(move |_| handle.abort());
            }
        }
        6 => match world.tasks.take() {
            Some(task) if world.plan.fails_tasks => {
                let error = subject::plan_failure_of(&task);
                remote.send(move |outpost| outpost.interrupter.fail(&task, error));
            }
            Some(task) if world.plan.uses_ranks && one_in(2) => {
                ranks::note_change_by_mail(&task);
                remote.send(move |_| task.set_rank(ranks::random()));
            }
            Some(task) => remote.send(move |_| task.set_priority(fastrand::u8(..))),
            None => {}
        },
        _ => {
            let signal = any_of([Signal::Alarm, Signal::Break, Signal::Poll, Signal::User]);
            remote.send(move |outpost| outpost.interrupter.raise(signal));
        }
    }
}
