//! Seeded exploration, and comparing policies.

mod compare;
mod explore;
mod failure_dumps;
mod trust;
