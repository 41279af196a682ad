//! How a task is named in messages, and how it is found again.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use super::{Id, Key};

/// How messages name a task.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    pub id: Id,
    pub name: Option<Arc<str>>,
    pub location: &'static Location<'static>,
}

impl Identity {
    /// A new identity, for work that is not one of an executor's tasks.
    #[inline]
    pub fn new(name: Option<Arc<str>>, location: &'static Location<'static>) -> Self {
        let id = Id::next();
        Self { id, name, location }
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {}", self.id)?;
        if let Some(name) = &self.name {
            write!(f, " {name:?}")?;
        }
        write!(f, " (spawned at {})", self.location)
    }
}

/// Finds one task and no other: the key says where to look, and the id confirms it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TaskAddress {
    pub key: Key,
    pub id: Id,
}
