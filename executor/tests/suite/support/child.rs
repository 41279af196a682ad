//! Runs a test in a process of its own, for those that use process-wide state.

use std::process::{Command, Output};

/// In the parent, runs the calling test in a child and returns how that ended. In the child, runs
/// `body` and exits. `command` starts this test program, and gets the test's name appended.
pub fn in_child(mut command: Command, body: impl FnOnce()) -> Output {
    if is_child() {
        body();
        std::process::exit(0);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    command
        .args([&test, "--exact", "--nocapture"])
        .env("IS_TEST_CHILD", "1")
        .output()
        .unwrap()
}

pub fn is_child() -> bool {
    std::env::var_os("IS_TEST_CHILD").is_some()
}

pub fn this_program() -> Command {
    Command::new(std::env::current_exe().unwrap())
}

pub fn passes_in_child(body: impl FnOnce()) {
    passes_in_child_with(&[], body);
}

pub fn passes_in_child_with(environment: &[(&str, &str)], body: impl FnOnce()) {
    let mut command = this_program();
    command.envs(environment.iter().copied());
    passes_in(command, body);
}

/// As [`in_child`], and asserts that `body` ran to its end.
pub fn passes_in(command: Command, body: impl FnOnce()) {
    let output = in_child(command, || {
        body();
        println!("the body ran to its end");
    });
    assert!(
        output.status.success()
            && String::from_utf8_lossy(&output.stdout).contains("the body ran to its end"),
        "{output:?}"
    );
}
