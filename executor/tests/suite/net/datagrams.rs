//! Addressing, peeking and options of datagram sockets.

use std::future::poll_fn;
use std::io::ErrorKind;
use std::net::Ipv4Addr;

use fred_executor::net::{UdpSocket, UnixDatagram};

async fn udp() -> UdpSocket {
    UdpSocket::bind("127.0.0.1:0").await.unwrap()
}

use super::run;

#[test]
fn connected_sockets_need_no_address() {
    run(async {
        let (sender, receiver, mut buffer) = (udp().await, udp().await, [0; 8]);
        sender
            .connect(receiver.local_addr().unwrap())
            .await
            .unwrap();
        poll_fn(|cx| sender.poll_send(cx, b"one")).await.unwrap();
        sender.try_send(b"three").unwrap();
        for expected in ["one", "three"] {
            let length = poll_fn(|cx| receiver.poll_recv(cx, &mut buffer)).await;
            assert_eq!(&buffer[..length.unwrap()], expected.as_bytes());
        }
    });
}

#[test]
fn a_peek_leaves_the_datagram_to_be_received() {
    run(async {
        let (sender, receiver, mut buffer) = (udp().await, udp().await, [0; 8]);
        sender.writable().await.unwrap();
        let length = sender.try_send_to(b"ping", receiver.local_addr().unwrap());
        let sent = (length.unwrap(), sender.local_addr().unwrap());
        assert_eq!(receiver.peek_from(&mut buffer).await.unwrap(), sent);
        assert_eq!(receiver.try_peek_from(&mut buffer).unwrap(), sent);
        let peeked = poll_fn(|cx| receiver.poll_peek_from(cx, &mut buffer)).await;
        assert_eq!(peeked.unwrap(), sent);
        assert_eq!(receiver.try_recv_from(&mut buffer).unwrap(), sent);
        let error = receiver.try_recv_from(&mut buffer).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::WouldBlock);
    });
}

#[test]
fn options_read_back_as_they_were_set() {
    run(async {
        let socket = udp().await;
        socket.set_broadcast(true).unwrap();
        socket.set_ttl(7).unwrap();
        assert_eq!(
            (socket.broadcast().unwrap(), socket.ttl().unwrap()),
            (true, 7)
        );
    });
}

#[test]
fn a_multicast_group_is_left_only_as_often_as_it_was_joined() {
    run(async {
        let (socket, group) = (udp().await, Ipv4Addr::new(239, 255, 0, 1));
        socket
            .join_multicast_v4(group, Ipv4Addr::LOCALHOST)
            .unwrap();
        let leave = || socket.leave_multicast_v4(group, Ipv4Addr::LOCALHOST);
        assert_eq!((leave().is_ok(), leave().is_ok()), (true, false));
    });
}

#[test]
fn a_unix_socket_is_reached_by_its_path() {
    let path = std::env::temp_dir().join(format!("fred-datagram-{}.sock", std::process::id()));
    run(async {
        let receiver = UnixDatagram::bind(&path).unwrap();
        let sender = UnixDatagram::unbound().unwrap();
        sender.send_to(b"a", &path).await.unwrap();
        sender.try_send_to(b"bb", &path).unwrap();
        sender.connect(&path).unwrap();
        std::fs::remove_file(&path).unwrap();
        sender.send(b"ccc").await.unwrap();
        for length in 1..=3 {
            assert_eq!(receiver.recv(&mut [0; 8]).await.unwrap(), length);
        }
    });
}
