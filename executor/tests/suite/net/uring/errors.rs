//! Who hears of a batch's error.

use std::io::{ErrorKind, Write};
use std::time::Duration;

use futures::{AsyncReadExt, AsyncWriteExt};

#[test]
fn the_error_of_a_batch_is_returned_by_the_next_call() {
    for next in ["write", "flush", "read"] {
        let (executor, mut ours, theirs) = set_up!();
        rustix::net::sockopt::set_socket_linger(&theirs, Some(Duration::ZERO)).unwrap();
        drop(theirs);
        executor.block_on(ours.write_all(b"a")).unwrap();
        let error = executor.block_on(async {
            match next {
                "write" => ours.write_all(b"b").await,
                "flush" => ours.flush().await,
                _ => ours.read(&mut [0]).await.map(drop),
            }
        });
        assert_eq!(
            error.unwrap_err().kind(),
            ErrorKind::ConnectionReset,
            "{next}"
        );
    }
}

#[test]
fn a_reader_gets_its_bytes_before_a_batchs_error_and_does_not_hide_that_from_flush() {
    let (executor, mut ours, mut theirs) = set_up!();
    theirs.write_all(b"bye").unwrap();
    rustix::net::sockopt::set_socket_linger(&theirs, Some(Duration::ZERO)).unwrap();
    drop(theirs);
    executor.block_on(ours.write_all(b"a")).unwrap();
    executor.block_on(async {
        assert_eq!(ours.read(&mut [0; 8]).await.unwrap(), 3);
        assert!(ours.read(&mut [0; 8]).await.is_err() && ours.flush().await.is_err());
    });
}
