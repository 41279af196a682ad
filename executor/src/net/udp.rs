//! UDP.

use std::future::ready;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::{Context, Poll};

use super::ToSocketAddrs;
use super::address::try_each;
use super::descriptors::Way;
use super::evented::Evented;
use super::methods::{datagram, forward, readiness, socket, transfer};

/// A UDP socket. Dropping it closes it.
pub struct UdpSocket(Evented<mio::net::UdpSocket>);

socket!(
    UdpSocket,
    Evented,
    mio::net::UdpSocket,
    std::net::UdpSocket,
    SocketAddr,
    ["UdpSocket::recv", "UdpSocket::send"]
);
datagram!(UdpSocket, SocketAddr);

impl UdpSocket {
    /// Binds to the first of the addresses that works. Port 0 means any free port.
    pub async fn bind(addresses: impl ToSocketAddrs) -> io::Result<Self> {
        let bind = |address| mio::net::UdpSocket::bind(address).and_then(Self::register);
        try_each(addresses, |address| ready(bind(address))).await
    }

    /// Sets the one peer that the socket sends to and receives from: the first of the addresses
    /// that works.
    pub async fn connect(&self, addresses: impl ToSocketAddrs) -> io::Result<()> {
        try_each(addresses, |address| ready(self.0.connect(address))).await
    }

    /// Sends a datagram to the first of the addresses that it can be sent to.
    pub async fn send_to(&self, buffer: &[u8], addresses: impl ToSocketAddrs) -> io::Result<usize> {
        let send = |address| {
            self.0
                .waits
                .io(Way::Write, move || self.0.send_to(buffer, address))
        };
        try_each(addresses, send).await
    }

    /// Sends a datagram to `address` without waiting, or fails with `WouldBlock`.
    pub fn try_send_to(&self, buffer: &[u8], address: SocketAddr) -> io::Result<usize> {
        self.0
            .waits
            .try_io(Way::Write, || self.0.send_to(buffer, address))
    }

    /// Polls to send a datagram to `address`.
    pub fn poll_send_to(
        &self,
        cx: &mut Context<'_>,
        buffer: &[u8],
        address: SocketAddr,
    ) -> Poll<io::Result<usize>> {
        self.0
            .waits
            .poll_io(Way::Write, cx, || self.0.send_to(buffer, address))
    }

    transfer! {
        /// Copies the next datagram and its sender's address, and leaves it to be received again.
        Read fn peek_from / try_peek_from / poll_peek_from(buffer: &mut [u8]) -> (usize, SocketAddr) =
            |socket| super::calls::receive(buffer, |buffer| socket.peek_from(buffer));
    }

    forward! {
        /// Whether it may send to a broadcast address.
        fn broadcast() -> bool;
        /// Sets whether it may send to a broadcast address.
        fn set_broadcast(on: bool) -> ();
        /// How many hops its packets may make.
        fn ttl() -> u32;
        /// Sets how many hops its packets may make.
        fn set_ttl(ttl: u32) -> ();
        /// Joins an IPv6 multicast group, on the interface of this index, or on any for zero.
        fn join_multicast_v6(group: &Ipv6Addr, interface: u32) -> ();
        /// Leaves an IPv6 multicast group.
        fn leave_multicast_v6(group: &Ipv6Addr, interface: u32) -> ();
    }

    /// Joins an IPv4 multicast group, on the interface with this address.
    pub fn join_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.0.join_multicast_v4(&group, &interface)
    }

    /// Leaves an IPv4 multicast group.
    pub fn leave_multicast_v4(&self, group: Ipv4Addr, interface: Ipv4Addr) -> io::Result<()> {
        self.0.leave_multicast_v4(&group, &interface)
    }
}
