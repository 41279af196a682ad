//! How many tasks are alive as fib(20) runs, breadth first and depth first.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::Result;
use fred_executor::policy::{self, AnyPolicy};
use fred_executor::{Executor, spawn, stats};
use plotters::prelude::*;

use crate::{BLUE, Canvas, INK, ORANGE, font};

/// Polls so far, and tasks alive.
type Samples = Rc<RefCell<Vec<(u64, u64)>>>;

async fn fib(n: u64, samples: Samples) -> u64 {
    let sample = || {
        samples
            .borrow_mut()
            .push((stats().polls, stats().live.max(1) as u64))
    };
    sample();
    if n < 2 {
        return n;
    }
    let [a, b] = [1, 2].map(|less| spawn(fib(n - less, Rc::clone(&samples))));
    let sum = a.await.expect("no task fails") + b.await.expect("no task fails");
    sample();
    sum
}

pub fn paint(canvas: &Canvas<'_>) -> Result<()> {
    let mut chart = ChartBuilder::on(canvas)
        .margin_top(10)
        .margin_right(25)
        .x_label_area_size(45)
        .y_label_area_size(75)
        .build_cartesian_2d(0..40_000_u64, (1..30_000_u64).log_scale())?;
    chart
        .configure_mesh()
        .x_desc("polls")
        .y_desc("tasks alive")
        .x_labels(5)
        .label_style(font(17))
        .axis_style(INK)
        .bold_line_style(INK.mix(0.15))
        .light_line_style(TRANSPARENT)
        .draw()?;
    for (policy, colour) in [
        (AnyPolicy::from(policy::Fifo), ORANGE),
        (policy::Lifo.into(), BLUE),
    ] {
        let (name, samples) = (format!("{policy:?}"), Samples::default());
        let executor = Executor::builder().policy(policy).build();
        executor.run(fib(20, Rc::clone(&samples)));
        let points = samples.take().into_iter().step_by(97);
        chart.draw_series(LineSeries::new(points, colour.stroke_width(2)))?;
        let peak = executor.stats().peak_live as u64;
        let label = Text::new(
            format!("{name}: {peak} at most"),
            (15_000, peak * 9 / 4),
            font(18).color(&colour),
        );
        chart.draw_series([label])?;
    }
    Ok(())
}
