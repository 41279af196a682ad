//! The draw behind [`Random`](super::Random).

use super::{Listing, Ready};

pub(super) struct Urn {
    tasks: Vec<Ready>,
    reserved: usize,
    rng: fastrand::Rng,
}

impl Urn {
    pub fn new(seed: u64) -> Self {
        Self {
            tasks: Vec::new(),
            reserved: 0,
            rng: fastrand::Rng::with_seed(seed),
        }
    }
}

impl Listing for Urn {
    fn purge(&mut self, is_good: &dyn Fn(&Ready) -> bool) {
        self.tasks.retain(is_good);
    }

    fn reserve(&mut self, tokens: usize) {
        self.reserved = tokens;
        self.tasks.reserve(tokens);
    }

    fn push(&mut self, task: Ready) {
        self.tasks.push(task);
    }

    fn pop(&mut self) -> Option<Ready> {
        if self.tasks.is_empty() {
            self.tasks.shrink_to(self.reserved.max(super::KEPT_TOKENS));
            return None;
        }
        // Drawn as a `u64`, so that a seed means the same on every platform.
        let index = self.rng.u64(..self.tasks.len() as u64);
        Some(self.tasks.swap_remove(index as usize))
    }
}
