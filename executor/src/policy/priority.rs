//! The queues behind [`Priority`](super::Priority).

use std::collections::VecDeque;

use super::{DynPolicy, Token};
use crate::base::Trim;
use crate::raw::Attributes;

/// One queue for each priority that has been seen, the highest first.
#[derive(Default)]
pub(super) struct Levels {
    levels: Vec<(u8, VecDeque<Token>)>,
    /// Every level before this one is empty.
    highest: usize,
}

impl Levels {
    #[cold]
    fn level_for(&mut self, priority: u8) -> &mut VecDeque<Token> {
        let index = self.levels.partition_point(|level| level.0 > priority);
        if self
            .levels
            .get(index)
            .is_none_or(|level| level.0 != priority)
        {
            self.levels.insert(index, (priority, VecDeque::new()));
        }
        self.highest = self.highest.min(index);
        &mut self.levels[index].1
    }

    #[cold]
    fn pop_lower(&mut self) -> Option<Token> {
        loop {
            self.highest += 1;
            if let Some(task) = self.levels.get_mut(self.highest)?.1.pop_front() {
                return Some(task);
            }
        }
    }
}

impl DynPolicy for Levels {
    fn purge(&mut self, is_live: &dyn Fn(&Token) -> bool) {
        self.levels
            .iter_mut()
            .for_each(|(_, queue)| queue.retain(is_live));
    }

    fn reserve(&mut self, tokens: usize) {
        self.level_for(Attributes::default().priority)
            .reserve(tokens);
    }

    fn trim(&mut self, keep: usize) {
        for (_, queue) in &mut self.levels {
            queue.trim(keep);
        }
    }

    #[inline]
    fn push(&mut self, task: Token, _rank: i64) {
        match self.levels.get_mut(self.highest) {
            Some((priority, queue)) if *priority == task.priority() => queue.push_back(task),
            _ => self.level_for(task.priority()).push_back(task),
        }
    }

    #[inline]
    fn pop(&mut self) -> Option<Token> {
        self.levels
            .get_mut(self.highest)?
            .1
            .pop_front()
            .or_else(|| self.pop_lower())
    }
}
