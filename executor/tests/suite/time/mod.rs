//! Timers and the three clocks.

mod clocks;
mod fairness;
mod instant;
mod interval;
mod model;
mod moving;
mod pause;
mod sleep;
mod timeout;
