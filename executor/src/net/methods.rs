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

/// An `async` method and its `try_` and `poll_` twins, which each call the inner socket's.
macro_rules! transfer {
    ($($(#[$doc:meta])* $way:ident fn $name:ident / $try_name:ident / $poll_name:ident($($argument:ident: $type:ty),*) -> $output:ty;)*) => {$(
        $(#[$doc])*
        pub async fn $name(&self, $($argument: $type),*) -> std::io::Result<$output> {
            self.0.io(Way::$way, |socket| socket.$name($($argument),*)).await
        }

        #[doc = concat!("As [`", stringify!($name), "`](Self::", stringify!($name), "), but fails with `WouldBlock` where that waits.")]
        pub fn $try_name(&self, $($argument: $type),*) -> std::io::Result<$output> {
            self.0.try_io(Way::$way, |socket| socket.$name($($argument),*))
        }

        #[doc = concat!("Polls as [`", stringify!($name), "`](Self::", stringify!($name), ") does.")]
        pub fn $poll_name(&self, cx: &mut Context<'_>, $($argument: $type),*) -> Poll<std::io::Result<$output>> {
            self.0.poll_io(Way::$way, cx, |socket| socket.$name($($argument),*))
        }
    )*};
}

/// What every socket has. `$labels` name its waits in a dump.
macro_rules! socket {
    ($socket:ident, $inner:ty, $std:ty, $address:ty, $labels:expr $(, $set_up:ident)?) => {
        impl $socket {
            #[track_caller]
            fn register(socket: $inner) -> std::io::Result<Self> {
                Evented::new(socket, $labels)$(.map(Evented::$set_up))?.map(Self)
            }

            /// Takes over a standard socket, and makes it non-blocking.
            #[track_caller]
            pub fn from_std(socket: $std) -> std::io::Result<Self> {
                socket.set_nonblocking(true)?;
                Self::register(<$inner>::from_std(socket))
            }

            /// The standard socket, which is still non-blocking, and may go to another thread.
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
                (*self.0).fmt(f)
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
    };
}

/// Waiting for readiness, for use with the `try_` methods.
macro_rules! readiness {
    () => {
        /// Waits until a read may succeed. It may still fail with `WouldBlock`.
        pub async fn readable(&self) -> std::io::Result<()> {
            self.0.ready(Way::Read).await
        }

        /// Waits until a write may succeed. It may still fail with `WouldBlock`.
        pub async fn writable(&self) -> std::io::Result<()> {
            self.0.ready(Way::Write).await
        }
    };
}

/// `accept`, which gives a `$stream`.
macro_rules! listener {
    ($listener:ident, $stream:ident, $address:ty) => {
        impl $listener {
            /// Waits for a connection.
            ///
            /// Out of descriptors, it fails, and the connection stays queued: wait a little before
            /// trying again.
            pub async fn accept(&self) -> std::io::Result<($stream, $address)> {
                let (stream, address) = self.0.io(Way::Read, |listener| listener.accept()).await?;
                Ok(($stream::register(stream)?, address))
            }

            /// Polls as [`accept`](Self::accept) does.
            pub fn poll_accept(
                &self,
                cx: &mut Context<'_>,
            ) -> Poll<std::io::Result<($stream, $address)>> {
                let (stream, address) =
                    std::task::ready!(self.0.poll_io(Way::Read, cx, |listener| listener.accept()))?;
                Poll::Ready($stream::register(stream).map(|stream| (stream, address)))
            }
        }
    };
}

/// Reading and writing bytes. `$short_is_final` says that a short transfer means the next would block.
macro_rules! stream {
    ($stream:ident, $address:ty, $short_is_final:expr) => {
        impl $stream {
            /// Waits for the connection that has been started on this socket.
            async fn connected(self) -> std::io::Result<Self> {
                self.0.connected(|stream| stream.take_error(), |stream| stream.peer_addr()).await.map(Self)
            }

            readiness!();

            forward! {
                /// The address of the other end.
                fn peer_addr() -> $address;
                /// Ends reading, writing or both. `AsyncWrite`'s `close` ends writing.
                fn shutdown(how: std::net::Shutdown) -> ();
            }

            /// Reads what has arrived, or fails with `WouldBlock`.
            pub fn try_read(&self, buffer: &mut [u8]) -> std::io::Result<usize> {
                self.0.try_io(Way::Read, |mut stream| stream.read(buffer))
            }

            /// Writes what fits, or fails with `WouldBlock`.
            pub fn try_write(&self, buffer: &[u8]) -> std::io::Result<usize> {
                self.0.try_io(Way::Write, |mut stream| stream.write(buffer))
            }

            /// As [`try_write`](Self::try_write), from several buffers in one call.
            pub fn try_write_vectored(&self, buffers: &[std::io::IoSlice<'_>]) -> std::io::Result<usize> {
                self.0.try_io(Way::Write, |mut stream| stream.write_vectored(buffers))
            }

            /// Polls as [`readable`](Self::readable) does.
            pub fn poll_read_ready(&self, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
                self.0.poll_ready(Way::Read, cx)
            }

            /// Polls as [`writable`](Self::writable) does.
            pub fn poll_write_ready(&self, cx: &mut Context<'_>) -> Poll<std::io::Result<()>> {
                self.0.poll_ready(Way::Write, cx)
            }

            /// A reader and a writer that borrow the stream. A reference to it is both.
            ///
            /// With futures' `AsyncReadExt` in scope, `stream.split()` calls that trait's method,
            /// which takes the stream. Write `(&stream, &stream)` there.
            pub fn split(&self) -> (&Self, &Self) {
                (self, self)
            }

            /// A reader and a writer that can go to different tasks.
            pub fn into_split(self) -> (super::OwnedReadHalf<Self>, super::OwnedWriteHalf<Self>) {
                super::split::split(self, |stream| _ = stream.shutdown(std::net::Shutdown::Write))
            }

            #[inline]
            fn note_transfer(&self, way: Way, wanted: usize, polled: Poll<std::io::Result<usize>>) -> Poll<std::io::Result<usize>> {
                if $short_is_final && matches!(polled, Poll::Ready(Ok(moved)) if 0 < moved && moved < wanted) {
                    self.0.note_short(way);
                }
                polled
            }
        }

        stream!(@traits $stream);
        stream!(@traits &$stream);
    };
    (@traits $stream:ty) => {
        impl futures_io::AsyncRead for $stream {
            #[inline]
            fn poll_read(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<std::io::Result<usize>> {
                let polled = self.0.poll_io(Way::Read, cx, |mut stream| stream.read(buffer));
                self.note_transfer(Way::Read, buffer.len(), polled)
            }
        }

        impl futures_io::AsyncWrite for $stream {
            #[inline]
            fn poll_write(self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &[u8]) -> Poll<std::io::Result<usize>> {
                let polled = self.0.poll_io(Way::Write, cx, |mut stream| stream.write(buffer));
                self.note_transfer(Way::Write, buffer.len(), polled)
            }

            fn poll_write_vectored(self: Pin<&mut Self>, cx: &mut Context<'_>, buffers: &[std::io::IoSlice<'_>]) -> Poll<std::io::Result<usize>> {
                self.0.poll_io(Way::Write, cx, |mut stream| stream.write_vectored(buffers))
            }

            fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
                Poll::Ready(Ok(()))
            }

            fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
                Poll::Ready(self.0.shutdown(std::net::Shutdown::Write))
            }
        }
    };
}

/// Sending and receiving on a datagram socket, but for `send_to`, whose address differs.
macro_rules! datagram {
    ($socket:ident, $address:ty) => {
        impl $socket {
            readiness!();

            forward! {
                /// The address that it is connected to.
                fn peer_addr() -> $address;
            }

            transfer! {
                /// Sends a datagram to the address that it is connected to.
                Write fn send / try_send / poll_send(buffer: &[u8]) -> usize;
                /// Receives a datagram. What does not fit in `buffer` is lost.
                Read fn recv / try_recv / poll_recv(buffer: &mut [u8]) -> usize;
                /// Receives a datagram, and its sender's address. What does not fit in `buffer` is lost.
                Read fn recv_from / try_recv_from / poll_recv_from(buffer: &mut [u8]) -> (usize, $address);
            }
        }
    };
}

pub(super) use {datagram, forward, listener, readiness, socket, stream, transfer};
