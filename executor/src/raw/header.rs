//! The fixed part of a task.

use std::cell::Cell;
use std::panic::Location;

use super::payload::Vtable;
use crate::base::{FlagCell, Flags, Id, LaneId, Slot};

/// What the payload holds (rule 5).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Stage {
    Future,
    Busy,
    Output,
    Failed,
    Empty,
}

/// The public fields belong to the scheduler, and safety depends on none of them.
#[repr(C, align(8))]
pub(crate) struct Header {
    /// First, because a vacant block keeps its free-list link here.
    pub(super) vtable: &'static Vtable,
    pub id: Id,
    pub location: &'static Location<'static>,
    pub(super) slot: Slot,
    pub attributes: Cell<Attributes>,
    // The last four start as constants, which one aligned store writes.
    pub flags: FlagCell,
    pub(super) refs: Cell<u8>,
    pub(super) stage: Cell<Stage>,
    /// The slot of the task that joins this one, or zero; or see [`Flags::EXTRAS`].
    pub link: Cell<u32>,
}

/// What decides a task's order among the others. A child starts with a copy of its parent's.
#[derive(Clone, Copy)]
#[repr(C, align(4))]
pub(crate) struct Attributes {
    pub lane: LaneId,
    pub priority: u8,
    /// Changes with each token issued for the task, so that only the newest one is honoured. A
    /// task that keeps its place in a stack has no token, and counts its forced yields here.
    pub token_version: u8,
}

impl Default for Attributes {
    #[inline]
    fn default() -> Self {
        Self {
            lane: LaneId::DEFAULT,
            priority: 128,
            token_version: 0,
        }
    }
}

const _: () = assert!(size_of::<Header>() <= 40);

impl Header {
    #[inline]
    pub fn slot(&self) -> Slot {
        self.slot
    }

    #[inline]
    pub fn lane(&self) -> LaneId {
        self.attributes.get().lane
    }

    #[inline]
    pub fn priority(&self) -> u8 {
        self.attributes.get().priority
    }
}

/// What the scheduler decides about a new task.
#[derive(Clone, Copy)]
pub(crate) struct NewTask {
    pub location: &'static Location<'static>,
    pub flags: Flags,
    pub attributes: Attributes,
}
