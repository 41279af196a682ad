//! Redraws the book's pictures and its tables of figures: `cargo run -p fred-benches --bin figures`.
//!
//! The schedules are traced here and now. The benchmark figures come from `benchmarks.jsonl` and
//! `mimalloc.jsonl`, which are the output of `fred-benches --json`.

mod chart;
mod live_tasks;
mod results;
mod tables;
mod timelines;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use plotters::coord::Shift;
use plotters::prelude::*;

type Canvas<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// Stands for the page's own text colour, so that a picture suits light and dark themes.
const INK: RGBColor = RGBColor(1, 2, 3);
const BLUE: RGBColor = RGBColor(66, 133, 220);
const ORANGE: RGBColor = RGBColor(222, 126, 36);

fn font(size: u32) -> TextStyle<'static> {
    ("sans-serif", size).into_font().color(&INK)
}

/// Writes a picture that a page can include as it is.
fn draw(
    path: &Path,
    size: (u32, u32),
    paint: impl FnOnce(&Canvas<'_>) -> Result<()>,
) -> Result<()> {
    let mut svg = String::new();
    {
        let canvas = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        paint(&canvas)?;
        canvas.present()?;
    }
    let svg = svg.replace("#010203", "currentColor").replace('\n', "");
    Ok(fs::write(
        path,
        format!("<div class=\"figure\">{svg}</div>\n"),
    )?)
}

fn read(folder: &Path, name: &str) -> Result<Vec<results::Group>> {
    let lines =
        fs::read_to_string(folder.join(name)).with_context(|| format!("cannot read {name}"))?;
    results::parse(&lines)
        .with_context(|| format!("{name} is not the output of `fred-benches --json`"))
}

fn main() -> Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../book/src/figures");
    draw(&folder.join("timelines.html"), (750, 760), timelines::paint)?;
    draw(
        &folder.join("live-tasks.html"),
        (750, 320),
        live_tasks::paint,
    )?;

    let groups = read(&folder, "benchmarks.jsonl")?;
    for group in read(&folder, "mimalloc.jsonl")? {
        fs::write(
            folder.join(format!("{}-mimalloc.md", group.name)),
            tables::of(&group)?,
        )?;
    }
    draw(&folder.join("benchmarks.html"), (500, 680), |canvas| {
        chart::paint(canvas, &groups)
    })?;
    for group in &groups {
        fs::write(
            folder.join(format!("{}.md", group.name)),
            tables::of(group)?,
        )?;
    }
    Ok(())
}
