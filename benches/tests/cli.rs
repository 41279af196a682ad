//! Runs the benchmarks at tiny sizes. Each workload checks its own result; nothing here is timed.

use std::process::{Command, Output};

use serde_json::Value;

fn run(args: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fred-benches"));
    // No tool can be found, so the outcome is the same on every machine.
    command.env("PATH", "/nonexistent");
    command.args(args.split(' ')).output().unwrap()
}

fn stdout_of(args: &str) -> String {
    let output = run(args);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "`{args}` failed: {errors}");
    String::from_utf8(output.stdout).unwrap()
}

fn items<'a>(value: &'a Value, key: &str) -> &'a [Value] {
    value[key].as_array().unwrap()
}

#[test]
fn every_form_computes_the_right_result_and_only_a_yield_that_stays_put_is_excluded() {
    let json = stdout_of("--tiny --rounds 1 --json --forms");
    let groups: Vec<Value> = json.lines().map(|line| line.parse().unwrap()).collect();
    let mut excluded = Vec::new();
    for row in groups.iter().flat_map(|group| items(group, "rows")) {
        for series in items(row, "series") {
            if series["fault"].is_null() {
                assert!(series["samples"][0]["operations"].as_u64().unwrap() > 0);
            } else if series["fault"]["MissingTool"].is_null() {
                excluded.push(format!("{} {}", series["runtime"], series["form"]));
            }
        }
    }
    excluded.dedup();
    assert_eq!(excluded, [r#""monoio" "root+self-wake""#]);
}

#[test]
fn a_filter_picks_the_rows_of_the_table() {
    let table = stdout_of("tree-fib --tiny --rounds 1");
    let rows: Vec<&str> = table
        .lines()
        .filter(|line| line.starts_with("tree-"))
        .collect();
    assert_eq!(rows.len(), 3, "{table}");
    assert!(rows[1].starts_with("tree-fib fred-lifo") && rows[1].contains("3x, <5 MB"));
}

#[test]
fn one_sample_runs_at_the_chosen_size() {
    let sample: Value = stdout_of("one tree-fib tokio --size 10").parse().unwrap();
    assert_eq!(sample["Ok"]["operations"], 177);
}

#[test]
fn an_unknown_name_points_to_the_list() {
    for args in ["nonsense", "one nonsense", "one tree-fib nonsense"] {
        let output = run(args);
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains("`list`"));
    }
    assert!(stdout_of("list").contains("tree-fib (size 28"));
}

#[test]
fn a_missing_tool_is_named_and_fails_a_strict_run() {
    let table = stdout_of("echo-calls --tiny --rounds 1");
    assert!(table.contains("NOT MEASURED: `strace` is not installed"));
    assert!(
        !run("http-calls --tiny --rounds 1 --strict")
            .status
            .success()
    );
}
