//! The book's listings that need other people's crates. `UPDATE_EXPECT=1` rewrites their outputs.

use std::path::Path;
use std::process::{self, Command, ExitCode, Termination};
use std::{env, thread};

use expect_test::expect_file;

/// Runs the calling test again as a process of its own, to see what `main` prints.
fn prints_what_the_book_shows<T: Termination>(name: &str, main: fn() -> T) {
    const START: &str = "the listing starts\n";
    if env::var_os("IS_TEST_CHILD").is_some() {
        print!("{START}");
        assert_eq!(main().report(), ExitCode::SUCCESS);
        process::exit(0);
    }
    let output = Command::new(env::current_exe().unwrap())
        .args([thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env("IS_TEST_CHILD", "1")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    let printed = String::from_utf8(output.stdout).unwrap();
    let shown = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("../../book/src/output/ecosystem/{name}.txt"));
    expect_file![shown].assert_eq(printed.split_once(START).unwrap().1);
}

macro_rules! listings {
    ($($name:ident),+) => {$(
        mod $name {
            include!(concat!("../../../tutorial/guides/", stringify!($name), ".rs"));

            #[test]
            fn prints_what_the_book_shows() {
                super::prints_what_the_book_shows(stringify!($name), main);
            }
        }
    )+};
}

listings!(inside_tokio, web_service, web_state);
