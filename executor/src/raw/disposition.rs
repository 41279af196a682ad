//! Asking what the process does on a signal, which no safe library call tells.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::{io, ptr};

/// Whether `signal` is neither ignored nor handled.
pub(crate) fn signal_has_default_action(signal: c_int) -> io::Result<bool> {
    let mut action = MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: rule 14: with no new action it only fills in `action`, which is valid when zeroed.
    unsafe {
        if libc::sigaction(signal, ptr::null(), action.as_mut_ptr()) != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(action.assume_init().sa_sigaction == libc::SIG_DFL)
    }
}
