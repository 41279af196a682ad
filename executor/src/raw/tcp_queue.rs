//! Asking Linux what a TCP socket has yet to deliver, which no safe library call tells.

use std::ffi::c_int;
use std::os::fd::RawFd;

/// How many bytes the socket has taken that its peer has not acknowledged. It is zero on any error.
pub(crate) fn unacknowledged_bytes(socket: RawFd) -> usize {
    let mut bytes: c_int = 0;
    // SAFETY: rule 14: this request only fills in an `int`.
    unsafe { libc::ioctl(socket, libc::TIOCOUTQ, &raw mut bytes) };
    bytes.try_into().unwrap_or(0)
}

/// Sends at once any acknowledgement that the system is delaying.
pub(crate) fn acknowledge_now(socket: RawFd) {
    let on: c_int = 1;
    let (value, size) = (
        (&raw const on).cast(),
        size_of::<c_int>() as libc::socklen_t,
    );
    // SAFETY: rule 14: the call only reads `size` bytes at `value`.
    unsafe { libc::setsockopt(socket, libc::IPPROTO_TCP, libc::TCP_QUICKACK, value, size) };
}
