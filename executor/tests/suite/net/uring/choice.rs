//! Choosing the driver, and what holds under either.

use fred_executor::Executor;
use fred_executor::net::Driver;
use futures::AsyncWriteExt;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::executor;
use crate::net::{ON_IO_URING, tcp_and_std};
use crate::support::child::{passes_in_child, this_program};

#[test]
fn the_other_socket_tests_pass_on_io_uring() {
    let mut suite = this_program();
    let output = suite
        .args(["net::", "--skip", "net::uring"])
        .env(ON_IO_URING, "1")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && report.contains("net::threads"),
        "{report}"
    );
}

#[test]
fn a_refused_ring_leaves_a_working_executor_on_mio() {
    passes_in_child(|| {
        assert_eq!(Executor::new().driver(), Driver::Mio);
        let limit = getrlimit(Resource::Nofile);
        let lowest_free =
            rustix::io::dup(std::io::stderr()).map(|it| std::os::fd::AsRawFd::as_raw_fd(&it));
        // With none to spare mio is refused too; with four, only the ring is.
        for spare in [0, 4] {
            let current = Some(lowest_free.unwrap() as u64 + spare);
            setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();
            let executor = executor();
            setrlimit(Resource::Nofile, limit).unwrap();
            assert_eq!(executor.driver(), Driver::Mio);
            executor.run(async {
                let (mut ours, theirs) = tcp_and_std().await;
                ours.write_all(b"a").await.unwrap();
                assert_eq!(theirs.peek(&mut [0]).unwrap(), 1);
            });
        }
    });
}
