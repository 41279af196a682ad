//! The I/O adapter and the timer.

use std::io::IoSlice;

use fred_executor::net::TcpStream;
use fred_executor::time::Instant;
use fred_hyper::{Io, Timer};
use futures::io::{BufWriter, Cursor};
use futures::{AsyncReadExt, AsyncWriteExt, poll};
use hyper::rt::Timer as _;

use crate::support::*;

#[test]
fn reads_pass_through_nested_adapters() {
    run(async || {
        let (sent, mut read) = (b"0123456".repeat(50_000), Vec::new());
        let there_and_back = Io::new(Io::new(Cursor::new(&sent)));
        let mut twice = Io::new(Io::new(there_and_back));
        twice.read_to_end(&mut read).await.unwrap();
        assert!(read == sent);
    });
}

#[test]
fn vectored_writes_flushes_and_closes_reach_the_stream() {
    run(async || {
        let listener = listen().await;
        let near = TcpStream::connect(listener.local_addr().unwrap()).await;
        let (mut far, _) = listener.accept().await.unwrap();
        let mut near = Io::new(Io::new(BufWriter::new(near.unwrap())));
        let buffers = [IoSlice::new(b"ab"), IoSlice::new(b"cd")];
        assert_eq!(near.write_vectored(&buffers).await.unwrap(), 4);
        near.flush().await.unwrap();
        far.read_exact(&mut [0; 4]).await.unwrap();
        near.close().await.unwrap();
        assert_eq!(closed(&mut far).await, 0);
    });
}

#[test]
fn a_sleep_ends_at_the_last_deadline_that_it_was_given() {
    run(async || {
        for resets in [[20, 30], [30, 20], [20, 5], [5, 20], [20, 10]] {
            let (start, mut sleep) = (Instant::now(), Timer.sleep(10 * SECOND));
            assert!(poll!(&mut sleep).is_pending());
            for seconds in resets {
                Timer.reset(&mut sleep, Timer.now() + seconds * SECOND);
            }
            sleep.await;
            assert_eq!(start.elapsed(), resets[1] * SECOND);
        }
    });
}
