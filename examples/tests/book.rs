//! Every output that the book shows is the real one. `UPDATE_EXPECT=1` rewrites them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use expect_test::expect_file;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(root().join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let files: Vec<_> = entries
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect();
    assert!(!files.is_empty(), "{folder} has no .{extension} files");
    files
}

/// Leaves out what differs from one process or system to the next.
fn steady(output: &str) -> String {
    let lines = output
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with("note: run with"));
    let lines = lines.map(|line| match line.split_once(") panicked at ") {
        Some((_thread, place)) if place.starts_with("executor") => {
            "thread 'main' panicked inside fred-executor:\n".into()
        }
        Some((_thread, place)) if line.starts_with("thread '") => {
            format!("thread 'main' panicked at {place}\n")
        }
        _ => format!("{line}\n"),
    });
    lines
        .collect::<String>()
        .replace(r"examples\tutorial\", "examples/tutorial/")
}

#[test]
fn each_listing_prints_what_the_book_shows() {
    for shown in files_in("book/src/output", "txt") {
        // One file for both streams keeps their order.
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(shown.file_name().unwrap());
        let log = fs::File::create(&path).unwrap();
        let mut listing = Command::new(env!("CARGO_BIN_EXE_tutorial"));
        listing
            .arg(shown.file_stem().unwrap())
            .env("RUST_BACKTRACE", "0")
            .env_remove("FRED_SEED");
        listing
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .status()
            .unwrap();
        expect_file![&shown].assert_eq(&steady(&fs::read_to_string(path).unwrap()));
    }
}

/// mdbook shows nothing, and says nothing, for an anchor that does not exist.
#[test]
fn each_include_names_a_file_and_an_anchor_that_exist() {
    let folders =
        ["", "tutorial", "inside", "reference"].map(|folder| format!("book/src/{folder}"));
    for page in folders.iter().flat_map(|folder| files_in(folder, "md")) {
        for rest in fs::read_to_string(&page)
            .unwrap()
            .split("{{#include ")
            .skip(1)
        {
            let (target, _) = rest.split_once("}}").unwrap();
            let (file, anchor) = target.split_once(':').unwrap_or((target, ""));
            let text = fs::read_to_string(page.with_file_name(file)).unwrap_or_default();
            let has_anchor = anchor.is_empty()
                || text
                    .lines()
                    .any(|line| line.ends_with(&format!("ANCHOR: {anchor}")));
            assert!(
                !text.is_empty() && has_anchor,
                "{} includes {target}",
                page.display()
            );
        }
    }
}

#[test]
fn the_readme_shows_its_listing_and_its_output() {
    let read = |path: &str| {
        fs::read_to_string(root().join(path))
            .unwrap()
            .replace("\r\n", "\n")
    };
    let readme = read("README.md");
    assert!(
        readme.contains(&read("examples/tutorial/readme.rs").replace("pub fn main", "fn main"))
    );
    assert!(readme.contains(&read("book/src/output/readme.txt")));
}

/// The compiler's errors for each rejected listing, with the file that shows them.
static REJECTIONS: LazyLock<Vec<(String, PathBuf)>> = LazyLock::new(|| {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rejected");
    fs::create_dir_all(project.join("src")).unwrap();
    let manifest = format!(
        "[package]\nname = 'scales'\nedition = '2024'\n[workspace]\n[dependencies]\n\
         fred-executor = {{ path = '{}', default-features = false }}\n",
        root().join("executor").display()
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::copy(root().join("Cargo.lock"), project.join("Cargo.lock")).unwrap();

    let check = |listing: PathBuf| {
        fs::write(project.join("src/main.rs"), fs::read(&listing).unwrap()).unwrap();
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args([
            "check",
            "--quiet",
            "--offline",
            "--color=never",
            "--target-dir=target",
        ]);
        let output = cargo.current_dir(&project).output().unwrap();
        // The first error, up to its notes, which name files of this machine.
        let errors = String::from_utf8(output.stderr).unwrap();
        let from_error = errors.lines().skip_while(|line| !line.starts_with("error"));
        let error = from_error.take_while(|line| !line.is_empty() && !line.starts_with("note:"));
        let shown = root()
            .join("book/src/output")
            .join(listing.file_name().unwrap())
            .with_extension("stderr");
        (error.map(|line| format!("{line}\n")).collect(), shown)
    };
    files_in("examples/tutorial/rejected", "rs")
        .into_iter()
        .map(check)
        .collect()
});

#[test]
#[rustversion::attr(not(stable(1.95)), ignore = "the book shows the words of Rust 1.95")]
fn each_rejected_listing_gets_the_words_that_the_book_shows() {
    for (error, shown) in &*REJECTIONS {
        expect_file![shown].assert_eq(error);
    }
}

#[test]
fn each_rejected_listing_gets_the_error_code_that_the_book_shows() {
    for (error, shown) in &*REJECTIONS {
        let shown = fs::read_to_string(shown).unwrap();
        let (code, _) = shown.split_once(':').unwrap();
        assert!(
            code.starts_with("error[E") && error.starts_with(code),
            "{code} against {error}"
        );
    }
}
