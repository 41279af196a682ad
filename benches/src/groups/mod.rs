//! The rows. A new group is a module with a `group` function, and a line in [`all`].

mod checkpoint;
mod core;
mod features;
mod interfaces;
mod join_set;
pub mod net;
mod policies;
mod pool;
mod programs;
mod sync;
mod timers;

use crate::row::Group;

/// Every group, in the order in which they run.
pub fn all() -> Vec<Group> {
    vec![
        programs::group(),
        core::group(),
        policies::group(),
        interfaces::group(),
        checkpoint::group(),
        join_set::group(),
        sync::group(),
        pool::group(),
        timers::group(),
        net::group(),
        features::group(),
    ]
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    /// A child process finds its entry by these names.
    #[test]
    fn names_are_unique() {
        let mut rows = HashSet::new();
        for row in super::all().into_iter().flat_map(|group| group.rows) {
            assert!(rows.insert(row.name.clone()), "two rows are `{}`", row.name);
            let forms: HashSet<_> = row.entries.iter().map(|e| (e.runtime, &e.form)).collect();
            assert_eq!(forms.len(), row.entries.len(), "in `{}`", row.name);
        }
    }
}
