//! What io_uring promises. Where the system refuses it, only the test of that refusal checks anything.

/// An executor on io_uring, one of its streams, and that stream's peer.
macro_rules! set_up {
    () => {{
        let executor = super::executor();
        if executor.driver() != fred_executor::net::Driver::IoUring {
            return eprintln!("skipped: this system refuses io_uring");
        }
        let (ours, theirs) = executor.block_on(crate::net::tcp_and_std());
        ours.set_nodelay(true).unwrap();
        theirs
            .set_read_timeout(Some(crate::support::ms(20_000)))
            .unwrap();
        (executor, ours, theirs)
    }};
}

mod choice;
mod endings;
mod errors;
mod hosts;
mod reads;
mod writes;

use std::io::Read;

use fred_executor::Executor;
use fred_executor::net::{Driver, TcpStream};
use fred_executor::time::timeout;
use futures::AsyncReadExt;
use rustix::io::ioctl_fionread;
use rustix::net::sockopt::{set_socket_recv_buffer_size, set_socket_send_buffer_size};

use crate::support::ms;

fn executor() -> Executor {
    Executor::builder().driver(Driver::IoUring).build()
}

/// How many bytes the system has for this socket to read.
fn arrived(socket: impl std::os::fd::AsFd) -> u64 {
    ioctl_fionread(socket).unwrap()
}

/// Has the ring receive for `stream`, as it does once a task has waited.
async fn begin_receiving(mut stream: &TcpStream) {
    assert!(timeout(ms(1), stream.read(&mut [0])).await.is_err());
}

fn pattern(from: usize, len: usize) -> Vec<u8> {
    (from..from + len)
        .map(|index| (index % 251) as u8)
        .collect()
}

fn shrink_buffers(ours: &TcpStream, theirs: &std::net::TcpStream) {
    set_socket_send_buffer_size(ours, 32 * 1024).unwrap();
    set_socket_recv_buffer_size(theirs, 128 * 1024).unwrap();
}

fn read_all(mut peer: std::net::TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    peer.read_to_end(&mut bytes).unwrap();
    bytes
}
