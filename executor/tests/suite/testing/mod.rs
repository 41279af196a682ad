//! Seeded exploration.

mod explore;
mod failure_dumps;
