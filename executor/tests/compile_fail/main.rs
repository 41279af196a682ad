//! Programs that must not compile. In each file of `programs/`, a line that ends in `// rejected`
//! must get an error about lifetimes, and no other line may get any.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

const LIFETIME_ERRORS: [&str; 7] = [
    "lifetime may not live long enough",
    "error[E0373]",
    "error[E0505]",
    "error[E0506]",
    "error[E0515]",
    "error[E0521]",
    "error[E0597]",
];

#[test]
fn no_borrow_escapes() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compile_fail");
    fs::create_dir_all(project.join("src")).unwrap();
    let manifest = format!(
        "[package]\nname = 'rejected'\nedition = '2024'\n[workspace]\n[dependencies]\n\
         fred-executor = {{ path = '{}', default-features = false, features = ['blocking', 'pool', 'time'] }}\n",
        package.display()
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::copy(package.join("../Cargo.lock"), project.join("Cargo.lock")).unwrap();

    for program in fs::read_dir(package.join("tests/compile_fail/programs")).unwrap() {
        let source = fs::read_to_string(program.unwrap().path()).unwrap();
        fs::write(project.join("src/lib.rs"), &source).unwrap();
        let output = Command::new(env!("CARGO"))
            .args(["check", "--quiet", "--offline", "--color=never"])
            .args(["--message-format=short", "--target-dir=target"])
            .env_remove("RUSTFLAGS")
            .current_dir(&project)
            .output()
            .unwrap();
        let report = String::from_utf8(output.stderr).unwrap();
        let errors = report
            .lines()
            .filter_map(|line| line.strip_prefix("src/lib.rs:"));
        let rejected = errors
            .filter(|error| error.contains(": error"))
            .map(|error| {
                assert!(
                    LIFETIME_ERRORS.iter().any(|kind| error.contains(kind)),
                    "{error}"
                );
                error.split(':').next().unwrap().parse().unwrap()
            });
        let marked = (1..)
            .zip(source.lines())
            .filter(|(_, line)| line.ends_with("// rejected"));
        let marked: BTreeSet<usize> = marked.map(|(number, _)| number).collect();
        assert_eq!(BTreeSet::from_iter(rejected), marked, "{report}");
    }
}
