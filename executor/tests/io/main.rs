//! Sockets, blocking jobs and signals. Every socket is on loopback, or is a pair.

#![cfg(all(unix, feature = "net", feature = "signal", feature = "time"))]

mod blocking;
mod child;
mod datagrams;
mod failures;
mod reactor;
mod signals;
mod sockets;
