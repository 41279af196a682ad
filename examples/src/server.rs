//! What any server needs: an accept that outlasts errors, and a request to stop.

use std::io;
use std::time::Duration;

use fred_executor::net::{TcpListener, TcpStream};
use fred_executor::time::sleep;

/// Long enough for some descriptors to come free, when they have run out.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

/// The next connection. Errors are logged and waited out, as none of them should end a server.
///
/// # Cancel safety
/// Dropping the future loses no connection.
pub async fn next_connection(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                eprintln!("cannot accept a connection: {error}");
                sleep(PAUSE_AFTER_ERROR).await;
            }
        }
    }
}

/// Listens from now on for SIGINT and SIGTERM, and ends at the first. A second one makes the process
/// exit at once.
#[cfg(unix)]
pub fn stop_request() -> io::Result<impl Future<Output = ()>> {
    use fred_executor::signal::unix::{SignalKind, signal};
    use futures::{StreamExt, stream};

    let listen = |kind: SignalKind| signal(kind).map(|heard| heard.map(move |()| kind));
    let mut requests = stream::select(
        listen(SignalKind::interrupt())?,
        listen(SignalKind::terminate())?,
    );
    Ok(async move {
        requests.next().await;
        // A signal stays caught once it has been listened for, so the exit is up to the program.
        fred_executor::spawn(async move {
            if let Some(kind) = requests.next().await {
                // Shells report a process that a signal has ended with this status.
                std::process::exit(128 + kind.as_raw_value());
            }
        });
    })
}

/// Never ends, as signals need Unix. Ctrl-C ends the process at once.
#[cfg(not(unix))]
pub fn stop_request() -> io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}
