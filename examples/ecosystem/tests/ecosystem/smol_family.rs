//! async-io, async-fs and async-process, which wake our tasks from threads of their own.

use std::net::{Ipv4Addr, TcpListener};
use std::time::{Duration, Instant};

use async_io::{Async, Timer};
use fred_executor::net::TcpStream;
use fred_executor::spawn;
use futures::{AsyncReadExt, AsyncWriteExt, TryStreamExt, join};

use crate::under_each_policy;

#[test]
fn an_async_io_timer_wakes_an_idle_executor() {
    under_each_policy(|| async {
        let (start, delay) = (Instant::now(), Duration::from_millis(5));
        assert!(Timer::after(delay).await - start >= delay);
    });
}

#[test]
fn an_async_io_socket_echoes_to_one_of_ours() {
    under_each_policy(|| async {
        let listener = Async::<TcpListener>::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = listener.get_ref().local_addr().unwrap();
        spawn(async move {
            let (stream, _) = listener.accept().await.unwrap();
            futures::io::copy(&stream, &mut &stream).await.unwrap();
        });
        let (mut input, mut output) = TcpStream::connect(address).await.unwrap().split();
        let (sent, mut echoed) = (b"0123456".repeat(1 << 20), Vec::new());
        let send = async {
            output.write_all(&sent).await?;
            output.close().await
        };
        let (written, read) = join!(send, input.read_to_end(&mut echoed));
        written.and(read).unwrap();
        assert!(echoed == sent);
    });
}

#[test]
fn async_fs_writes_lists_and_reads() {
    under_each_policy(|| async {
        let scratch = tempfile::tempdir().unwrap();
        let write = |index: u8| async_fs::write(scratch.path().join(index.to_string()), [index]);
        futures::future::try_join_all((0..20).map(write))
            .await
            .unwrap();
        let entries = async_fs::read_dir(scratch.path()).await.unwrap();
        let contents = entries.and_then(|entry| async_fs::read(entry.path()));
        let mut bytes = contents.try_concat().await.unwrap();
        bytes.sort_unstable();
        assert_eq!(bytes, Vec::from_iter(0..20));
    });
}

#[cfg(unix)]
#[test]
fn async_process_pipes_through_a_child_and_reaps_it() {
    use async_process::{Command, Stdio};

    under_each_policy(|| async {
        let mut child = Command::new("sh")
            .args(["-c", "read name; echo hello $name; exit 3"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut input = child.stdin.take().unwrap();
        spawn(async move { input.write_all(b"fred\n").await.unwrap() });
        let output = child.output().await.unwrap();
        assert_eq!(output.stdout, b"hello fred\n");
        assert_eq!(output.status.code(), Some(3));
    });
}
