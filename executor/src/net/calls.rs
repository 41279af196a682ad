//! The system calls whose plain results would surprise a user.

use std::io::{self, ErrorKind, IoSlice};

use socket2::SockRef;

/// No datagram is longer than this.
const MAX_DATAGRAM: usize = 65_536;
/// Systems refuse a write from more buffers than this.
const MAX_BUFFERS: usize = 1024;

/// A write to a closed connection fails, and raises no SIGPIPE. Apple's systems set that for the socket.
#[cfg(all(unix, not(target_vendor = "apple")))]
const NO_SIGNAL: i32 = libc::MSG_NOSIGNAL;
#[cfg(target_vendor = "apple")]
const NO_SIGNAL: i32 = 0;

#[cfg(unix)]
pub(super) fn write(stream: &impl std::os::fd::AsFd, buffers: &[IoSlice<'_>]) -> io::Result<usize> {
    match buffers {
        [buffer] => SockRef::from(stream).send_with_flags(buffer, NO_SIGNAL),
        _ => SockRef::from(stream).send_vectored_with_flags(first_buffers(buffers), NO_SIGNAL),
    }
}

/// On Windows the call must be mio's, which listens again once one has blocked.
#[cfg(not(unix))]
pub(super) fn write(
    mut stream: &mio::net::TcpStream,
    buffers: &[IoSlice<'_>],
) -> io::Result<usize> {
    io::Write::write_vectored(&mut stream, first_buffers(buffers))
}

/// As many as one call takes. Empty ones at the start are skipped, or the call might write nothing.
fn first_buffers<'a, 'b>(buffers: &'a [IoSlice<'b>]) -> &'a [IoSlice<'b>] {
    let rest = &buffers[buffers
        .iter()
        .take_while(|buffer| buffer.is_empty())
        .count()..];
    &rest[..rest.len().min(MAX_BUFFERS)]
}

/// Takes the result of ending a stream's writing. If the connection is gone, that has been done.
pub(super) fn ended_writing(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::NotConnected | ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted
            ) =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}

/// Turns an error of `accept` into `Interrupted` if it is about one connection, which is gone, and not
/// about the listener. The caller then tries again.
pub(super) fn skip_failed_connection(listener: SockRef<'_>, error: io::Error) -> io::Error {
    let is_about_connection = match error.kind() {
        ErrorKind::ConnectionAborted | ErrorKind::ConnectionReset => true,
        ErrorKind::NetworkDown | ErrorKind::NetworkUnreachable | ErrorKind::HostUnreachable => {
            cfg!(target_os = "linux")
        }
        #[cfg(target_os = "linux")]
        _ => match error.raw_os_error() {
            Some(libc::EPROTO | libc::ENOPROTOOPT | libc::EHOSTDOWN | libc::ENONET) => true,
            // A socket of the wrong type gives this for ever.
            Some(libc::EOPNOTSUPP) => listener.is_listener().unwrap_or(false),
            _ => false,
        },
        #[cfg(not(target_os = "linux"))]
        _ => (listener, false).1,
    };
    if is_about_connection {
        ErrorKind::Interrupted.into()
    } else {
        error
    }
}

/// Receives a datagram, and drops what does not fit. Windows would report an error, and lose the sender.
pub(super) fn receive<A>(
    buffer: &mut [u8],
    receive: impl FnOnce(&mut [u8]) -> io::Result<(usize, A)>,
) -> io::Result<(usize, A)> {
    match cfg!(windows) && buffer.len() < MAX_DATAGRAM {
        true => receive_whole(buffer, receive),
        false => receive(buffer),
    }
}

fn receive_whole<A>(
    buffer: &mut [u8],
    receive: impl FnOnce(&mut [u8]) -> io::Result<(usize, A)>,
) -> io::Result<(usize, A)> {
    let mut whole = vec![0; MAX_DATAGRAM];
    let (len, sender) = receive(&mut whole)?;
    let len = len.min(buffer.len());
    buffer[..len].copy_from_slice(&whole[..len]);
    Ok((len, sender))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_whole_datagram_is_cut_to_fit_and_keeps_its_sender() {
        let as_windows_does = |buffer: &mut [u8]| {
            let fits = buffer.get_mut(..5).ok_or(io::Error::other("too long"))?;
            fits.copy_from_slice(b"hello");
            Ok((5, "sender"))
        };
        let mut buffer = [0; 2];
        assert_eq!(
            receive_whole(&mut buffer, as_windows_does).unwrap(),
            (2, "sender")
        );
        assert_eq!(&buffer, b"he");
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn accept_skips_a_connections_errors_and_not_the_listeners() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let datagram = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
        let is_skipped = |socket: SockRef<'_>, code| {
            skip_failed_connection(socket, io::Error::from_raw_os_error(code)).kind()
                == ErrorKind::Interrupted
        };
        use libc::*;
        for code in [
            ECONNABORTED,
            ENETDOWN,
            EPROTO,
            ENOPROTOOPT,
            EHOSTDOWN,
            ENONET,
            EHOSTUNREACH,
            EOPNOTSUPP,
            ENETUNREACH,
        ] {
            assert!(is_skipped((&listener).into(), code), "{code}");
        }
        for code in [EMFILE, ENFILE, ENOMEM, EINVAL, EAGAIN] {
            assert!(!is_skipped((&listener).into(), code), "{code}");
        }
        assert!(!is_skipped((&datagram).into(), EOPNOTSUPP));
    }
}
