//! Asking the system about a socket, where no safe call of our libraries does.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
#[cfg(target_os = "linux")]
use std::{ffi::c_int, os::fd::RawFd};

/// How many bytes the socket has taken that its peer has not acknowledged. It is zero on any error.
#[cfg(target_os = "linux")]
pub(crate) fn unacknowledged_bytes(socket: RawFd) -> usize {
    let mut bytes: c_int = 0;
    // SAFETY: rule 14: this request only fills in an `int`.
    unsafe { libc::ioctl(socket, libc::TIOCOUTQ, &raw mut bytes) };
    bytes.try_into().unwrap_or(0)
}

/// Sends at once any acknowledgement that the system is delaying.
#[cfg(target_os = "linux")]
pub(crate) fn acknowledge_now(socket: RawFd) {
    let on: c_int = 1;
    let (value, size) = (
        (&raw const on).cast(),
        size_of::<c_int>() as libc::socklen_t,
    );
    // SAFETY: rule 14: the call only reads `size` bytes at `value`.
    unsafe { libc::setsockopt(socket, libc::IPPROTO_TCP, libc::TCP_QUICKACK, value, size) };
}

/// The user, the group and the process at the other end of a Unix socket.
#[cfg(any(target_os = "linux", target_os = "android"))]
pub(crate) fn peer_credentials(socket: BorrowedFd<'_>) -> io::Result<(u32, u32, Option<i32>)> {
    let mut peer = libc::ucred {
        pid: 0,
        uid: 0,
        gid: 0,
    };
    let (value, mut size) = (
        (&raw mut peer).cast(),
        size_of::<libc::ucred>() as libc::socklen_t,
    );
    // SAFETY: rule 14: the call writes at most `size` bytes at `value`, and any bytes are a `ucred`.
    match unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            value,
            &mut size,
        )
    } {
        // A process that cannot be seen from this namespace has the id zero.
        0 => Ok((peer.uid, peer.gid, Some(peer.pid).filter(|&pid| pid != 0))),
        _ => Err(io::Error::last_os_error()),
    }
}

#[cfg(not(any(target_os = "linux", target_os = "android")))]
pub(crate) fn peer_credentials(socket: BorrowedFd<'_>) -> io::Result<(u32, u32, Option<i32>)> {
    let (mut uid, mut gid) = (0, 0);
    // SAFETY: rule 14: the call only fills in the two integers.
    match unsafe { libc::getpeereid(socket.as_raw_fd(), &mut uid, &mut gid) } {
        0 => Ok((uid, gid, None)),
        _ => Err(io::Error::last_os_error()),
    }
}
