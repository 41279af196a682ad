//! A TCP socket's settings, from before it listens or connects.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::time::Duration;

use socket2::{Domain, Protocol, Socket, Type};

use super::{TcpListener, TcpStream};

/// A TCP socket that does not yet listen or connect, so that its options can be set first.
///
/// ```
/// use fred_executor::net::TcpSocket;
///
/// fred_executor::run(async {
///     let socket = TcpSocket::new_v4()?;
///     socket.set_reuseaddr(true)?;
///     socket.bind("127.0.0.1:0".parse().unwrap())?;
///     let listener = socket.listen(64)?;
///     let client = TcpSocket::new_v4()?.connect(listener.local_addr()?).await?;
///     assert_eq!(listener.accept().await?.1, client.local_addr()?);
///     std::io::Result::Ok(())
/// })
/// .unwrap();
/// ```
#[derive(Debug)]
pub struct TcpSocket(Socket);

/// A getter and a setter for each option, which call socket2's.
macro_rules! options {
    ($($(#[$attribute:meta])* $about:literal $get:ident / $set:ident: $type:ty = $inner_get:ident / $inner_set:ident;)*) => {$(
        #[doc = concat!("Tells ", $about)]
        $(#[$attribute])*
        pub fn $get(&self) -> io::Result<$type> {
            self.0.$inner_get().map(|value| value as $type)
        }

        #[doc = concat!("Sets ", $about)]
        $(#[$attribute])*
        pub fn $set(&self, value: $type) -> io::Result<()> {
            self.0.$inner_set(value as _)
        }
    )*};
}

impl TcpSocket {
    /// A socket for IPv4.
    pub fn new_v4() -> io::Result<Self> {
        Self::new(Domain::IPV4)
    }

    /// A socket for IPv6.
    pub fn new_v6() -> io::Result<Self> {
        Self::new(Domain::IPV6)
    }

    pub(super) fn for_address(address: SocketAddr) -> io::Result<Self> {
        Self::new(Domain::for_address(address))
    }

    fn new(domain: Domain) -> io::Result<Self> {
        Socket::new(domain, Type::STREAM, Some(Protocol::TCP)).map(Self)
    }

    /// Takes over a socket that another library has made, and that is not connected.
    pub fn from_std_stream(stream: std::net::TcpStream) -> Self {
        Self(stream.into())
    }

    options! {
        "whether it may bind to an address that closed connections still hold."
        reuseaddr / set_reuseaddr: bool = reuse_address / set_reuse_address;
        #[cfg(all(unix, not(any(target_os = "solaris", target_os = "illumos"))))]
        "whether several sockets may listen on one port, and share its connections."
        reuseport / set_reuseport: bool = reuse_port / set_reuse_port;
        "whether a silent connection is probed, so that a peer that has vanished is noticed."
        keepalive / set_keepalive: bool = keepalive / set_keepalive;
        "whether small writes are sent at once, and not gathered."
        nodelay / set_nodelay: bool = tcp_nodelay / set_tcp_nodelay;
        "the size in bytes of the system's buffer for sending. Linux doubles what it is given."
        send_buffer_size / set_send_buffer_size: u32 = send_buffer_size / set_send_buffer_size;
        "the size in bytes of the system's buffer for receiving. Linux doubles what it is given."
        recv_buffer_size / set_recv_buffer_size: u32 = recv_buffer_size / set_recv_buffer_size;
        "how long closing may wait for unsent bytes. See [`TcpStream::set_linger`]."
        linger / set_linger: Option<Duration> = linger / set_linger;
    }

    /// Restricts the socket to the network interface of this name. `None` lifts the restriction.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    pub fn bind_device(&self, interface: Option<&[u8]>) -> io::Result<()> {
        self.0.bind_device(interface)
    }

    /// Binds the socket to a local address. Port 0 means any free port.
    pub fn bind(&self, address: SocketAddr) -> io::Result<()> {
        self.0.bind(&address.into())
    }

    /// The address that it is bound to.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        let address = self.0.local_addr()?.as_socket();
        address.ok_or_else(|| io::Error::new(ErrorKind::InvalidInput, "this is not a TCP socket"))
    }

    /// Reads and clears the socket's pending error.
    pub fn take_error(&self) -> io::Result<Option<io::Error>> {
        self.0.take_error()
    }

    /// Starts to listen. Up to `backlog` connections may wait to be accepted, or the system's limit if
    /// that is lower.
    #[track_caller]
    pub fn listen(self, backlog: u32) -> io::Result<TcpListener> {
        self.0.listen(backlog.try_into().unwrap_or(i32::MAX))?;
        TcpListener::from_std(self.0.into())
    }

    /// Connects to `address`.
    pub async fn connect(self, address: SocketAddr) -> io::Result<TcpStream> {
        self.0.set_nonblocking(true)?;
        match self.0.connect(&address.into()) {
            #[cfg(unix)]
            Err(error) if error.raw_os_error() == Some(libc::EINPROGRESS) => {}
            #[cfg(windows)]
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            outcome => outcome?,
        }
        TcpStream::register(mio::net::TcpStream::from_std(self.0.into()))?
            .connected()
            .await
    }
}

#[cfg(unix)]
impl std::os::fd::AsFd for TcpSocket {
    fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(unix)]
impl std::os::fd::AsRawFd for TcpSocket {
    fn as_raw_fd(&self) -> std::os::fd::RawFd {
        self.0.as_raw_fd()
    }
}

#[cfg(windows)]
impl std::os::windows::io::AsSocket for TcpSocket {
    fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
        self.0.as_socket()
    }
}
