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

fn read(path: impl AsRef<Path>) -> String {
    let text = fs::read_to_string(root().join(path)).unwrap();
    text.replace("\r\n", "\n")
}

fn tutorial(argument: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tutorial"));
    command
        .arg(argument)
        .env("RUST_BACKTRACE", "0")
        .env_remove("FRED_SEED");
    command
}

fn printed_by(argument: &str) -> String {
    let output = tutorial(argument).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

/// Leaves out what differs from one process or system to the next, and calls a listing's file by the
/// name that it has in the reader's project.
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
    let mut text = lines
        .collect::<String>()
        .replace(r"examples\tutorial\", "examples/tutorial/");
    while let Some(start) = text.find("examples/tutorial/") {
        let end = start + text[start..].find(".rs").unwrap();
        text.replace_range(start..end, "src/main");
    }
    text
}

#[test]
fn each_listing_prints_what_the_book_shows() {
    // Some sleep for seconds, so they all run at once.
    let names = printed_by("--list");
    let start = |name| {
        // One file for both streams keeps their order.
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.txt"));
        let log = fs::File::create(&path).unwrap();
        let mut listing = tutorial(name);
        listing.stdout(log.try_clone().unwrap()).stderr(log);
        (name, path, listing.spawn().unwrap())
    };
    let mut listings: Vec<_> = names.lines().map(start).collect();
    for (_, _, process) in &mut listings {
        process.wait().unwrap();
    }
    for (name, path, _) in listings {
        let shown = root().join(format!("book/src/output/{name}.txt"));
        expect_file![shown].assert_eq(&steady(&read(path)));
    }
}

#[test]
fn each_output_comes_from_a_listing_and_is_on_a_page() {
    let names = printed_by("--list");
    let pages: String = pages().map(read).collect();
    for shown in files_in("book/src/output", "txt") {
        let name = shown.file_stem().unwrap().to_str().unwrap();
        assert!(names.lines().any(|listing| listing == name), "{name}");
        assert!(pages.contains(&format!("output/{name}.txt")), "{name}");
    }
}

#[test]
fn the_stepper_plays_what_the_executor_does() {
    let recorded = printed_by("--stepper");
    expect_file![root().join("book/src/pictures/stepper.html")].assert_eq(&recorded);

    // The recorder has a copy of the chapter's tree, whose tasks must start in the same order.
    let (_, json) = recorded.split_once("application/json\">").unwrap();
    let (json, _) = json.split_once("</script>").unwrap();
    let traces: serde_json::Value = serde_json::from_str(json).unwrap();
    for line in printed_by("order").lines() {
        let mut words = line.split_whitespace();
        let mut started = Vec::new();
        for step in traces[words.next().unwrap()].as_array().unwrap() {
            let task = step["running"].as_str().unwrap();
            if !started.contains(&task) {
                started.push(task);
            }
        }
        assert_eq!(started, Vec::from_iter(words));
    }
}

#[test]
fn one_word_makes_the_small_executor_depth_first() {
    assert_eq!(
        read("examples/tutorial/build/executor.rs").replace("pop_front", "pop_back"),
        read("examples/tutorial/build/executor_stack.rs")
    );
}

fn pages() -> impl Iterator<Item = PathBuf> {
    ["", "tutorial", "inside", "reference"]
        .into_iter()
        .flat_map(|folder| files_in(&format!("book/src/{folder}"), "md"))
}

/// mdbook shows nothing, and says nothing, for an anchor that does not exist.
#[test]
fn each_include_names_a_file_and_an_anchor_that_exist() {
    for page in pages() {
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
    let readme = read("README.md");
    assert!(readme.contains(&read("examples/tutorial/readme.rs")));
    assert!(readme.contains(&read("book/src/output/readme.txt")));
}

/// The compiler's errors for each rejected listing, in a project with the book's `Cargo.toml`, and
/// the file that shows them.
static REJECTIONS: LazyLock<Vec<(String, PathBuf)>> = LazyLock::new(|| {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rejected");
    fs::create_dir_all(project.join("src")).unwrap();
    let checkout = root().to_str().unwrap().replace('\\', "/");
    let manifest = read("examples/tutorial/reader.toml").replace("../fred-executor", &checkout);
    let manifest = manifest + "[workspace]\n";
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
