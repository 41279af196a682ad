//! The methods that several kinds of socket have. Each socket is a tuple struct of an `Evented`.

/// Methods that only call the one of the same name on the inner socket.
macro_rules! forward {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        $(#[$doc])*
        pub fn $name(&self, $($argument: $type),*) -> std::io::Result<$output> {
            self.0.$name($($argument),*)
        }
    )*};
}

/// An `async` method and its `try_` and `poll_` twins, which each make the call that is given.
macro_rules! transfer {
    ($($(#[$doc:meta])* $way:ident fn $name:ident / $try_name:ident / $poll_name:ident($($argument:ident: $type:ty),*) -> $output:ty = |$socket:ident| $call:expr;)*) => {$(
        $(#[$doc])*
        pub async fn $name(&self, $($argument: $type),*) -> std::io::Result<$output> {
            let $socket = &*self.0;
            self.0.waits.io(Way::$way, || $call).await
        }

        $(#[$doc])*
        ///
        #[doc = concat!("Unlike [`", stringify!($name), "`](Self::", stringify!($name), "), it never waits, and fails with `WouldBlock` instead.")]
        pub fn $try_name(&self, $($argument: $type),*) -> std::io::Result<$output> {
            let $socket = &*self.0;
            self.0.waits.try_io(Way::$way, || $call)
        }

        $(#[$doc])*
        ///
        #[doc = concat!("Where [`", stringify!($name), "`](Self::", stringify!($name), ") would wait, it returns `Pending`, and wakes the waker of `cx` later.")]
        pub fn $poll_name(&self, cx: &mut Context<'_>, $($argument: $type),*) -> Poll<std::io::Result<$output>> {
            let $socket = &*self.0;
            self.0.waits.poll_io(Way::$way, cx, || $call)
        }
    )*};
}

/// What every socket has. `$labels` name its waits in a dump.
macro_rules! socket {
    ($socket:ident, $holder:ident, $inner:ty, $std:ty, $address:ty, $labels:expr $(, $set_up:expr)?) => {
        impl $socket {
            #[track_caller]
            pub(super) fn register(socket: $inner) -> std::io::Result<Self> {
                Self::register_with(super::registration::current_reactor()?, socket)
            }

            fn register_with(reactor: std::sync::Arc<super::reactor::Reactor>, socket: $inner) -> std::io::Result<Self> {
                $holder::new(reactor, socket, $labels).map(Self)$(.inspect($set_up))?
            }

            /// Takes over a socket of the standard library, and makes it non-blocking.
            ///
            /// # Panics
            /// Outside an executor.
            #[track_caller]
            pub fn from_std(socket: $std) -> std::io::Result<Self> {
                socket.set_nonblocking(true)?;
                Self::register(<$inner>::from_std(socket))
            }

            /// Converts this to a socket of the standard library, which is still non-blocking, and
            /// belongs to no executor.
            pub fn into_std(self) -> std::io::Result<$std> {
                self.0.into_inner().map(Into::into)
            }

            forward! {
                /// The address that it is bound to.
                fn local_addr() -> $address;
                /// Reads and clears the socket's pending error.
                fn take_error() -> Option<std::io::Error>;
            }
        }

        impl std::fmt::Debug for $socket {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                <$inner>::fmt(&self.0, f)
            }
        }

        #[cfg(unix)]
        impl std::os::fd::AsFd for $socket {
            fn as_fd(&self) -> std::os::fd::BorrowedFd<'_> {
                self.0.as_fd()
            }
        }

        #[cfg(unix)]
        impl std::os::fd::AsRawFd for $socket {
            fn as_raw_fd(&self) -> std::os::fd::RawFd {
                self.0.as_raw_fd()
            }
        }

        #[cfg(windows)]
        impl std::os::windows::io::AsSocket for $socket {
            fn as_socket(&self) -> std::os::windows::io::BorrowedSocket<'_> {
                self.0.as_socket()
            }
        }
    };
}

/// Waiting for readiness, for use with the `try_` methods.
macro_rules! readiness {
    ($poll_read:ident, $poll_write:ident) => {
        /// Polls until a read may succeed, as [`readable`](Self::readable) waits.
        pub fn $poll_read(&self, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
            self.0.waits.poll_ready(Way::Read, cx)
        }

        /// Polls until a write may succeed, as [`writable`](Self::writable) waits.
        pub fn $poll_write(&self, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
            self.0.waits.poll_ready(Way::Write, cx)
        }

        /// Waits until a read may succeed. It may still fail with `WouldBlock`.
        pub async fn readable(&self) -> std::io::Result<()> {
            self.0.waits.ready(Way::Read).await
        }

        /// Waits until a write may succeed. It may still fail with `WouldBlock`.
        pub async fn writable(&self) -> std::io::Result<()> {
            self.0.waits.ready(Way::Write).await
        }
    };
}

/// `accept`, which gives a `$stream`.
macro_rules! listener {
    ($listener:ident, $stream:ident, $address:ty) => {
        impl $listener {
            /// Waits for a connection, and returns its stream and the peer's address.
            ///
            /// The stream belongs to the current executor, or to the listener's if there is none.
            ///
            /// A connection that has failed while it was queued is skipped. If the process is out
            /// of descriptors, this fails and the connection stays queued: wait a little before
            /// trying again.
            pub async fn accept(&self) -> std::io::Result<($stream, $address)> {
                self.0.waits.io(Way::Read, || self.accept_now()).await
            }

            /// Polls for a connection, as [`accept`](Self::accept) waits for one.
            pub fn poll_accept(
                &self,
                cx: &mut Context<'_>,
            ) -> Poll<std::io::Result<($stream, $address)>> {
                self.0.waits.poll_io(Way::Read, cx, || self.accept_now())
            }

            fn accept_now(&self) -> std::io::Result<($stream, $address)> {
                let reactor = self.0.waits.reactor_for_accepted()?;
                let skip = |error| super::calls::skip_failed_connection(self.into(), error);
                let (stream, address) = self.0.accept().map_err(skip)?;
                Ok(($stream::register_with(reactor, stream)?, address))
            }
        }
    };
}

/// Reading and writing bytes. What the stream holds has `read_now` and `write_now`, which each make one
/// try, and `poll_flush`.
macro_rules! stream {
    ($stream:ident, $address:ty) => {
        impl $stream {
            readiness!(poll_read_ready, poll_write_ready);

            forward! {
                /// The address of the other end.
                fn peer_addr() -> $address;
                /// Ends reading, writing or both. `AsyncWrite`'s `close` ends writing.
                fn shutdown(how: std::net::Shutdown) -> ();
            }

            /// Reads what has arrived, or fails with `WouldBlock`.
            pub fn try_read(&self, buffer: &mut [u8]) -> std::io::Result<usize> {
                self.0.waits.try_io(Way::Read, || self.0.read_now(buffer))
            }

            /// Writes what fits, or fails with `WouldBlock`.
            pub fn try_write(&self, buffer: &[u8]) -> std::io::Result<usize> {
                self.try_write_vectored(&[IoSlice::new(buffer)])
            }

            /// Writes what fits from several buffers in one call, or fails with `WouldBlock`.
            pub fn try_write_vectored(&self, buffers: &[IoSlice<'_>]) -> std::io::Result<usize> {
                self.0.waits.try_io(Way::Write, || self.0.write_now(buffers))
            }

            /// Returns a reader and a writer that borrow the stream. Each is a plain reference to
            /// it.
            ///
            /// With futures' `AsyncReadExt` in scope, `stream.split()` calls that trait's method,
            /// which takes the stream. Write `(&stream, &stream)` there.
            pub fn split(&self) -> (&Self, &Self) {
                (self, self)
            }

            /// Splits the stream into a reader and a writer that can go to different tasks, on any
            /// threads.
            pub fn into_split(self) -> (super::OwnedReadHalf<Self>, super::OwnedWriteHalf<Self>) {
                super::split::split(self, |stream| _ = stream.shutdown(std::net::Shutdown::Write))
            }
        }

        impl super::OwnedReadHalf<$stream> {
            stream!(@half $address);

            /// Waits until a read may succeed. It may still fail with `WouldBlock`.
            pub async fn readable(&self) -> std::io::Result<()> {
                self.as_ref().readable().await
            }

            /// Reads what has arrived, or fails with `WouldBlock`.
            pub fn try_read(&self, buffer: &mut [u8]) -> std::io::Result<usize> {
                self.as_ref().try_read(buffer)
            }
        }

        impl super::OwnedWriteHalf<$stream> {
            stream!(@half $address);

            /// Waits until a write may succeed. It may still fail with `WouldBlock`.
            pub async fn writable(&self) -> std::io::Result<()> {
                self.as_ref().writable().await
            }

            /// Writes what fits, or fails with `WouldBlock`.
            pub fn try_write(&self, buffer: &[u8]) -> std::io::Result<usize> {
                self.as_ref().try_write(buffer)
            }
        }

        stream!(@traits $stream);
        stream!(@traits &$stream);
    };
    (@half $address:ty) => {
        /// The address of this end.
        pub fn local_addr(&self) -> std::io::Result<$address> {
            self.as_ref().local_addr()
        }

        /// The address of the other end.
        pub fn peer_addr(&self) -> std::io::Result<$address> {
            self.as_ref().peer_addr()
        }
    };
    (@traits $stream:ty) => {
        impl futures_io::AsyncRead for $stream {
            #[inline]
            fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<std::io::Result<usize>> {
                self.0.waits.poll_io(Way::Read, cx, || self.0.read_now(buffer))
            }
        }

        impl futures_io::AsyncWrite for $stream {
            #[inline]
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &[u8]) -> Poll<std::io::Result<usize>> {
                self.poll_write_vectored(cx, &[IoSlice::new(buffer)])
            }

            fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context<'_>, buffers: &[IoSlice<'_>]) -> Poll<std::io::Result<usize>> {
                self.0.waits.poll_io(Way::Write, cx, || self.0.write_now(buffers))
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
                self.0.poll_flush(cx)
            }

            fn poll_close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
                std::task::ready!(self.0.poll_flush(cx))?;
                Poll::Ready(super::calls::ended_writing(self.shutdown(std::net::Shutdown::Write)))
            }
        }
    };
}

/// Sending and receiving on a datagram socket, but for `send_to`, whose address differs.
macro_rules! datagram {
    ($socket:ident, $address:ty) => {
        impl $socket {
            readiness!(poll_recv_ready, poll_send_ready);

            forward! {
                /// The address that it is connected to.
                fn peer_addr() -> $address;
            }

            transfer! {
                /// Sends a datagram to the address that it is connected to.
                Write fn send / try_send / poll_send(buffer: &[u8]) -> usize = |socket| socket.send(buffer);
                /// Receives a datagram. What does not fit in `buffer` is lost.
                Read fn recv / try_recv / poll_recv(buffer: &mut [u8]) -> usize =
                    |socket| super::calls::receive(buffer, |buffer| Ok((socket.recv(buffer)?, ()))).map(|(len, ())| len);
                /// Receives a datagram, and its sender's address. What does not fit in `buffer` is lost.
                Read fn recv_from / try_recv_from / poll_recv_from(buffer: &mut [u8]) -> (usize, $address) =
                    |socket| super::calls::receive(buffer, |buffer| socket.recv_from(buffer));
            }
        }
    };
}

pub(super) use {datagram, forward, listener, readiness, socket, stream, transfer};
