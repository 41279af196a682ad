//! Checks that the page of every public module, here and in fred-sync, has an example.

use std::fs;
use std::path::Path;

/// Whether the doc comment that `lines` begin with has a doctest that is run.
fn has_example<'a>(lines: impl Iterator<Item = &'a str>, marker: &str) -> bool {
    let comment = lines.map_while(|line| line.strip_prefix(marker));
    let fences = comment.filter_map(|line| line.strip_prefix(" ```"));
    fences.step_by(2).any(str::is_empty)
}

/// Checks the module in `file`, and the public modules that it declares. `folder` has their files.
fn check(file: &Path, folder: &Path) {
    let code = fs::read_to_string(file).unwrap();
    let path = file.display();
    assert!(has_example(code.lines(), "//!"), "{path} needs an example");

    let lines: Vec<_> = code.lines().collect();
    for (index, line) in lines.iter().enumerate() {
        let Some(name) = line.strip_prefix("pub mod ") else {
            continue;
        };
        if let Some(name) = name.strip_suffix(';') {
            let inner = folder.join(name);
            let files = [inner.with_extension("rs"), inner.join("mod.rs")];
            check(files.iter().find(|file| file.exists()).unwrap(), &inner);
        } else {
            let above = lines[..index].rsplit(|line| line.is_empty()).next();
            assert!(
                has_example(above.unwrap().iter().copied(), "///"),
                "`{line}` in {path} needs an example"
            );
        }
    }
}

#[test]
fn every_public_module_has_an_example() {
    let executor = Path::new(env!("CARGO_MANIFEST_DIR"));
    check(&executor.join("src/lib.rs"), &executor.join("src"));

    // The published package has no neighbour.
    let sync = executor.join("../sync/src");
    if sync.exists() {
        check(&sync.join("lib.rs"), &sync);
    }
}
