use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use fred_executor::signal::ctrl_c;
use fred_executor::signal::unix::{SignalKind, signal};
use fred_executor::{run, spawn, yield_now};
use futures::FutureExt;
use rustix::process::{Signal, getpid, kill_process};

use crate::child::{in_child, passes_in_child};

fn send_to_self(signal: Signal) {
    kill_process(getpid(), signal).unwrap();
}

#[test]
fn every_listener_hears_its_own_signal_only() {
    passes_in_child(|| {
        run(async {
            let mut other = signal(SignalKind::terminate()).unwrap();
            let listeners = [spawn(ctrl_c()), spawn(ctrl_c())];
            yield_now().await;
            send_to_self(Signal::INT);
            for listener in listeners {
                listener.await.unwrap().unwrap();
            }
            assert!(other.recv().now_or_never().is_none());
            send_to_self(Signal::TERM);
            assert_eq!(other.recv().await, Some(()));
        });
    });
}

#[test]
fn a_signal_ends_the_process_again_once_its_last_listener_is_gone() {
    let output = in_child(|| {
        let [first, mut last] = [(); 2].map(|()| signal(SignalKind::terminate()).unwrap());
        drop(first);
        send_to_self(Signal::TERM);
        run(last.recv());
        println!("survived the first");
        drop(last);
        send_to_self(Signal::TERM);
        std::thread::sleep(Duration::from_secs(20));
    });
    assert!(String::from_utf8_lossy(&output.stdout).contains("survived the first"));
    assert_eq!(output.status.signal(), Some(Signal::TERM.as_raw()));
}

#[test]
fn a_signal_that_was_ignored_is_ignored_again() {
    passes_in_child(|| {
        // Rust programs start with SIGPIPE ignored.
        drop(signal(SignalKind::pipe()).unwrap());
        let mut later = signal(SignalKind::user_defined1()).unwrap();
        send_to_self(Signal::PIPE);
        for _ in 0..3 {
            send_to_self(Signal::USR1);
            run(later.recv());
        }
    });
}

#[test]
fn a_signal_that_cannot_be_caught_is_an_error() {
    for number in [Signal::KILL.as_raw(), Signal::SEGV.as_raw(), -1, 0, 4000] {
        assert!(signal(SignalKind::from_raw(number)).is_err(), "{number}");
    }
}

#[test]
fn a_kind_tells_its_number() {
    assert_eq!(
        SignalKind::terminate().as_raw_value(),
        Signal::TERM.as_raw()
    );
}
