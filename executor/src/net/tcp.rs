//! TCP.

use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::ToSocketAddrs;
use super::address::try_each;
use super::evented::{Evented, Way};
use super::methods::{forward, listener, readiness, socket, stream};

/// A TCP socket that accepts connections. Dropping it closes it.
pub struct TcpListener(Evented<mio::net::TcpListener>);

socket!(
    TcpListener,
    mio::net::TcpListener,
    std::net::TcpListener,
    SocketAddr,
    ["TcpListener::accept"; 2]
);
listener!(TcpListener, TcpStream, SocketAddr);

impl TcpListener {
    /// Listens on the first of the addresses that works. Port 0 means any free port.
    pub async fn bind(addresses: impl ToSocketAddrs) -> io::Result<Self> {
        try_each(addresses, async |address| {
            Self::register(mio::net::TcpListener::bind(address)?)
        })
        .await
    }
}

/// A TCP connection. Dropping it closes it.
pub struct TcpStream(Evented<mio::net::TcpStream>);

socket!(
    TcpStream,
    mio::net::TcpStream,
    std::net::TcpStream,
    SocketAddr,
    ["TcpStream::read", "TcpStream::write"],
    watch_bytes_in_transit
);
stream!(TcpStream, SocketAddr, true);

impl TcpStream {
    /// Connects to the first of the addresses that answers.
    pub async fn connect(addresses: impl ToSocketAddrs) -> io::Result<Self> {
        let connect = async |address| {
            let started = Self::register(mio::net::TcpStream::connect(address)?)?;
            started.connected().await
        };
        try_each(addresses, connect).await
    }

    /// Waits for data, and copies it without taking it from the stream.
    pub async fn peek(&self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.io(Way::Read, |stream| stream.peek(buffer)).await
    }

    forward! {
        /// Whether small writes are sent at once.
        fn nodelay() -> bool;
        /// Has small writes sent at once, and not gathered.
        fn set_nodelay(nodelay: bool) -> ();
        /// How many hops its packets may make.
        fn ttl() -> u32;
        /// Sets how many hops its packets may make.
        fn set_ttl(ttl: u32) -> ();
    }
}
