//! Runs a test in a process of its own, for those that use process-wide state.

use std::process::{Command, Output};

/// In the parent, runs the calling test in a child and returns how that ended. In the child, runs
/// `body` and exits.
pub fn in_child(body: impl FnOnce()) -> Output {
    in_child_with(&[], body)
}

fn in_child_with(environment: &[(&str, &str)], body: impl FnOnce()) -> Output {
    if std::env::var_os("IS_TEST_CHILD").is_some() {
        body();
        std::process::exit(0);
    }
    let test = std::thread::current().name().unwrap().to_owned();
    let mut child = Command::new(std::env::current_exe().unwrap());
    child
        .args([&test, "--exact", "--nocapture"])
        .env("IS_TEST_CHILD", "1")
        .envs(environment.iter().copied())
        .output()
        .unwrap()
}

pub fn passes_in_child(body: impl FnOnce()) {
    passes_in_child_with(&[], body);
}

pub fn passes_in_child_with(environment: &[(&str, &str)], body: impl FnOnce()) {
    let output = in_child_with(environment, || {
        body();
        println!("the body ran to its end");
    });
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("the body ran to its end"),
        "{output:?}"
    );
}
