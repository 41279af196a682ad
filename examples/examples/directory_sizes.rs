//! Adds up the disk space under a directory, as `du` does, with a task for each directory.
//!
//! Every task waits on the file system, which would spread any policy breadth first. A lane's
//! `max_in_flight` keeps the walk depth first, so few tasks are alive however large the tree is.
//!
//! `cargo run --release --example directory_sizes -- /usr`

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use clap::Parser;
use fred_executor::task::spawn_blocking;
use fred_executor::{Lane, policy, spawn, stats};

/// Prints the disk space that a directory takes, in KiB. Symbolic links are not followed.
#[derive(Parser)]
#[command(name = "directory_sizes")]
struct Args {
    #[arg(default_value = ".")]
    path: PathBuf,
    /// How many directories are read at once
    #[arg(long, default_value = "16")]
    in_flight: NonZeroUsize,
}

#[derive(Default)]
struct Walk {
    /// The device and inode of each file that has several names, so that it counts once.
    linked: RefCell<HashSet<(u64, u64)>>,
    errors: Cell<usize>,
}

impl Walk {
    #[cfg(unix)]
    fn bytes_of(&self, file: &Metadata) -> u64 {
        use std::os::unix::fs::MetadataExt;

        let has_other_names = file.nlink() > 1 && !file.is_dir();
        if has_other_names && !self.linked.borrow_mut().insert((file.dev(), file.ino())) {
            return 0;
        }
        file.blocks() * 512
    }

    #[cfg(not(unix))]
    fn bytes_of(&self, file: &Metadata) -> u64 {
        file.len()
    }

    /// The bytes of what `list` finds, and of all beneath it.
    async fn total(self: Rc<Self>, list: Lister, path: PathBuf) -> u64 {
        let found = spawn_blocking(move || list(&path)).await;
        let (mut bytes, mut subtrees) = (0, Vec::new());
        for (path, file) in found.expect("listing does not panic") {
            match file {
                Ok(file) => {
                    bytes += self.bytes_of(&file);
                    if file.is_dir() {
                        subtrees.push(spawn(self.clone().total(contents, path)));
                    }
                }
                Err(error) => {
                    eprintln!("cannot read {}: {error}", path.display());
                    self.errors.update(|count| count + 1);
                }
            }
        }
        for subtree in subtrees {
            bytes += subtree.await.expect("a walk does not panic");
        }
        bytes
    }
}

type Listing = Vec<(PathBuf, io::Result<Metadata>)>;
type Lister = fn(&Path) -> Listing;

fn itself(path: &Path) -> Listing {
    vec![(path.to_owned(), fs::symlink_metadata(path))]
}

fn contents(directory: &Path) -> Listing {
    let failed = |error| (directory.to_owned(), Err(error));
    match fs::read_dir(directory) {
        Ok(entries) => entries
            .map(|entry| entry.map_or_else(failed, |entry| (entry.path(), entry.metadata())))
            .collect(),
        Err(error) => vec![failed(error)],
    }
}

struct Usage {
    kibibytes: u64,
    errors: usize,
}

async fn measure(path: PathBuf, in_flight: NonZeroUsize) -> Usage {
    let walk = Rc::new(Walk::default());
    let lane = Lane::new(policy::Lifo).max_in_flight(in_flight.get());
    let bytes = lane.spawn(walk.clone().total(itself, path)).await;
    Usage {
        kibibytes: bytes.expect("a walk does not panic").div_ceil(1024),
        errors: walk.errors.get(),
    }
}

#[fred_executor::main]
async fn main() -> ExitCode {
    let Args { path, in_flight } = Args::parse();
    let usage = measure(path.clone(), in_flight).await;
    println!("{}\t{}", usage.kibibytes, path.display());
    let (tasks, peak) = (stats().spawned, stats().peak_live);
    eprintln!("{tasks} tasks, at most {peak} alive at once");
    ExitCode::from(u8::from(usage.errors != 0))
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;
    use std::process::Command;

    use super::*;

    const IN_FLIGHT: NonZeroUsize = NonZeroUsize::new(4).unwrap();

    fn plant(directory: &Path, depth: usize) {
        fs::write(directory.join("file"), vec![1; 3000 * depth]).unwrap();
        for branch in (0..6).filter(|_| depth > 0) {
            let child = directory.join(branch.to_string());
            fs::create_dir(&child).unwrap();
            plant(&child, depth - 1);
        }
    }

    fn du(path: &Path) -> u64 {
        let output = Command::new("du").arg("-sk").arg(path).output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        text.split_whitespace().next().unwrap().parse().unwrap()
    }

    #[fred_executor::test]
    async fn it_agrees_with_du_and_keeps_few_tasks_alive() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path();
        plant(root, 4);
        fs::hard_link(root.join("file"), root.join("3/twin")).unwrap();
        symlink(root, root.join("2/loop")).unwrap();
        let sparse = fs::File::create(root.join("sparse")).unwrap();
        sparse.set_len(1 << 30).unwrap();

        for path in [root.to_owned(), root.join("file"), root.join("2/loop")] {
            let usage = measure(path.clone(), IN_FLIGHT).await;
            assert_eq!((usage.kibibytes, usage.errors), (du(&path), 0));
        }
        let stats = stats();
        assert!(stats.spawned > 1500 && stats.peak_live < 200, "{stats:?}");
    }

    #[fred_executor::test]
    async fn a_missing_path_is_an_error() {
        let scratch = tempfile::tempdir().unwrap();
        let usage = measure(scratch.path().join("missing"), IN_FLIGHT).await;
        assert_eq!((usage.kibibytes, usage.errors), (0, 1));
    }
}
