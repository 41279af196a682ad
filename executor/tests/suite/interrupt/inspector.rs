//! The inspector's commands, from a script.

use std::io::{Cursor, Read, pipe};

use fred_executor::interrupt::{self, Signal};
use fred_executor::{Executor, RunError, checkpoint, spawn, yield_now};

/// Breaks into a task, whose id replaces `ID` in `script`. Returns its end, and what was printed.
fn inspect(script: &'static str) -> (&'static str, String) {
    let (mut screen, output) = pipe().unwrap();
    let outcome = Executor::new().try_run(async move {
        let work = spawn(async {
            interrupt::raise(Signal::Break);
            checkpoint().await;
            yield_now().await;
        });
        let input = Cursor::new(script.replace("ID", &work.id().to_string()));
        interrupt::set_handler(Signal::Break, interrupt::inspector_on(input, output));
        work.await
    });
    let end = match outcome {
        Ok(Ok(())) => "finished",
        Ok(Err(error)) if error.is_failed() => "failed",
        Ok(Err(error)) if error.is_cancelled() => "cancelled",
        Err(RunError::Stopped) => "stopped",
        other => panic!("{other:?}"),
    };
    let mut printed = String::new();
    screen.read_to_string(&mut printed).unwrap();
    (end, printed)
}

#[test]
fn each_command_decides_the_tasks_end() {
    for (script, end) in [
        ("resume\n", "finished"),
        ("\n  RESUME \r\n", "finished"),
        ("error\n", "failed"),
        ("abort ID\nresume\n", "cancelled"),
        ("abort nobody\nresume\n", "finished"),
        ("\u{feff}Error", "failed"),
        ("\tABORT   ID \nresume", "cancelled"),
        ("abort ID\nabort ID\nresume\n", "cancelled"),
        (
            "abort\nabort -1\nabort 99999999999999999999999\nresume\n",
            "finished",
        ),
        ("resume now\n", "stopped"),
        ("help\ntasks\n", "stopped"),
        ("", "stopped"),
    ] {
        assert_eq!(inspect(script).0, end, "{script:?}");
    }
}

#[test]
fn tasks_lists_spawn_lines() {
    assert!(inspect("tasks\nresume\n").1.contains(file!()));
}

#[test]
fn an_unknown_command_gets_help() {
    assert!(inspect("what\nresume\n").1.contains("abort ID"));
    assert!(!inspect("resume\n").1.contains("abort ID"));
}

#[test]
fn help_names_every_command() {
    let printed = inspect("help\nresume\n").1;
    for command in ["tasks", "abort ID", "resume", "error", "help"] {
        assert!(printed.contains(command), "{printed}");
    }
}
