//! Every interleaving of senders with the executor's take, sleep and close.
//! A lost wake-up leaves the executor asleep, which loom reports as a deadlock.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use loom::thread;

use super::*;
use crate::base::Key;

fn open_mailbox() -> Arc<Mailbox> {
    let mailbox = Arc::new(Mailbox::default());
    mailbox.open();
    mailbox
}

fn send(mailbox: &Arc<Mailbox>, act: impl FnOnce(&Mailbox) + 'static) -> thread::JoinHandle<()> {
    let mailbox = Arc::clone(mailbox);
    thread::spawn(move || act(&mailbox))
}

/// One pass of the run loop when no task is ready.
fn receive(mailbox: &Mailbox) -> Vec<Key> {
    let mut wakes = Vec::new();
    if mailbox.has_mail() {
        mailbox.take(&mut wakes);
    } else {
        mailbox.sleep(None);
    }
    wakes
}

#[test]
fn wakes_from_two_threads_reach_a_sleeper() {
    loom::model(|| {
        let mailbox = open_mailbox();
        let senders = [1, 2].map(|key| send(&mailbox, move |mailbox| mailbox.wake(Key(key))));
        let mut keys = Vec::new();
        while keys.len() < 2 {
            keys.extend(receive(&mailbox).iter().map(|key| key.0));
        }
        keys.sort_unstable();
        assert_eq!(keys, [1, 2]);
        senders
            .into_iter()
            .for_each(|sender| sender.join().unwrap());
    });
}

#[test]
fn a_merged_wake_still_publishes_what_came_before_it() {
    loom::model(|| {
        let mailbox = open_mailbox();
        let count = Arc::new(loom::sync::atomic::AtomicUsize::new(0));
        let senders = [(); 2].map(|()| {
            let count = Arc::clone(&count);
            send(&mailbox, move |mailbox| {
                count.fetch_add(1, Relaxed);
                mailbox.wake(Key(1));
            })
        });
        while receive(&mailbox).is_empty() || count.load(Relaxed) < 2 {}
        senders
            .into_iter()
            .for_each(|sender| sender.join().unwrap());
    });
}

#[test]
fn a_message_that_races_with_close_is_returned_to_one_side() {
    loom::model(|| {
        let mailbox = open_mailbox();
        let refused = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&refused);
        let sender = send(&mailbox, move |mailbox| {
            let posted = mailbox.post(Some(1), (), |()| Box::new(|| {}));
            if posted.is_err() {
                counter.fetch_add(1, SeqCst);
            }
        });
        let left = mailbox.close().len();
        mailbox.open();
        sender.join().unwrap();
        assert_eq!(left + refused.load(SeqCst), 1);
        assert!(
            mailbox.take(&mut Vec::new()).is_empty(),
            "the next executor got the message"
        );
    });
}

#[test]
fn the_host_is_told_of_mail_that_it_has_not_taken() {
    loom::model(|| {
        let mailbox = open_mailbox();
        let sender = send(&mailbox, |mailbox| {
            [1, 2].into_iter().for_each(|key| mailbox.wake(Key(key)))
        });
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&calls);
        mailbox.set_on_arrival(Arc::new(move || _ = counter.fetch_add(1, SeqCst)));
        calls.store(0, SeqCst);
        let mut wakes = Vec::new();
        mailbox.take(&mut wakes);
        sender.join().unwrap();
        assert!(wakes.len() == 2 || calls.load(SeqCst) > 0);
    });
}
