//! An echo server that works for a moment on each request, on each runtime.

use std::io;
use std::time::{Duration, Instant};

use super::servers::{ANY_LOOPBACK_PORT, announce};

const WORK: Duration = Duration::from_micros(2);
const BUFFER_LEN: usize = 1024;

/// With no work at all, the client would be the bottleneck, and every server would look the same.
fn work() {
    let start = Instant::now();
    while start.elapsed() < WORK {}
}

/// For the runtimes that read into a borrowed buffer. Each has I/O traits of its own, with the same methods.
macro_rules! borrowing_server {
    ($name:ident, $listener:ty, $spawn:path, $($traits:ident)::+) => {
        pub async fn $name() -> io::Result<()> {
            use $($traits)::+::{AsyncReadExt, AsyncWriteExt};
            let listener = <$listener>::bind(ANY_LOOPBACK_PORT).await?;
            announce(listener.local_addr()?);
            loop {
                let (mut stream, _) = listener.accept().await?;
                stream.set_nodelay(true)?;
                $spawn(async move {
                    let mut buffer = [0; BUFFER_LEN];
                    while let len @ 1.. = stream.read(&mut buffer).await? {
                        work();
                        stream.write_all(&buffer[..len]).await?;
                    }
                    io::Result::Ok(())
                });
            }
        }
    };
}

borrowing_server!(
    on_fred,
    fred_executor::net::TcpListener,
    fred_executor::spawn,
    futures
);
borrowing_server!(
    on_tokio,
    tokio::net::TcpListener,
    tokio::task::spawn_local,
    tokio::io
);

pub async fn on_monoio() -> io::Result<()> {
    use monoio::io::{AsyncReadRent, AsyncWriteRentExt};
    let listener = monoio::net::TcpListener::bind(ANY_LOOPBACK_PORT)?;
    announce(listener.local_addr()?);
    loop {
        let (mut stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        monoio::spawn(async move {
            let mut buffer = Vec::with_capacity(BUFFER_LEN);
            while let (Ok(1..), request) = stream.read(buffer).await {
                work();
                let (written, request) = stream.write_all(request).await;
                written?;
                buffer = request;
            }
            io::Result::Ok(())
        });
    }
}

pub async fn on_compio() -> io::Result<()> {
    use compio::BufResult;
    use compio::io::{AsyncRead, AsyncWriteExt};
    let listener = compio::net::TcpListener::bind(ANY_LOOPBACK_PORT).await?;
    announce(listener.local_addr()?);
    loop {
        let (mut stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let echo = async move {
            let mut buffer = Vec::with_capacity(BUFFER_LEN);
            while let BufResult(Ok(1..), request) = stream.read(buffer).await {
                work();
                let BufResult(written, request) = stream.write_all(request).await;
                written?;
                buffer = request;
                buffer.clear();
            }
            io::Result::Ok(())
        };
        compio::runtime::spawn(echo).detach();
    }
}
