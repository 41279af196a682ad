use std::future::poll_fn;
use std::io::{ErrorKind, IoSlice};
use std::net::SocketAddr;
use std::rc::Rc;

use fred_executor::net::*;
use fred_executor::{spawn, yield_now};
use futures::{AsyncReadExt, AsyncWriteExt, FutureExt};

use super::{builder, run};

pub async fn tcp_pair() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    let (server, address) = listener.accept().await.unwrap();
    assert_eq!(address, client.local_addr().unwrap());
    (client, server)
}

#[test]
fn more_than_the_buffers_hold_is_echoed_intact() {
    run(async {
        let (client, server) = tcp_pair().await;
        spawn(async move { futures::io::copy(&server, &mut &server).await.unwrap() });
        let sent: Vec<u8> = (0..8_000_000_u32)
            .map(|index| (index % 251) as u8)
            .collect();
        let (mut reader, mut writer) = client.into_split();
        let copy = sent.clone();
        // Dropping the writing half is what ends the stream.
        spawn(async move { writer.write_all(&copy).await.unwrap() });
        let mut received = Vec::new();
        reader.read_to_end(&mut received).await.unwrap();
        assert!(received == sent);
    });
}

#[test]
fn the_end_is_seen_when_it_comes_with_a_short_read() {
    run(async {
        let (mut client, mut server) = tcp_pair().await;
        client.write_all(b"bye").await.unwrap();
        client.close().await.unwrap();
        server.readable().await.unwrap();
        let mut buffer = [0; 64];
        assert_eq!(server.peek(&mut buffer).await.unwrap(), 3);
        assert_eq!(server.read(&mut buffer).await.unwrap(), 3);
        assert_eq!(server.read(&mut buffer).await.unwrap(), 0);
        // Half closed: the other way still works.
        server.write_all(b"!").await.unwrap();
        assert_eq!(client.read(&mut buffer).await.unwrap(), 1);
    });
}

#[test]
fn a_refused_connection_is_an_error_and_the_next_address_is_tried() {
    run(async {
        // The port of a connected client is ours, and nothing listens on it.
        let (held, _server) = tcp_pair().await;
        let refused = held.local_addr().unwrap();
        assert_eq!(
            TcpStream::connect(refused).await.unwrap_err().kind(),
            ErrorKind::ConnectionRefused
        );
        let listener = TcpListener::bind(("127.0.0.1", 0)).await.unwrap();
        let both = [refused, listener.local_addr().unwrap()];
        assert_eq!(
            TcpStream::connect(&both[..])
                .await
                .unwrap()
                .peer_addr()
                .unwrap(),
            both[1]
        );
        assert_eq!(
            TcpStream::connect(&both[..0]).await.unwrap_err().kind(),
            ErrorKind::InvalidInput
        );
    });
}

#[test]
fn a_lookup_needs_no_task_and_a_literal_needs_no_wait() {
    builder().max_tasks(0).build().run(async {
        let literal = futures::FutureExt::now_or_never(lookup_host("127.0.0.1:80"));
        let literal: Vec<SocketAddr> = literal.unwrap().unwrap().collect();
        assert_eq!(literal, [([127, 0, 0, 1], 80).into()]);
        assert!(
            lookup_host(("localhost", 80))
                .await
                .unwrap()
                .next()
                .unwrap()
                .ip()
                .is_loopback()
        );
        assert_eq!(
            lookup_host("no port").await.err().unwrap().kind(),
            ErrorKind::InvalidInput
        );
    });
}

#[test]
fn several_tasks_receive_on_one_socket_and_a_cancelled_one_loses_nothing() {
    run(async {
        let socket = Rc::new(UdpSocket::bind("127.0.0.1:0").await.unwrap());
        let receivers = [(); 4].map(|()| {
            let socket = Rc::clone(&socket);
            spawn(async move { socket.recv_from(&mut [0; 8]).await.unwrap().0 })
        });
        yield_now().await;
        let [cancelled, receivers @ ..] = receivers;
        cancelled.abort();
        let sender = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        for len in 1..=3 {
            sender
                .send_to(&[0; 3][..len], socket.local_addr().unwrap())
                .await
                .unwrap();
        }
        let lens = futures::future::try_join_all(receivers).await.unwrap();
        assert_eq!(lens, [1, 2, 3]);
        assert_eq!(
            socket.try_recv(&mut [0; 8]).unwrap_err().kind(),
            ErrorKind::WouldBlock
        );
    });
}

#[test]
fn unix_sockets_connect_by_path_and_in_pairs() {
    let path = std::env::temp_dir().join(format!("fred-test-{}.sock", std::process::id()));
    run(async {
        let listener = UnixListener::bind(&path).unwrap();
        let mut client = UnixStream::connect(&path).await.unwrap();
        std::fs::remove_file(&path).unwrap();
        let (mut server, _) = listener.accept().await.unwrap();
        client.write_all(b"ab").await.unwrap();
        assert_eq!(server.read(&mut [0; 8]).await.unwrap(), 2);

        let (one, other) = UnixDatagram::pair().unwrap();
        let receiver = spawn(async move { other.recv(&mut [0; 8]).await.unwrap() });
        yield_now().await;
        one.send(b"abc").await.unwrap();
        assert_eq!(receiver.await.unwrap(), 3);
    });
}

#[test]
fn readable_waits_again_once_a_try_has_blocked() {
    run(async {
        let (one, other) = UnixStream::pair().unwrap();
        assert!(one.readable().now_or_never().is_none());
        other.try_write(b"a").unwrap();
        one.readable().await.unwrap();
        assert_eq!(one.try_read(&mut [0; 8]).unwrap(), 1);
        assert_eq!(
            one.try_read(&mut [0; 8]).unwrap_err().kind(),
            ErrorKind::WouldBlock
        );
        assert!(one.readable().now_or_never().is_none());
    });
}

#[test]
fn a_full_pipe_holds_its_writer_back() {
    run(async {
        let (reader, writer) = std::io::pipe().unwrap();
        let writer = spawn(async { Async::new(writer)?.write_all(&vec![7; 1 << 20]).await });
        yield_now().await;
        assert!(!writer.is_finished());
        assert_eq!(
            Async::new(reader)
                .unwrap()
                .read_to_end(&mut Vec::new())
                .await
                .unwrap(),
            1 << 20
        );
        writer.await.unwrap().unwrap();
    });
}

#[test]
fn only_halves_of_one_stream_reunite_and_writing_goes_on() {
    run(async {
        let (client, server) = tcp_pair().await;
        let (reader, writer): (OwnedReadHalf, OwnedWriteHalf) = client.into_split();
        let (far_reader, far_writer) = server.into_split();
        let ReuniteError(reader, far_writer) = reader.reunite(far_writer).unwrap_err();
        let client = reader.reunite(writer).unwrap();
        let server = far_reader.reunite(far_writer).unwrap();

        poll_fn(|cx| client.poll_write_ready(cx)).await.unwrap();
        assert!(
            poll_fn(|cx| server.poll_read_ready(cx))
                .now_or_never()
                .is_none()
        );
        let parts = [IoSlice::new(b"ab"), IoSlice::new(b"c")];
        assert_eq!(client.try_write_vectored(&parts).unwrap(), 3);
        poll_fn(|cx| server.poll_read_ready(cx)).await.unwrap();
        assert_eq!(server.try_read(&mut [0; 8]).unwrap(), 3);
    });
}

#[test]
fn datagrams_can_be_polled_for() {
    run(async {
        let socket = Rc::new(UdpSocket::bind("127.0.0.1:0").await.unwrap());
        let (address, receiver) = (socket.local_addr().unwrap(), Rc::clone(&socket));
        let received = spawn(poll_fn(move |cx| receiver.poll_recv_from(cx, &mut [0; 8])));
        yield_now().await;
        assert!(!received.is_finished());
        poll_fn(|cx| socket.poll_send_to(cx, b"abc", address))
            .await
            .unwrap();
        assert_eq!(received.await.unwrap().unwrap(), (3, address));
    });
}

#[test]
fn a_connection_can_be_polled_for() {
    run(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let accepted = spawn(poll_fn(move |cx| listener.poll_accept(cx)));
        yield_now().await;
        assert!(!accepted.is_finished());
        let client = TcpStream::connect(address).await.unwrap();
        let (_, peer) = accepted.await.unwrap().unwrap();
        assert_eq!(peer, client.local_addr().unwrap());
    });
}

#[test]
fn any_descriptor_can_be_used_through_closures() {
    run(async {
        let (one, other) = std::os::unix::net::UnixDatagram::pair().unwrap();
        let (sender, receiver) = (Async::new(one).unwrap(), Async::new(other).unwrap());
        let early = receiver.try_read_with(|socket| socket.recv(&mut [0]));
        assert_eq!(early.unwrap_err().kind(), ErrorKind::WouldBlock);

        let mut sent = 0;
        while sender.try_write_with(|socket| socket.send(b"a")).is_ok() {
            sent += 1;
        }
        let last = spawn(async move { sender.write_with(|socket| socket.send(b"end")).await });
        yield_now().await;
        assert!(!last.is_finished());

        let mut lengths = Vec::new();
        for _ in 0..=sent {
            let read = receiver.read_with(|socket| socket.recv(&mut [0; 8]));
            lengths.push(read.await.unwrap());
        }
        assert_eq!(lengths, [vec![1; sent], vec![3]].concat());
    });
}

#[test]
fn borrowed_halves_read_and_write_one_stream() {
    run(async {
        let (client, server) = tcp_pair().await;
        let [(_, mut writer), (mut reader, _)] = [&client, &server].map(TcpStream::split);
        client.writable().await.unwrap();
        writer.write_all(b"ping").await.unwrap();
        let mut received = [0; 4];
        reader.read_exact(&mut received).await.unwrap();
        assert_eq!(&received, b"ping");
    });
}

#[test]
fn a_streams_options_read_back_as_they_were_set() {
    run(async {
        let (stream, _server) = tcp_pair().await;
        stream.set_nodelay(true).unwrap();
        stream.set_ttl(7).unwrap();
        assert_eq!(
            (stream.nodelay().unwrap(), stream.ttl().unwrap()),
            (true, 7)
        );
        assert!(stream.take_error().unwrap().is_none());
    });
}

#[test]
fn a_wrapped_descriptor_is_lent_and_given_back() {
    use std::io::{Read, Write};

    run(async {
        let (one, mut other) = std::os::unix::net::UnixStream::pair().unwrap();
        let mut wrapped = Async::new(one).unwrap();
        wrapped.get_ref().write_all(b"a").unwrap();
        wrapped.get_mut().write_all(b"b").unwrap();
        wrapped.into_inner().write_all(b"c").unwrap();
        let mut received = String::new();
        Read::read_to_string(&mut other, &mut received).unwrap();
        assert_eq!(received, "abc");
    });
}
