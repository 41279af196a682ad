//! Which task each poll of one small tree goes to, under each policy.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;

use anyhow::Result;
use fred_executor::policy::{self, AnyPolicy};
use fred_executor::{Executor, task};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::{BLUE, Canvas, INK, ORANGE, font};

const TASKS: [&str; 7] = ["*", "*+", "*++", "*+-", "*-", "*-+", "*--"];

/// The task of each poll.
type Trace = Rc<RefCell<Vec<String>>>;

/// The tree of the book's chapter on policies.
fn visit(choices: String, trace: Trace) -> Pin<Box<dyn Future<Output = ()>>> {
    let (name, log) = (choices.clone(), Rc::clone(&trace));
    let mut work = Box::pin(async move {
        if choices.len() > 2 {
            return;
        }
        let children = [('+', 100), ('-', 200)].map(|(choice, priority)| {
            task::Builder::new()
                .priority(priority)
                .spawn(visit(format!("{choices}{choice}"), Rc::clone(&trace)))
        });
        for child in children {
            child.await.expect("no task fails");
        }
    });
    Box::pin(poll_fn(move |cx| {
        log.borrow_mut().push(name.clone());
        work.as_mut().poll(cx)
    }))
}

pub fn paint(canvas: &Canvas<'_>) -> Result<()> {
    let policies: [AnyPolicy; 5] = [
        policy::Fifo.into(),
        policy::Lifo.into(),
        policy::DepthFirst.into(),
        policy::Priority.into(),
        policy::Random::new(1).into(),
    ];
    for (policy, panel) in policies.into_iter().zip(canvas.split_evenly((5, 1))) {
        panel.draw_text(&format!("{policy:?}"), &font(20), (0, 6))?;
        let trace = Trace::default();
        Executor::builder()
            .policy(policy)
            .build()
            .run(visit("*".into(), Rc::clone(&trace)));

        let left_of = |poll: usize| 170 + 44 * poll as i32;
        for (name, y) in TASKS.into_iter().zip((14..).step_by(18)) {
            let label = ("monospace", 17)
                .into_font()
                .color(&INK)
                .pos(Pos::new(HPos::Left, VPos::Center));
            panel.draw_text(name, &label, (125, y))?;
            panel.draw(&PathElement::new(
                [(left_of(0), y), (745, y)],
                INK.mix(0.15),
            ))?;
            let polls: Vec<usize> = (0..trace.borrow().len())
                .filter(|&poll| trace.borrow()[poll] == name)
                .collect();
            let alive = [(left_of(polls[0]), y), (left_of(polls[polls.len() - 1]), y)];
            panel.draw(&PathElement::new(alive, BLUE.stroke_width(2)))?;
            for (nth, &poll) in polls.iter().enumerate() {
                let colour = if nth == 0 { BLUE } else { ORANGE };
                panel.draw(&Rectangle::new(
                    [(left_of(poll), y - 7), (left_of(poll) + 40, y + 7)],
                    colour.filled(),
                ))?;
            }
        }
    }
    Ok(())
}
