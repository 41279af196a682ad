//! Channels between a task and its children. Whoever ends drops an end, which frees the others.

use std::cell::Cell;
use std::pin::pin;
use std::rc::Rc;

use fred_sync::broadcast::error::RecvError;
use fred_sync::{mpmc, mpsc, oneshot};
use futures::future::{Either, select};

use super::Actor;
use super::pauses::pause;
use crate::ledger::Tracked;
use crate::spawning::{Caller, shelve, start};
use crate::world::one_in;

#[derive(Clone)]
struct Message {
    number: u64,
    _tracked: Tracked,
}

fn message(number: u64) -> Message {
    let _tracked = Tracked::new("a message");
    Message { number, _tracked }
}

fn a_few_messages() -> impl Iterator<Item = Message> {
    (0..fastrand::u64(..6)).map(message)
}

fn start_peer<F: Future<Output = ()> + 'static>(body: impl FnOnce(Actor) -> F) {
    shelve(start(Caller::Inside, body));
}

/// A `recv` that loses a `select` must lose no message.
async fn receive_impatiently<T>(receiver: &mut mpsc::Receiver<T>, actor: Actor) -> Option<T> {
    if one_in(2)
        && let Either::Left((message, _)) = select(pin!(receiver.recv()), pin!(pause(actor))).await
    {
        return message;
    }
    receiver.recv().await
}

pub async fn gather(actor: Actor) {
    let (sender, mut receiver) = mpsc::channel(fastrand::usize(1..4));
    let sent: Rc<[Cell<u64>; 3]> = Rc::default();
    for peer in 0..3 {
        let (sender, sent) = (sender.clone(), Rc::clone(&sent));
        start_peer(|actor| async move {
            for message in a_few_messages() {
                if one_in(3) {
                    let Ok(permit) = sender.reserve().await else {
                        return;
                    };
                    pause(actor).await;
                    permit.send((peer, message));
                } else if sender.send((peer, message)).await.is_err() {
                    return;
                }
                sent[peer].update(|sent| sent + 1);
            }
        });
    }
    drop(sender);
    let mut received = [0; 3];
    while let Some((peer, message)) = receive_impatiently(&mut receiver, actor).await {
        assert_eq!(message.number, received[peer], "a message is out of order");
        received[peer] += 1;
        pause(actor).await;
    }
    assert_eq!(received, sent.each_ref().map(Cell::get));
}

pub async fn share_out(actor: Actor) {
    let (sender, receiver) = mpmc::channel::<Message>(fastrand::usize(1..3));
    let next = Rc::new(Cell::new(0));
    for _ in 0..3 {
        let (receiver, next) = (receiver.clone(), Rc::clone(&next));
        start_peer(|actor| async move {
            while let Some(message) = receiver.recv().await {
                assert_eq!(next.replace(message.number + 1), message.number);
                pause(actor).await;
            }
        });
    }
    drop(receiver);
    for message in a_few_messages() {
        _ = sender.send(message).await;
        pause(actor).await;
    }
}

pub async fn ask(_: Actor) {
    let (sender, receiver) = oneshot::channel();
    let was_sent = Rc::new(Cell::new(false));
    let shared = Rc::clone(&was_sent);
    start_peer(|actor| async move {
        pause(actor).await;
        shared.set(sender.send(message(0)).is_ok());
    });
    assert_eq!(receiver.await.is_ok(), was_sent.get());
}

pub async fn broadcast(actor: Actor) {
    let sender = fred_sync::broadcast::Sender::<Message>::new(2);
    for mut receiver in [sender.subscribe(), sender.subscribe()] {
        start_peer(|actor| async move {
            let mut next = 0;
            loop {
                match receiver.recv().await {
                    Ok(message) => {
                        assert_eq!(message.number, next);
                        next += 1;
                    }
                    Err(RecvError::Lagged(missed)) => next += missed,
                    Err(RecvError::Closed) => return,
                }
                pause(actor).await;
            }
        });
    }
    for message in a_few_messages() {
        _ = sender.send(message);
        pause(actor).await;
    }
}

pub async fn watch(_: Actor) {
    let (sender, mut receiver) = fred_sync::watch::channel(message(0));
    start_peer(|actor| async move {
        for message in a_few_messages().skip(1) {
            sender.send_replace(message);
            pause(actor).await;
        }
    });
    let mut seen = 0;
    while receiver.changed().await.is_ok() {
        assert!(receiver.borrow().number > seen, "nothing had changed");
        seen = receiver.borrow().number;
    }
    assert_eq!(receiver.borrow().number, seen, "a change was missed");
}
