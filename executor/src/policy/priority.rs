//! The queues behind [`Priority`](super::Priority).

use std::collections::VecDeque;

use super::{Policy, Ready};

/// One queue for each priority that has been seen, the highest first.
#[derive(Default)]
pub(super) struct Levels {
    levels: Vec<(u8, VecDeque<Ready>)>,
    /// Every level before this one is empty.
    highest: usize,
}

impl Policy for Levels {
    fn push(&mut self, task: Ready) {
        let priority = task.priority();
        let is_at = |index| {
            self.levels
                .get(index)
                .is_some_and(|level: &(u8, _)| level.0 == priority)
        };
        let mut index = self.highest;
        if !is_at(index) {
            index = self.levels.partition_point(|level| level.0 > priority);
            if !is_at(index) {
                self.levels.insert(index, (priority, VecDeque::new()));
            }
            self.highest = self.highest.min(index);
        }
        self.levels[index].1.push_back(task);
    }

    fn pop(&mut self) -> Option<Ready> {
        loop {
            let (_, queue) = self.levels.get_mut(self.highest)?;
            if let Some(task) = queue.pop_front() {
                return Some(task);
            }
            queue.shrink_to(super::KEPT_TOKENS);
            self.highest += 1;
        }
    }
}
