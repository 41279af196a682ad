//! Which tokens descend from which.
//!
//! A tree is stored as its Euler tour, a circular linked list in which each node has an opening and
//! a closing marker, with the markers of its descendants between them. Unlinking a node's two
//! markers thus hands its children to its parent in constant time, and nothing needs recursion.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::node::Node;
use crate::shrink;

/// One of the two markers of an entry: twice the entry's index, plus one for the closing marker.
#[derive(Clone, Copy, Default, PartialEq)]
struct Marker(usize);

impl Marker {
    fn pair(index: usize) -> [Self; 2] {
        [Self(2 * index), Self(2 * index + 1)]
    }

    fn index(self) -> usize {
        self.0 / 2
    }
}

#[derive(Clone, Copy, Default)]
struct Link {
    previous: Marker,
    next: Marker,
}

struct Entry {
    node: Arc<Node>,
    links: [Link; 2],
}

/// The nodes under one root that have a token and are not cancelled. It stays empty until the root
/// has a child, so a lone token allocates nothing here.
#[derive(Default)]
pub(super) struct Tree {
    /// The entries have no gaps, so that the vector can shrink. Each node knows its index.
    entries: Vec<Entry>,
}

impl Tree {
    /// Adds `child` after the other children of `parent`, which must not be cancelled.
    pub fn insert(&mut self, parent: &Arc<Node>, child: &Arc<Node>) {
        if self.entries.is_empty() {
            let [open, close] = self.push(parent);
            self.connect([open, close, open]);
        }
        let [_, end] = Marker::pair(index_of(parent));
        let previous = self.link(end).previous;
        let [open, close] = self.push(child);
        self.connect([previous, open, close, end]);
    }

    /// Removes `node`, which must not be cancelled, and hands its children to its parent.
    pub fn remove(&mut self, node: &Node) {
        if !self.entries.is_empty() {
            self.swap_remove(index_of(node));
        }
    }

    /// Removes the oldest child of `parent`, whose own children take its position. Repeating this
    /// yields every descendant, parents first.
    pub fn pop_child(&mut self, parent: &Node) -> Option<Arc<Node>> {
        let [open, close] = Marker::pair(index_of(parent));
        let first = self.entries.get(open.index())?.links[0].next;
        (first != close).then(|| self.swap_remove(first.index()))
    }

    fn push(&mut self, node: &Arc<Node>) -> [Marker; 2] {
        let index = self.entries.len();
        node.index.store(index, Ordering::Relaxed);
        self.entries.push(Entry {
            node: Arc::clone(node),
            links: Default::default(),
        });
        Marker::pair(index)
    }

    fn swap_remove(&mut self, index: usize) -> Arc<Node> {
        for marker in Marker::pair(index) {
            let Link { previous, next } = *self.link(marker);
            self.connect([previous, next]);
        }
        let last = self.entries.len() - 1;
        if index != last {
            for (from, to) in Marker::pair(last).into_iter().zip(Marker::pair(index)) {
                let Link { previous, next } = *self.link(from);
                self.connect([previous, to, next]);
            }
            let moved = &self.entries[last].node;
            moved.index.store(index, Ordering::Relaxed);
            self.entries[last].links = self.entries[index].links;
        }
        let removed = self.entries.swap_remove(index);
        shrink::vec(&mut self.entries);
        removed.node
    }

    /// Makes each of `markers` follow the one before it.
    fn connect<const N: usize>(&mut self, markers: [Marker; N]) {
        for pair in markers.windows(2) {
            self.link(pair[0]).next = pair[1];
            self.link(pair[1]).previous = pair[0];
        }
    }

    fn link(&mut self, marker: Marker) -> &mut Link {
        &mut self.entries[marker.index()].links[marker.0 % 2]
    }
}

fn index_of(node: &Node) -> usize {
    node.index.load(Ordering::Relaxed)
}
