//! `Async` leaves a descriptor's flags as it found them.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;

use fred_executor::net::Async;
use futures::{AsyncReadExt, FutureExt};
use rustix::fs::{OFlags, fcntl_getfl};

use super::run;
use crate::support::assert_says;

fn blocks(descriptor: impl AsFd) -> bool {
    !fcntl_getfl(descriptor).unwrap().contains(OFlags::NONBLOCK)
}

#[test]
fn each_end_of_a_pipe_blocks_again_afterwards() {
    run(async {
        let (reader, writer) = std::io::pipe().unwrap();
        let (first, writer) = (Async::new(&reader).unwrap(), Async::new(writer).unwrap());
        assert!(!blocks(&reader) && !blocks(writer.get_ref()));
        drop(Async::new(&reader).unwrap());
        assert!(!blocks(&reader));
        drop(first);
        assert!(blocks(&reader) && !blocks(writer.get_ref()));
        assert!(blocks(writer.into_inner()));
    });
}

#[test]
fn a_call_does_not_block_when_its_twin_is_dropped_meanwhile() {
    run(async {
        let (reader, _writer) = std::io::pipe().unwrap();
        let [first, mut second] =
            [(); 2].map(|()| Async::new(reader.try_clone().unwrap()).unwrap());
        let would_block = second.try_read_with(|reader| {
            std::thread::spawn(|| drop(first)).join().unwrap();
            Ok(blocks(reader))
        });
        assert!(!would_block.unwrap());
        assert!(second.read(&mut [0]).now_or_never().is_none());
    });
}

#[test]
fn a_descriptor_that_was_non_blocking_stays_so() {
    run(async {
        let (socket, _peer) = std::os::unix::net::UnixStream::pair().unwrap();
        socket.set_nonblocking(true).unwrap();
        assert!(!blocks(Async::new(socket).unwrap().into_inner()));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_blocks_for_everybody_else_even_while_a_read_waits() {
    use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
    run(async {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
        let mut keyboard = File::from(openpt(flags).unwrap());
        unlockpt(&keyboard).unwrap();
        let terminal = File::from(ioctl_tiocgptpeer(&keyboard, flags).unwrap());
        let (mut input, mut line) = (Async::new(terminal.try_clone().unwrap()).unwrap(), [0; 3]);
        assert!(input.read(&mut line).now_or_never().is_none());
        assert!(blocks(&terminal));
        keyboard.write_all(b"hi\n").unwrap();
        input.read_exact(&mut line).await.unwrap();
        assert!(blocks(&terminal) && &line == b"hi\n");
    });
}

#[test]
#[cfg(target_os = "linux")]
fn a_regular_file_is_refused_with_the_remedy() {
    run(async {
        let file = File::open(std::env::current_exe().unwrap()).unwrap();
        assert_says(
            Async::new(&file).unwrap_err(),
            &["regular file", "spawn_blocking"],
        );
        assert!(blocks(file));
    });
}
