//! A prompt that opens on Break.

use std::io::{self, BufRead, Write};

use super::{Action, Interrupt};
use crate::scheduler::hooks::OwnedHooks;

const HELP: &str = "\
tasks      list every task, and what it waits for
abort ID   cancel a task when the program resumes
resume     carry on
error      fail the interrupted task, and carry on
help       show this
End of input (Ctrl-D) stops the run.";

/// Returns a handler for Break (Ctrl-C) that opens a prompt on the terminal, to list and abort
/// tasks.
///
/// Every task stands still while the prompt is open.
///
/// ```text
/// Break in task 2 "search"
/// (fred) help
/// tasks      list every task, and what it waits for
/// abort ID   cancel a task when the program resumes
/// resume     carry on
/// error      fail the interrupted task, and carry on
/// help       show this
/// End of input (Ctrl-D) stops the run.
/// ```
///
/// It reads standard input and writes to standard error.
///
/// ```no_run
/// use fred_executor::interrupt::{self, Signal};
///
/// fred_executor::run(async {
///     interrupt::set_handler(Signal::Break, interrupt::inspector());
/// });
/// ```
pub fn inspector() -> impl FnMut(&Interrupt) -> Action {
    |interrupt| inspector_on(io::stdin().lock(), io::stderr())(interrupt)
}

/// Returns a handler that opens the [`inspector`]'s prompt on `input` and `output`, such as a
/// console of your own or a test's script.
pub fn inspector_on(
    mut input: impl BufRead,
    mut output: impl Write,
) -> impl FnMut(&Interrupt) -> Action {
    // A terminal that has gone away is an end of input.
    move |interrupt| converse(interrupt, &mut input, &mut output).unwrap_or(Action::Stop)
}

fn converse(
    interrupt: &Interrupt,
    input: &mut dyn BufRead,
    output: &mut dyn Write,
) -> io::Result<Action> {
    let signal = interrupt.signal();
    match interrupt.task().map(|task| (task.id(), task.name())) {
        Some((id, Some(name))) => writeln!(output, "\n{signal:?} in task {id} {name:?}")?,
        Some((id, None)) => writeln!(output, "\n{signal:?} in task {id}")?,
        None => writeln!(output, "\n{signal:?} while no task was running")?,
    }
    loop {
        write!(output, "(fred) ")?;
        output.flush()?;
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line)? == 0 {
            writeln!(output)?;
            return Ok(Action::Stop);
        }
        let line = String::from_utf8_lossy(&line)
            .trim_start_matches('\u{feff}')
            .to_lowercase();
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] => {}
            ["tasks"] => writeln!(output, "{}", crate::diagnostics::dump())?,
            ["abort", id] => writeln!(output, "{}", abort(id))?,
            ["resume"] => return Ok(Action::Resume),
            ["error"] => return Ok(Action::fail("interrupted from the inspector")),
            ["help"] => writeln!(output, "{HELP}")?,
            _ => writeln!(
                output,
                "{:?} is not a command. These are:\n{HELP}",
                line.trim()
            )?,
        }
    }
}

/// Aborts the task whose id was typed, and says what happened.
fn abort(typed: &str) -> String {
    let executor = OwnedHooks::current("the inspector");
    let hooks = executor.get();
    let (id, dump) = (typed.parse().ok(), hooks.dump());
    match dump
        .tasks()
        .iter()
        .find(|task| Some(task.id.as_u64()) == id)
    {
        None => format!("There is no task {typed}. `tasks` lists them."),
        Some(task) if task.is_main => {
            format!("Task {typed} is the main task. To stop the run, end the input (Ctrl-D).")
        }
        Some(task) => {
            hooks.abort_task(task.id);
            format!("Task {typed} will be cancelled on `resume`.")
        }
    }
}
