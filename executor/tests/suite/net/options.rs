//! What a port from tokio expects to find.

use std::future::poll_fn;
use std::io::{ErrorKind, Read, Write};
use std::time::Duration;

use fred_executor::net::*;
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};

use super::{run, tcp_and_std};

#[test]
fn a_tcp_sockets_options_reach_its_stream_and_two_listeners_share_a_port() {
    run(async {
        let listen = |address| {
            let socket = TcpSocket::new_v4().unwrap();
            socket.set_reuseport(true).unwrap();
            socket.bind(address).unwrap();
            socket.listen(8).unwrap()
        };
        let first = listen("127.0.0.1:0".parse().unwrap());
        let address = first.local_addr().unwrap();
        assert_eq!(listen(address).local_addr().unwrap(), address);
        assert_eq!(
            TcpListener::bind(address).await.unwrap_err().kind(),
            ErrorKind::AddrInUse
        );

        let socket = TcpSocket::new_v4().unwrap();
        socket.set_nodelay(true).unwrap();
        socket.set_keepalive(true).unwrap();
        socket.set_recv_buffer_size(8192).unwrap();
        socket.set_linger(Some(Duration::from_secs(1))).unwrap();
        assert!(socket.keepalive().unwrap() && !socket.reuseaddr().unwrap());
        assert!((8192..=16384).contains(&socket.recv_buffer_size().unwrap()));
        let stream = socket.connect(address).await.unwrap();
        assert!(stream.nodelay().unwrap());
        assert_eq!(stream.linger().unwrap(), Some(Duration::from_secs(1)));
    });
}

#[test]
fn a_linger_of_zero_resets_the_connection() {
    let mut theirs = run(async {
        let (ours, theirs) = tcp_and_std().await;
        ours.set_linger(Some(Duration::ZERO)).unwrap();
        theirs
    });
    assert_eq!(
        theirs.read(&mut [0]).unwrap_err().kind(),
        ErrorKind::ConnectionReset
    );
}

#[test]
fn a_read_half_peeks_and_both_halves_know_their_addresses() {
    run(async {
        let (ours, mut theirs) = tcp_and_std().await;
        let ((mut reader, writer), mut buffer) = (ours.into_split(), [0; 4]);
        assert!(reader.peek(&mut buffer).now_or_never().is_none());
        theirs.write_all(b"ab").unwrap();
        assert_eq!(reader.peek(&mut buffer).await.unwrap(), 2);
        assert_eq!(
            poll_fn(|cx| reader.poll_peek(cx, &mut buffer))
                .await
                .unwrap(),
            2
        );
        assert_eq!(reader.read(&mut buffer).await.unwrap(), 2);
        assert_eq!(reader.peer_addr().unwrap(), theirs.local_addr().unwrap());
        assert_eq!(writer.local_addr().unwrap(), theirs.peer_addr().unwrap());
    });
}

#[test]
fn a_datagram_sockets_readiness_can_be_polled() {
    run(async {
        let socket = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        poll_fn(|cx| socket.poll_send_ready(cx)).await.unwrap();
        assert!(
            poll_fn(|cx| socket.poll_recv_ready(cx))
                .now_or_never()
                .is_none()
        );
        socket
            .try_send_to(b"a", socket.local_addr().unwrap())
            .unwrap();
        poll_fn(|cx| socket.poll_recv_ready(cx)).await.unwrap();
        assert_eq!(socket.try_recv(&mut [0]).unwrap(), 1);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn an_abstract_name_has_no_file_and_the_peer_is_this_process() {
    use std::os::linux::net::SocketAddrExt;
    run(async {
        let name = super::faults::unique_name();
        let listener = UnixListener::bind(&name).unwrap();
        let address = listener.local_addr().unwrap();
        assert_eq!(address.as_abstract_name(), Some(&name.as_bytes()[1..]));
        let mut client = UnixStream::connect_addr(&address).await.unwrap();
        client.write_all(b"a").await.unwrap();
        let peer = listener.accept().await.unwrap().0.peer_cred().unwrap();
        assert_eq!(peer.pid(), Some(std::process::id() as i32));
        assert_eq!(peer.uid(), rustix::process::geteuid().as_raw());
        assert_eq!(peer.gid(), rustix::process::getegid().as_raw());
    });
}
