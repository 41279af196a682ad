//! Telling many failures that are alike as the first of them and a count.

use std::collections::HashMap;
use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use crate::base::{JoinError, RunError};

/// How often something happened again, at each line of the program.
#[derive(Default)]
pub(crate) struct Repeats(Vec<(&'static Location<'static>, u64)>);

impl Repeats {
    pub fn add(&mut self, location: &'static Location<'static>) {
        match self.0.iter_mut().find(|(known, _)| *known == location) {
            Some((_, count)) => *count += 1,
            None => self.0.push((location, 1)),
        }
    }

    /// A line such as "3 more spawns panicked in the same way: 2 at a.rs:1:5, 1 at a.rs:2:5", unless
    /// there was no repeat. `at` comes before each location.
    pub fn summary(&self, noun: &str, verb: &str, at: &str) -> Option<String> {
        let total: u64 = self.0.iter().map(|(_, count)| count).sum();
        let plural = if total == 1 { "" } else { "s" };
        let places = match &self.0[..] {
            [] => return None,
            [(only, _)] => format!(", {at} {only}"),
            several => {
                let places = several
                    .iter()
                    .map(|(place, count)| format!("{count} {at} {place}"));
                format!(": {}", Vec::from_iter(places).join(", "))
            }
        };
        Some(format!(
            "{total} more {noun}{plural} {verb} in the same way{places}"
        ))
    }
}

/// What the failures of two tasks must share for one of them to speak for both.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Likeness {
    pub is_panic: bool,
    pub name: Option<Arc<str>>,
    pub text: String,
}

/// One entry in a report of failures.
pub(super) enum Entry<'a> {
    First(&'a RunError),
    /// How many more there were like the failure before this.
    Count(String),
}

impl Entry<'_> {
    /// For a failure that came with another. Its handle was probably dropped because of that one, so
    /// the advice to await it would mislead.
    pub fn without_advice(&self) -> &dyn fmt::Display {
        match self {
            Self::First(RunError::UnobservedPanic(error)) => error,
            entry => entry,
        }
    }
}

impl fmt::Display for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::First(error) => error.fmt(f),
            Self::Count(line) => f.write_str(line),
        }
    }
}

/// The report of `errors`, which follows that of `told` if there is one.
pub(super) fn summarize<'a>(told: Option<&JoinError>, errors: &'a [RunError]) -> Vec<Entry<'a>> {
    if errors.is_empty() {
        return Vec::new();
    }
    let mut groups = vec![(None, Repeats::default())];
    let mut index_of = HashMap::new();
    index_of.extend(
        told.and_then(JoinError::likeness)
            .map(|likeness| (likeness, 0)),
    );
    for error in errors {
        // A count could not show what is attached to a failure, so such a one stands alone.
        if let RunError::UnobservedPanic(task) | RunError::Failed(task) = error
            && task.others().is_empty()
            && let Some(likeness) = task.likeness()
        {
            let index = *index_of.entry(likeness).or_insert(groups.len());
            if let Some((_, repeats)) = groups.get_mut(index) {
                repeats.add(task.identity().location);
                continue;
            }
        }
        groups.push((Some(error), Repeats::default()));
    }
    let entries = groups.into_iter().flat_map(|(first, repeats)| {
        let count = repeats.summary("task", "failed", "spawned at");
        [first.map(Entry::First), count.map(Entry::Count)]
    });
    entries.flatten().collect()
}
