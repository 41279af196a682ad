//! Sockets. Each is on loopback, or is one of a pair.

mod datagrams;
mod reactor;
mod sockets;
