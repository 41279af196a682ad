//! The draw behind [`Random`](super::Random).

use super::{Listing, Ready};
use crate::scheduler::context;
use crate::trim::Trim;

/// From this many tasks, each draw would wait on main memory three times. So a hand of them is
/// drawn and fetched together, which lets those waits overlap.
const CROWD: usize = 1 << 15;
const HAND: usize = 32;

pub(super) struct Urn {
    tasks: Vec<Ready>,
    /// Drawn already.
    hand: Vec<Ready>,
    rng: fastrand::Rng,
}

impl Urn {
    pub fn new(seed: u64) -> Self {
        Self {
            tasks: Vec::new(),
            hand: Vec::new(),
            rng: fastrand::Rng::with_seed(seed),
        }
    }

    /// There must be a task.
    #[inline]
    fn draw(&mut self) -> Ready {
        // Drawn as a `u64`, so that a seed means the same on every platform.
        let index = self.rng.u64(..self.tasks.len() as u64);
        self.tasks.swap_remove(index as usize)
    }

    #[inline(never)]
    fn draw_hand(&mut self) {
        for _ in 0..HAND {
            let task = self.draw();
            self.hand.push(task);
        }
        context::with_running(|core| core.map(|core| core.fetch(&self.hand)));
    }
}

impl Listing for Urn {
    fn purge(&mut self, is_good: &dyn Fn(&Ready) -> bool) {
        self.tasks.retain(is_good);
        self.hand.retain(is_good);
    }

    fn reserve(&mut self, tokens: usize) {
        self.tasks.reserve(tokens);
    }

    fn trim(&mut self, keep: usize) {
        self.tasks.trim(keep);
    }

    fn push(&mut self, task: Ready) {
        self.tasks.push(task);
    }

    fn pop(&mut self) -> Option<Ready> {
        if self.hand.is_empty() && self.tasks.len() >= CROWD {
            self.draw_hand();
        }
        if let Some(task) = self.hand.pop() {
            return Some(task);
        }
        if self.tasks.is_empty() {
            return None;
        }
        Some(self.draw())
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::rc::Rc;

    use super::CROWD;
    use crate::{Executor, policy};

    #[test]
    fn a_crowd_is_drawn_whole_and_in_the_order_of_its_seed() {
        let order_for = |seed| {
            let policy = policy::Random::new(seed);
            let executor = Executor::builder().policy(policy).build();
            let order = Rc::new(RefCell::new(Vec::new()));
            for index in 0..CROWD + 1_000 {
                let order = Rc::clone(&order);
                executor.spawn(async move { order.borrow_mut().push(index) });
            }
            executor.run_all().unwrap();
            order.take()
        };
        let mut order = order_for(1);
        assert!(order == order_for(1) && order[..100] != order_for(2)[..100]);
        order.sort_unstable();
        assert!(order.into_iter().eq(0..CROWD + 1_000));
    }
}
