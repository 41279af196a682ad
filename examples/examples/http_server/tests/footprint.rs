//! What clients cost the server in descriptors, memory and CPU, as `/proc` tells it.

use std::net::Shutdown;
use std::time::Duration;
use std::{fs, thread};

use rustix::net::sockopt::set_socket_linger;
use rustix::process::{Resource, getrlimit, setrlimit};

use super::harness::{Client, Server, wait_until};

impl Server {
    fn proc(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.process.id())
    }

    fn descriptors(&self) -> usize {
        fs::read_dir(self.proc("fd")).unwrap().count()
    }

    fn resident_kib(&self) -> u64 {
        number_after(
            "RssAnon:",
            &fs::read_to_string(self.proc("status")).unwrap(),
        )
    }

    /// How often its threads have left the processor, if all are asleep now. While this stays the
    /// same, none has run.
    fn switches_if_asleep(&self) -> Option<u64> {
        let threads = fs::read_dir(self.proc("task")).unwrap();
        let switches = threads.map(|thread| {
            let status = fs::read_to_string(thread.unwrap().path().join("status")).unwrap();
            let counts = ["voluntary_ctxt_switches:", "nonvoluntary_ctxt_switches:"];
            let switches = counts.map(|name| number_after(name, &status));
            (status.contains("S (sleeping)")).then(|| switches.iter().sum::<u64>())
        });
        switches.sum()
    }
}

fn number_after(name: &str, status: &str) -> u64 {
    let value = status.lines().find_map(|line| line.strip_prefix(name));
    let number = value.unwrap().split_whitespace().next();
    number.unwrap().parse().unwrap()
}

/// Clients that stop in a request's head or in its body, and then reset, half-close or stall.
fn misbehave(server: &Server) {
    let mut lingering = Vec::new();
    for index in 0..300 {
        let mut client = server.connect();
        client.send(match index % 2 {
            0 => "GET / HTTP/1.1\r\nhost",
            _ => "POST /echo HTTP/1.1\r\ncontent-length: 9\r\n\r\nhalf",
        });
        match index % 3 {
            0 => set_socket_linger(client.socket(), Some(Duration::ZERO)).unwrap(),
            1 => {
                client.socket().shutdown(Shutdown::Write).unwrap();
                lingering.push(client);
            }
            _ => lingering.push(client),
        }
    }
    // They keep their ends open, so it is the server that must hang up.
    for client in &mut lingering {
        while let Some((status, _)) = client.reply() {
            assert!([400, 408].contains(&status), "{status}");
        }
    }
}

#[test]
fn misbehaving_clients_leave_descriptors_tasks_and_memory_where_they_started() {
    let server = Server::start("--timeout 300ms");
    let descriptors = server.descriptors();
    let resident_after_round = || {
        misbehave(&server);
        wait_until("the descriptors are back", || {
            server.descriptors() == descriptors
        });
        server.resident_kib()
    };
    // The allocator keeps what the first round made it take.
    let warm = resident_after_round();
    let last = [(); 6].map(|()| resident_after_round())[5];
    // Buffers that leaked would touch a page each, which is 7 MiB.
    assert!(last < warm + 2048, "from {warm} KiB to {last} KiB");
    assert_eq!(server.connect().get("/tasks").1, "1\n");
}

#[test]
fn with_10_000_idle_connections_it_does_not_run_at_all() {
    const CONNECTIONS: usize = 10_000;
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    setrlimit(Resource::Nofile, limit).unwrap();
    assert!(
        limit.maximum.is_none_or(|most| most > 11_000),
        "this test needs 11,000 descriptors: raise `ulimit -Hn`"
    );

    let server = Server::start("--timeout 1h");
    let open = |_| {
        let mut client = server.connect();
        assert_eq!(client.get("/").0, 200);
        client
    };
    let mut clients: Vec<Client> = (0..CONNECTIONS).map(open).collect();
    wait_until("it sleeps for half a second on end", || {
        let before = server.switches_if_asleep();
        thread::sleep(Duration::from_millis(500));
        before.is_some() && server.switches_if_asleep() == before
    });
    assert_eq!(clients[0].get("/tasks").1, format!("{CONNECTIONS}\n"));
}
