//! The descriptors that one reactor watches, as every thread may see and change them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Index;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use hashlink::LinkedHashMap;
use mio::{Interest, Token};

use super::direction::Direction;
use crate::base::trimmed_size;
use crate::wait::QueueId;

/// Urgent data stops a read short, so the reactor must hear of it.
#[cfg(target_os = "linux")]
pub(super) const INTERESTS: Interest = Interest::READABLE
    .add(Interest::WRITABLE)
    .add(Interest::PRIORITY);
#[cfg(not(target_os = "linux"))]
pub(super) const INTERESTS: Interest = Interest::READABLE.add(Interest::WRITABLE);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Way {
    Read,
    Write,
}

impl Way {
    pub const BOTH: [Self; 2] = [Self::Read, Self::Write];
}

/// What a socket and its reactor share.
#[derive(Default)]
pub(super) struct Descriptor {
    directions: [Direction; 2],
    /// What a dump calls a wait to read, and a wait to write.
    labels: [&'static str; 2],
    numbers: [OnceLock<QueueId>; 2],
    /// Whether it is on the list of those that the owner's tasks may be waiting for.
    pub is_listed: AtomicBool,
    /// How many times in a row it has had to back off.
    pub back_offs: AtomicU32,
    /// This is set for a TCP stream, and is open for as long as the reactor watches it.
    #[cfg(target_os = "linux")]
    pub tcp_stream: OnceLock<std::os::fd::RawFd>,
    /// This is set for a TCP stream under io_uring.
    #[cfg(all(feature = "io-uring", target_os = "linux"))]
    pub connection: OnceLock<std::sync::Weak<super::uring::Connection>>,
}

impl Descriptor {
    /// The label and the number by which a dump knows one way's waiters.
    pub fn name(&self, way: Way) -> (&'static str, QueueId) {
        let number = self.numbers[way as usize].get_or_init(QueueId::next);
        (self.labels[way as usize], *number)
    }
}

impl Index<Way> for Descriptor {
    type Output = Direction;

    #[inline]
    fn index(&self, way: Way) -> &Direction {
        &self.directions[way as usize]
    }
}

pub(super) struct Descriptors {
    pub registry: mio::Registry,
    by_token: LinkedHashMap<Token, Arc<Descriptor>>,
    /// Tokens are not reused, so an event that is on its way cannot reach a later socket.
    last_token: usize,
    /// When to wake a direction although no event has come.
    retries: BinaryHeap<Reverse<(Instant, Token, Way)>>,
}

impl Descriptors {
    /// The token of the descriptor that ends a sleep.
    pub const INTERRUPT: Token = Token(0);
    /// The token of the descriptor that tells of work in io_uring, which only the owner can do.
    pub const RING: Token = Token(1);

    pub fn new(registry: mio::Registry) -> Self {
        Self {
            registry,
            by_token: LinkedHashMap::new(),
            last_token: 0,
            retries: BinaryHeap::new(),
        }
    }

    pub fn add(&mut self, labels: [&'static str; 2]) -> (Token, Arc<Descriptor>) {
        let mut token = Self::INTERRUPT;
        // The count can wrap where it has 32 bits.
        while token <= Self::RING || self.by_token.contains_key(&token) {
            self.last_token = self.last_token.wrapping_add(1);
            token = Token(self.last_token);
        }
        let descriptor = Arc::new(Descriptor {
            labels,
            ..Descriptor::default()
        });
        self.by_token.insert(token, Arc::clone(&descriptor));
        (token, descriptor)
    }

    pub fn remove(&mut self, token: Token) {
        self.by_token.remove(&token);
    }

    pub fn get(&self, token: Token) -> Option<&Arc<Descriptor>> {
        self.by_token.get(&token)
    }

    pub fn len(&self) -> usize {
        self.by_token.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Descriptor>> {
        self.by_token.values()
    }

    pub fn retry_at(&mut self, time: Instant, token: Token, way: Way) {
        self.retries.push(Reverse((time, token, way)));
    }

    pub fn next_retry(&self) -> Option<Instant> {
        self.retries.peek().map(|&Reverse((time, ..))| time)
    }

    pub fn pop_retry(&mut self) -> Option<(&Arc<Descriptor>, Way)> {
        let Reverse((_, token, way)) = self.retries.pop()?;
        Some((self.get(token)?, way))
    }

    pub fn trim(&mut self, capacity: usize) {
        if trimmed_size(self.by_token.capacity(), self.len(), capacity).is_some() {
            self.by_token.shrink_to_fit();
        }
        if self.retries.is_empty() {
            self.retries.shrink_to(capacity);
        }
    }
}
