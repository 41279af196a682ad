//! Holds the source to the layers that CONTRIBUTING.md draws.

use std::fs;
use std::path::{Path, PathBuf};

/// What every feature may import, besides the features in its own row.
const FEATURE: &str = "base mailbox wait scheduler::hooks task";

/// Each top-level module, and the modules that it may import from.
const LAYERS: [(&str, &[&str]); 16] = [
    ("base", &[]),
    ("raw", &["base"]),
    ("mailbox", &["base"]),
    ("policy", &["base raw"]),
    ("wait", &["base raw"]),
    ("scheduler", &["base raw mailbox policy wait"]),
    ("task", &["base raw mailbox policy wait scheduler"]),
    ("time", &[FEATURE]),
    ("blocking", &[FEATURE]),
    ("signal", &[FEATURE, "raw::signal_has_default_action"]),
    ("diagnostics", &[FEATURE]),
    ("net", &[FEATURE, "blocking raw::sockets raw::uring"]),
    ("interrupt", &[FEATURE, "time signal diagnostics"]),
    (
        "executor",
        &[
            FEATURE,
            "raw policy scheduler time blocking diagnostics net interrupt",
        ],
    ),
    ("pool", &[FEATURE, "raw policy executor"]),
    ("testing", &[FEATURE, "policy time executor"]),
];

/// Each source file's path below `src`, and its code without comments and unit tests.
fn sources(folder: &Path, found: &mut Vec<(PathBuf, String)>) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for entry in fs::read_dir(root.join(folder)).unwrap() {
        let path = folder.join(entry.unwrap().file_name());
        if root.join(&path).is_dir() {
            sources(&path, found);
        } else if path != Path::new("lib.rs") {
            let text = fs::read_to_string(root.join(&path)).unwrap();
            let lines = text.lines().take_while(|&line| line != "mod tests {");
            let code = lines.filter(|line| !line.trim_start().starts_with("//"));
            found.push((path, code.map(|line| format!("{line}\n")).collect()));
        }
    }
}

fn layer_of(path: &Path) -> String {
    let top = Path::new(path.iter().next().unwrap());
    top.file_stem().unwrap().to_str().unwrap().to_owned()
}

/// The lines of a file that reach a module which its layer may not use.
fn violations<'a>(path: &Path, code: &'a str) -> Vec<&'a str> {
    let layer = layer_of(path);
    let (_, allowed) = LAYERS
        .iter()
        .find(|(name, _)| *name == layer)
        .expect("a known layer");
    let allowed = allowed
        .iter()
        .flat_map(|list| list.split(' '))
        .chain([&*layer]);
    let is_allowed = |target: &str| {
        let mut rests = allowed
            .clone()
            .filter_map(|module| target.strip_prefix(module));
        rests.any(|rest| !rest.starts_with(|next: char| next.is_alphanumeric() || next == '_'))
    };
    // This many steps up reach the crate's root, from where any layer could be named.
    let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
    let breaks_rule = |line: &&str| {
        let targets = line.replace("$crate", "");
        line.contains(&"super::".repeat(depth)) || !targets.split("crate::").skip(1).all(is_allowed)
    };
    // Public paths are made by re-exports, which use nothing.
    let lines = code
        .lines()
        .filter(|line| !line.trim_start().starts_with("pub use "));
    lines.filter(breaks_rule).collect()
}

#[test]
fn each_layer_imports_only_what_it_may() {
    let mut files = Vec::new();
    sources(Path::new(""), &mut files);
    assert!(files.len() > 100);
    for (path, code) in &files {
        assert_eq!(violations(path, code), [""; 0], "in {}", path.display());
    }
}

#[test]
fn the_check_finds_imports_against_the_layers() {
    for (path, line) in [
        ("wait/list.rs", "use crate::scheduler::Core;"),
        ("time/sleep.rs", "use crate::scheduler::{Core, hooks};"),
        ("task/mod.rs", "    let task = crate::pool::current_task();"),
        ("policy/mod.rs", "use super::scheduler::context;"),
        ("base/error/run.rs", "use super::super::super::task::Task;"),
        ("blocking.rs", "use crate::{Executor, base};"),
    ] {
        assert_eq!(violations(Path::new(path), line), [line]);
    }
}

#[test]
fn no_part_of_the_scheduler_shows_its_fields() {
    const PLAIN_DATA: [&str; 2] = ["struct Settings ", "struct CheckpointAdvice "];
    let mut files = Vec::new();
    sources(Path::new("scheduler"), &mut files);
    for (path, code) in &files {
        let structs = code.split("\n\n").filter(|item| item.contains("struct "));
        for item in structs.filter(|item| !PLAIN_DATA.iter().any(|name| item.contains(name))) {
            let (_, fields) = item.split_once("struct ").unwrap();
            assert!(!fields.contains("pub"), "in {}:\n{item}", path.display());
        }
    }
}
