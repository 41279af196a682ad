//! Ctrl-C, typed at a real process on a pseudo-terminal. Each test runs itself as that process.

#![cfg(unix)]

use std::future::poll_fn;
use std::process::Command;
use std::task::Poll;

use fred_executor::interrupt::{self, Action, Signal};
use fred_executor::signal::unix;
use fred_executor::{Executor, checkpoint, task};
use rexpect::process::{Signal as OsSignal, WaitStatus};
use rexpect::session::{PtySession, spawn_command};

/// Starts `program` on a terminal, and waits until it says that it is ready.
fn on_a_terminal(program: impl Future<Output = ()>) -> PtySession {
    if std::env::var_os("IS_TEST_CHILD").is_some() {
        match Executor::new().try_run(program) {
            Ok(()) => println!("main has returned"),
            Err(error) => println!("ended: {error}"),
        }
        std::process::exit(0);
    }
    // A background job ignores Ctrl-C, and so would its child. A handled signal is reset instead.
    let _handled = unix::signal(unix::SignalKind::interrupt()).unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args([
            std::thread::current().name().unwrap(),
            "--exact",
            "--nocapture",
        ])
        .env("IS_TEST_CHILD", "1");
    let mut terminal = spawn_command(command, Some(60_000)).unwrap();
    terminal.exp_string("ready").unwrap();
    terminal
}

struct SaysWhenDropped;

impl Drop for SaysWhenDropped {
    fn drop(&mut self) {
        println!("destructor ran");
    }
}

/// Computes for ever in a task, and prints how that task ended.
async fn work_under(handler: impl FnMut(&interrupt::Interrupt) -> Action + 'static) {
    interrupt::set_handler(Signal::Break, handler);
    let work = task::Builder::new().name("work").spawn(async {
        let _guard = SaysWhenDropped;
        println!("ready");
        loop {
            checkpoint().await;
        }
    });
    println!("{}", work.await.unwrap_err());
}

fn expect(terminal: &mut PtySession, texts: &[&str]) {
    for text in texts {
        terminal.exp_string(text).unwrap();
    }
}

fn ctrl_c(terminal: &mut PtySession, then: &[&str]) {
    terminal.send_control('c').unwrap();
    expect(terminal, then);
}

fn type_line(terminal: &mut PtySession, line: &str, then: &[&str]) {
    terminal.send_line(line).unwrap();
    expect(terminal, then);
}

fn assert_killed_by_ctrl_c(terminal: &mut PtySession) {
    terminal.exp_eof().unwrap();
    let status = terminal.process_mut().wait().unwrap();
    assert!(
        matches!(status, WaitStatus::Signaled(_, OsSignal::SIGINT, _)),
        "{status:?}"
    );
}

#[test]
fn the_standard_handler_stops_the_run_and_destructors_run() {
    let mut terminal = on_a_terminal(work_under(interrupt::standard));
    ctrl_c(
        &mut terminal,
        &["destructor ran", "ended: the run was stopped"],
    );
}

#[test]
fn inspect_then_resume_then_end_the_input() {
    let mut inspector = interrupt::inspector();
    let mut terminal = on_a_terminal(work_under(move |interrupt| {
        let action = inspector(interrupt);
        println!("answered {action:?}");
        action
    }));
    ctrl_c(&mut terminal, &["Break in task", "\"work\"", "(fred) "]);
    type_line(
        &mut terminal,
        "tasks",
        &["2 tasks", "main task", "\"work\"", "(fred) "],
    );
    type_line(
        &mut terminal,
        "what?",
        &["is not a command", "abort ID", "(fred) "],
    );
    type_line(&mut terminal, "resume", &["answered Resume"]);
    ctrl_c(&mut terminal, &["Break in task", "(fred) "]);
    terminal.send_control('d').unwrap();
    expect(
        &mut terminal,
        &["destructor ran", "ended: the run was stopped"],
    );
}

#[test]
fn inspect_then_error_fails_the_task_alone() {
    let mut terminal = on_a_terminal(work_under(interrupt::inspector()));
    ctrl_c(&mut terminal, &["(fred) "]);
    type_line(
        &mut terminal,
        "error",
        &[
            "destructor ran",
            "failed: interrupted from the inspector",
            "main has returned",
        ],
    );
}

#[test]
fn a_masked_ctrl_c_is_delivered_afterwards_and_listeners_hear_it_too() {
    let mut terminal = on_a_terminal(async {
        interrupt::set_handler(Signal::Break, |_| {
            println!("the handler ran");
            Action::Stop
        });
        let mut listener = std::pin::pin!(fred_executor::signal::ctrl_c());
        assert!(futures::poll!(&mut listener).is_pending());
        let mask = interrupt::mask(Signal::Break);
        println!("ready");
        // Ctrl-C becomes pending for the handler and for the listener at the same moment.
        while futures::poll!(&mut listener).is_pending() {
            checkpoint().await;
        }
        for _ in 0..1000 {
            checkpoint().await;
        }
        println!("still masked");
        drop(mask);
        checkpoint().await;
        unreachable!("the run has been stopped");
    });
    ctrl_c(
        &mut terminal,
        &[
            "still masked",
            "the handler ran",
            "ended: the run was stopped",
        ],
    );
}

#[test]
fn a_second_ctrl_c_ends_a_task_that_never_reaches_a_safe_point() {
    let mut terminal = on_a_terminal(async {
        interrupt::set_handler(Signal::Break, interrupt::standard);
        let mut listener = std::pin::pin!(fred_executor::signal::ctrl_c());
        assert!(futures::poll!(&mut listener).is_pending());
        println!("ready");
        while futures::poll!(&mut listener).is_pending() {}
        println!("survived the first");
        loop {
            std::hint::spin_loop();
        }
    });
    ctrl_c(&mut terminal, &["survived the first"]);
    ctrl_c(&mut terminal, &[]);
    assert_killed_by_ctrl_c(&mut terminal);
}

#[test]
fn once_the_handler_is_removed_it_takes_a_second_ctrl_c_to_end_the_process() {
    let mut terminal = on_a_terminal(async {
        interrupt::set_handler(Signal::Break, |_| Action::Resume);
        interrupt::remove_handler(Signal::Break);
        let mut listener = unix::signal(unix::SignalKind::interrupt()).unwrap();
        // The waker tells when the first Ctrl-C has come, without the listener receiving it.
        let mut has_registered = false;
        poll_fn(|cx| {
            if std::mem::replace(&mut has_registered, true) {
                return Poll::Ready(());
            }
            assert!(listener.poll_recv(cx).is_pending());
            println!("ready");
            Poll::Pending
        })
        .await;
        drop(listener);
        println!("survived the first");
        std::io::stdin().lines().count();
    });
    ctrl_c(&mut terminal, &["survived the first"]);
    ctrl_c(&mut terminal, &[]);
    assert_killed_by_ctrl_c(&mut terminal);
}
