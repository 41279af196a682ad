//! The work and the memory that waiting takes, counted in polls and wakers.

use std::future::poll_fn;
use std::rc::Rc;
use std::sync::Arc;

use fred_executor::net::UnixDatagram;
use fred_executor::spawn;
use futures::FutureExt;

use super::executor;
use crate::support::{Counter, Wakes};

#[test]
fn a_message_wakes_few_of_the_tasks_that_wait_and_all_are_served_in_the_end() {
    const TASKS: usize = 2000;
    for by_poll_method in [false, true] {
        let (executor, served) = (executor(), Counter::default());
        let (socket, peer) = executor.block_on(async { UnixDatagram::pair() }).unwrap();
        let socket = Rc::new(socket);
        for _ in 0..TASKS {
            let (socket, served) = (socket.clone(), served.clone());
            executor.spawn(async move {
                match by_poll_method {
                    true => poll_fn(|cx| socket.poll_recv(cx, &mut [0])).await.unwrap(),
                    false => socket.recv(&mut [0]).await.unwrap(),
                };
                served.bump();
            });
        }
        for sent in 0..TASKS {
            executor.run_until_stalled().unwrap();
            assert_eq!(served.get(), sent);
            peer.try_send(b"x").unwrap();
        }
        executor.run_all().unwrap();
        assert!(
            executor.stats().polls < 15 * TASKS as u64,
            "{:?}",
            executor.stats()
        );
    }
}

#[test]
fn waiters_that_never_poll_again_do_not_hold_up_the_one_behind_them() {
    executor().run(async {
        let (socket, peer) = UnixDatagram::pair().unwrap();
        let (socket, wakes) = (Rc::new(socket), Wakes::new());
        let mut shelved: Vec<_> = (0..500).map(|_| socket.readable().boxed_local()).collect();
        assert!(shelved.iter_mut().all(|wait| wakes.poll(wait).is_pending()));
        spawn(async move { peer.send(b"x").await });
        assert_eq!(socket.recv(&mut [0]).await.unwrap(), 1);
        assert_eq!(wakes.count(), 500);
    });
}

#[test]
fn dropping_a_socket_drops_the_wakers_of_callers_that_gave_up() {
    executor().run(async {
        let ((socket, _peer), wakes) = (UnixDatagram::pair().unwrap(), Wakes::new());
        assert!(
            wakes
                .poll(&mut poll_fn(|cx| socket.poll_recv(cx, &mut [0])))
                .is_pending()
        );
        assert_eq!(Arc::strong_count(&wakes), 2);
        drop(socket);
        assert_eq!(Arc::strong_count(&wakes), 1);
    });
}
