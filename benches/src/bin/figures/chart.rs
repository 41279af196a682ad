//! The chart of the ratios of the whole programs and of the core.

use anyhow::{Context, Result};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::results::{Group, Row};
use crate::{BLUE, Canvas, INK, font};

/// A longer bar is cut off, so that one of them cannot squeeze the rest.
const AXIS_END: f64 = 5.5;
/// A longer bar has its label inside it.
const LONGEST_WITH_ROOM: f64 = 3.6;

/// Those rows, each as a bar of how many times faster than its rival we are.
pub fn paint(canvas: &Canvas<'_>, groups: &[Group]) -> Result<()> {
    let rows = |name| {
        let group = groups.iter().find(|group| group.name == name);
        group
            .map(|group| &group.rows)
            .with_context(|| format!("the group `{name}` is missing"))
    };
    let bars: Vec<(String, f64, &str)> = (rows("programs")?.iter().chain(rows("core")?))
        .flat_map(Row::lines)
        .filter_map(|(name, verdict)| Some((name, verdict.ratio?, verdict.rival.as_deref()?)))
        .collect();
    let mut chart = ChartBuilder::on(canvas)
        .margin_left(195)
        .x_label_area_size(45)
        .build_cartesian_2d(0.0..AXIS_END, -(bars.len() as f64)..0.0)?;
    chart
        .configure_mesh()
        .disable_y_mesh()
        .x_labels(6)
        .x_desc("the rival's cost over ours")
        .x_label_formatter(&|ratio| format!("{ratio:.0}x"))
        .label_style(font(17))
        .axis_style(INK)
        .bold_line_style(INK.mix(0.15))
        .light_line_style(TRANSPARENT)
        .draw()?;
    for (index, (name, ratio, rival)) in bars.iter().enumerate() {
        let middle = -(index as f64) - 0.5;
        chart.draw_series([Rectangle::new(
            [(0.0, middle - 0.35), (ratio.min(AXIS_END), middle + 0.35)],
            BLUE.filled(),
        )])?;
        let label = format!("{ratio:.1}x {rival}");
        let label = match *ratio <= LONGEST_WITH_ROOM {
            true => (label, *ratio, HPos::Left, 6),
            false => (label, ratio.min(AXIS_END), HPos::Right, -6),
        };
        for (text, x, side, gap) in [(name.clone(), 0.0, HPos::Right, -8), label] {
            let (x, y) = chart.backend_coord(&(x, middle));
            canvas.draw_text(
                &text,
                &font(17).pos(Pos::new(side, VPos::Center)),
                (x + gap, y),
            )?;
        }
    }
    Ok(())
}
