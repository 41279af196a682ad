//! Each test that catches a signal runs in a child process, which raises the signal on itself.

use std::cell::Cell;
use std::ffi::c_int;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::Duration;

use fred_executor::interrupt::{self, Action};
use fred_executor::signal::ctrl_c;
use fred_executor::signal::unix::{Signal, SignalKind, signal};
use fred_executor::{Executor, checkpoint, run, spawn, yield_now};
use futures::FutureExt;
use futures::future::{Either, select};
use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGPIPE, SIGSEGV, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::flag;
use signal_hook::low_level::raise;

use crate::support::child::{in_child, is_child, passes_in, this_program};

/// A command for a child in which Ctrl-C has its default action.
fn with_default_ctrl_c() -> Command {
    // A background job ignores Ctrl-C, and so would its child, but `exec` resets a handled signal.
    static HANDLE_IN_PARENT: Once = Once::new();
    if !is_child() {
        HANDLE_IN_PARENT.call_once(|| {
            flag::register_conditional_default(SIGINT, Arc::new(AtomicBool::new(true))).unwrap();
        });
    }
    this_program()
}

fn with_ignored_ctrl_c() -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"trap "" INT; exec "$0" "$@""#]);
    shell.arg(this_program().get_program());
    shell
}

/// Runs `body`, and fails the child rather than let a lost signal hang it.
fn with_deadline(body: impl FnOnce()) {
    thread::spawn(|| {
        thread::sleep(Duration::from_secs(60));
        eprintln!("the test hangs");
        std::process::exit(1);
    });
    body();
}

fn survives(body: impl FnOnce()) {
    passes_in(with_default_ctrl_c(), || with_deadline(body));
}

/// Asserts that the child lives until `body` calls [`send_fatal_ctrl_c`], and no longer.
fn is_ended_by_ctrl_c(body: impl FnOnce()) {
    let output = in_child(with_default_ctrl_c(), || with_deadline(body));
    let was_alive = String::from_utf8_lossy(&output.stdout).contains("alive until the last");
    assert!(was_alive, "{output:?}");
    assert_eq!(output.status.signal(), Some(SIGINT), "{output:?}");
}

fn send_fatal_ctrl_c() {
    println!("alive until the last");
    send(SIGINT);
}

/// Raises a signal, and blocks until it has been delivered, without receiving it and without
/// reaching a safe point.
fn send(number: c_int) {
    raise(number).unwrap();
    // The delivery thread scans signals in ascending order. To see the lower marker after the higher
    // one, it must end one scan and begin another, which takes it past every other signal.
    for marker in [SIGUSR2, SIGUSR1] {
        let mut listener = listen(marker);
        raise(marker).unwrap();
        futures::executor::block_on(listener.recv());
    }
}

fn listen(number: c_int) -> Signal {
    signal(SignalKind::from_raw(number)).unwrap()
}

fn try_receive(listener: &mut Signal) -> bool {
    listener.recv().now_or_never().is_some()
}

/// Installs a handler as another library would, and returns the flag that it sets.
fn other_library(number: c_int) -> Arc<AtomicBool> {
    let has_come = Arc::new(AtomicBool::new(false));
    flag::register(number, Arc::clone(&has_come)).unwrap();
    has_come
}

/// Sets a Break handler that resumes, and returns how often it has run.
fn count_breaks() -> Rc<Cell<u32>> {
    let breaks = Rc::new(Cell::new(0));
    let counter = Rc::clone(&breaks);
    interrupt::set_handler(interrupt::Signal::Break, move |_| {
        counter.update(|count| count + 1);
        Action::Resume
    });
    breaks
}

/// What another thread raises is seen within 256 checkpoints.
async fn pass_checkpoints() {
    for _ in 0..300 {
        checkpoint().await;
    }
}

#[test]
fn every_listener_hears_its_own_signal_only() {
    survives(|| {
        run(async {
            let mut other = listen(SIGTERM);
            let listeners = [spawn(ctrl_c()), spawn(ctrl_c())];
            yield_now().await;
            raise(SIGINT).unwrap();
            for listener in listeners {
                listener.await.unwrap().unwrap();
            }
            assert!(!try_receive(&mut other));
            raise(SIGTERM).unwrap();
            assert_eq!(other.recv().await, Some(()));
        });
    });
}

#[test]
fn a_signal_after_its_last_listener_does_nothing_and_is_not_kept() {
    survives(|| {
        for number in [SIGTERM, SIGHUP, SIGPIPE] {
            drop(listen(number));
            send(number);
            send(number);
            let mut next = listen(number);
            assert!(!try_receive(&mut next));
            send(number);
            assert!(try_receive(&mut next));
        }
    });
}

#[test]
fn a_signal_caught_just_before_its_listener_is_dropped_does_not_end_the_process() {
    survives(|| {
        for _ in 0..200 {
            let listeners = [SIGTERM, SIGINT].map(listen);
            raise(SIGTERM).unwrap();
            raise(SIGINT).unwrap();
            drop(listeners);
            run(ctrl_c()).unwrap();
        }
    });
}

#[test]
fn another_library_keeps_its_signal_whether_it_came_before_or_after() {
    survives(|| {
        let before = other_library(SIGHUP);
        drop([SIGHUP, SIGTERM].map(listen));
        let after = other_library(SIGTERM);
        for (number, has_come) in [(SIGHUP, before), (SIGTERM, after)] {
            for _ in 0..2 {
                send(number);
                assert!(has_come.swap(false, Ordering::SeqCst));
            }
        }
    });
}

#[test]
fn another_library_that_had_sigterm_first_hears_it_beside_a_listener_and_afterwards() {
    survives(|| {
        let has_come = other_library(SIGTERM);
        let mut listener = listen(SIGTERM);
        send(SIGTERM);
        assert!(try_receive(&mut listener) && has_come.swap(false, Ordering::SeqCst));
        drop(listener);
        send(SIGTERM);
        assert!(has_come.load(Ordering::SeqCst));
    });
}

#[test]
fn a_select_loop_hears_each_ctrl_c_that_comes_between_its_calls_once() {
    survives(|| {
        run(async {
            let mut heard = Vec::new();
            for round in 0..9 {
                match select(Box::pin(ctrl_c()), Box::pin(yield_now())).await {
                    Either::Left((result, _)) => heard.push(result.map(|()| round).unwrap()),
                    Either::Right((_, listener)) => drop(listener),
                }
                if round % 3 == 0 {
                    send(SIGINT);
                }
            }
            assert_eq!(heard, [1, 4, 7]);
        });
    });
}

#[test]
fn a_ctrl_c_is_kept_until_a_listener_receives_it() {
    survives(|| {
        let listeners = [SIGINT; 2].map(listen);
        send(SIGINT);
        drop(listeners);
        drop(listen(SIGINT));
        assert!(try_receive(&mut listen(SIGINT)));
        assert!(!try_receive(&mut listen(SIGINT)));
    });
}

#[test]
fn a_ctrl_c_reaches_a_listener_made_before_the_old_one_is_dropped() {
    survives(|| {
        let old = listen(SIGINT);
        send(SIGINT);
        let mut new = listen(SIGINT);
        drop(old);
        assert!(try_receive(&mut new));
    });
}

#[test]
fn a_ctrl_c_that_one_listener_has_heard_is_not_kept_for_another() {
    survives(|| {
        let [mut hears, idle] = [SIGINT; 2].map(listen);
        send(SIGINT);
        assert!(try_receive(&mut hears));
        drop((hears, idle));
        assert!(!try_receive(&mut listen(SIGINT)));
        send(SIGINT);
        assert!(try_receive(&mut listen(SIGINT)));
    });
}

#[test]
fn ctrl_cs_that_wait_for_a_listener_count_as_one_even_if_it_is_dropped() {
    survives(|| {
        let idle = listen(SIGINT);
        for _ in 0..3 {
            send(SIGINT);
        }
        drop(idle);
        let mut next = listen(SIGINT);
        assert!(try_receive(&mut next));
        assert!(!try_receive(&mut next));
    });
}

#[test]
fn a_second_unheard_ctrl_c_ends_the_process() {
    is_ended_by_ctrl_c(|| {
        drop(listen(SIGINT));
        send(SIGINT);
        send_fatal_ctrl_c();
    });
}

#[test]
fn a_ctrl_c_whose_listener_was_dropped_counts_as_the_first_unheard_one() {
    is_ended_by_ctrl_c(|| {
        let listener = listen(SIGINT);
        send(SIGINT);
        drop(listener);
        send_fatal_ctrl_c();
    });
}

#[test]
fn a_kept_ctrl_c_goes_to_the_next_break_handler_once() {
    survives(|| {
        drop(listen(SIGINT));
        send(SIGINT);
        run(async {
            let breaks = count_breaks();
            checkpoint().await;
            assert_eq!(breaks.get(), 1);
            pass_checkpoints().await;
            assert_eq!(breaks.get(), 1);
        });
        assert!(!try_receive(&mut listen(SIGINT)));
    });
}

#[test]
fn a_ctrl_c_whose_handler_is_removed_is_kept_and_does_not_stop_the_run() {
    survives(|| {
        run(async {
            let removed = count_breaks();
            send(SIGINT);
            interrupt::remove_handler(interrupt::Signal::Break);
            pass_checkpoints().await;
            let next = count_breaks();
            yield_now().await;
            assert_eq!((removed.get(), next.get()), (0, 1));
        });
    });
}

#[test]
fn a_ctrl_c_whose_executor_is_dropped_is_kept() {
    survives(|| {
        let executor = Executor::new();
        let breaks = executor.block_on(async { count_breaks() });
        send(SIGINT);
        drop(executor);
        assert_eq!(breaks.get(), 0);
        assert!(try_receive(&mut listen(SIGINT)));
    });
}

#[test]
fn masked_ctrl_cs_find_safe_points_and_are_delivered_afterwards_as_one() {
    survives(|| {
        run(async {
            let breaks = count_breaks();
            let mask = interrupt::mask(interrupt::Signal::Break);
            for _ in 0..3 {
                send(SIGINT);
                pass_checkpoints().await;
            }
            assert_eq!(breaks.get(), 0);
            drop(mask);
            checkpoint().await;
            assert_eq!(breaks.get(), 1);
        });
    });
}

#[test]
fn an_executor_that_is_not_running_does_not_make_a_handled_ctrl_c_fatal() {
    survives(|| {
        let idle = Executor::new();
        idle.block_on(async { drop(count_breaks()) });
        run(async {
            let breaks = count_breaks();
            for sent in 1..=3 {
                send(SIGINT);
                pass_checkpoints().await;
                assert_eq!(breaks.get(), sent);
            }
        });
    });
}

#[test]
fn a_second_ctrl_c_that_finds_no_safe_point_ends_the_process() {
    is_ended_by_ctrl_c(|| {
        run(async {
            count_breaks();
            send(SIGINT);
            send_fatal_ctrl_c();
        });
    });
}

#[test]
fn a_kept_ctrl_c_counts_as_the_first_that_finds_no_safe_point() {
    is_ended_by_ctrl_c(|| {
        drop(listen(SIGINT));
        send(SIGINT);
        run(async {
            count_breaks();
            send_fatal_ctrl_c();
        });
    });
}

/// Sends several Ctrl-Cs that nobody hears, and then several that find no safe point.
fn send_ctrl_cs_that_would_be_fatal() {
    drop(listen(SIGINT));
    for _ in 0..3 {
        send(SIGINT);
    }
    assert!(try_receive(&mut listen(SIGINT)));
    run(async {
        let breaks = count_breaks();
        for _ in 0..3 {
            send(SIGINT);
        }
        pass_checkpoints().await;
        assert_eq!(breaks.get(), 1);
    });
}

#[test]
fn ctrl_c_never_ends_the_process_if_another_library_had_it_first() {
    survives(|| {
        let has_come = other_library(SIGINT);
        send_ctrl_cs_that_would_be_fatal();
        assert!(has_come.load(Ordering::SeqCst));
    });
}

#[test]
fn ctrl_c_never_ends_the_process_if_it_was_ignored() {
    passes_in(with_ignored_ctrl_c(), || {
        with_deadline(send_ctrl_cs_that_would_be_fatal);
    });
}

#[test]
fn a_waker_that_panics_costs_no_other_listener_its_signal() {
    struct Panics;

    impl Wake for Panics {
        fn wake(self: Arc<Self>) {
            panic!("a faulty waker");
        }
    }

    survives(|| {
        let [mut faulty, mut other] = [SIGTERM; 2].map(listen);
        let waker = Waker::from(Arc::new(Panics));
        let poll = faulty.poll_recv(&mut Context::from_waker(&waker));
        assert!(poll.is_pending());
        send(SIGTERM);
        assert!(try_receive(&mut other));
    });
}

#[test]
fn a_signal_that_cannot_be_caught_is_an_error() {
    for number in [SIGKILL, SIGSEGV, -1, 0, 4000] {
        assert!(signal(SignalKind::from_raw(number)).is_err(), "{number}");
    }
}

#[test]
fn a_kind_tells_its_number() {
    assert_eq!(SignalKind::terminate().as_raw_value(), SIGTERM);
}
