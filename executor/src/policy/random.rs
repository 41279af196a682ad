//! The draw behind [`Random`](super::Random).

use super::{DynPolicy, Token};
use crate::base::Trim;

pub(super) struct RandomQueue {
    tasks: Vec<Token>,
    rng: fastrand::Rng,
}

impl RandomQueue {
    pub fn new(seed: u64) -> Self {
        let (tasks, rng) = (Vec::new(), fastrand::Rng::with_seed(seed));
        Self { tasks, rng }
    }
}

impl DynPolicy for RandomQueue {
    fn purge(&mut self, is_live: &dyn Fn(&Token) -> bool) {
        self.tasks.retain(is_live);
    }

    fn reserve(&mut self, tokens: usize) {
        self.tasks.reserve(tokens);
    }

    fn trim(&mut self, keep: usize) {
        self.tasks.trim(keep);
    }

    fn push(&mut self, task: Token, _rank: i64) {
        self.tasks.push(task);
    }

    fn pop(&mut self) -> Option<Token> {
        // The index is drawn as a `u64`, so that a seed means the same on every platform.
        let len = self.tasks.len() as u64;
        (len != 0).then(|| self.tasks.swap_remove(self.rng.u64(..len) as usize))
    }
}
