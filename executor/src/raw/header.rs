//! The fixed part of a task.

use std::cell::Cell;
use std::panic::Location;

use super::payload::Vtable;
use crate::flags::{FlagCell, Flags};
use crate::key::{Id, LaneId, Slot};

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
    /// The slot of the task that joins this one, or zero; or see [`Flags::EXTRAS`].
    pub link: Cell<u32>,
    pub flags: FlagCell,
    pub(super) refs: Cell<u8>,
    pub(super) stage: Cell<Stage>,
    pub lane: LaneId,
    pub priority: Cell<u8>,
    /// Counts the tokens issued for this task, so that only the newest one is honoured.
    pub stamp: Cell<u8>,
}

const _: () = assert!(size_of::<Header>() <= 40);

impl Header {
    #[inline]
    pub fn slot(&self) -> Slot {
        self.slot
    }
}

/// What the scheduler decides about a new task.
#[derive(Clone, Copy)]
pub(crate) struct Birth {
    pub location: &'static Location<'static>,
    pub flags: Flags,
    pub lane: LaneId,
    pub priority: u8,
}
