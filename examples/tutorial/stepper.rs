//! Records the tree of `policies/order.rs` on the real executor, for the picture that the reader steps
//! through. The HTML is a still picture of one poll, and carries the traces for `book/stepper.js`.

use std::cell::RefCell;
use std::fmt::Write;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;

use fred_executor::diagnostics::{Dump, State, TaskInfo, Wait};
use fred_executor::policy::{self, AnyPolicy};
use fred_executor::{Executor, dump, task};

/// Each task's name, and the place of its centre in the drawing.
const TREE: [(&str, u32, u32); 7] = [
    ("*", 180, 22),
    ("*+", 90, 82),
    ("*-", 270, 82),
    ("*++", 45, 142),
    ("*+-", 135, 142),
    ("*-+", 225, 142),
    ("*--", 315, 142),
];

/// The poll of the first policy that the still picture shows, counting from zero.
const STILL: usize = 2;

/// A dump from the start of each poll.
type Dumps = Rc<RefCell<Vec<Dump>>>;

fn visit(name: String, dumps: Dumps) -> Pin<Box<dyn Future<Output = ()>>> {
    let for_children = Rc::clone(&dumps);
    let mut work = Box::pin(async move {
        if name.len() == 3 {
            return;
        }
        let children = [('+', 100), ('-', 200)].map(|(choice, priority)| {
            let name = format!("{name}{choice}");
            task::Builder::new()
                .name(&*name)
                .priority(priority)
                .spawn(visit(name, Rc::clone(&for_children)))
        });
        for child in children {
            child.await.unwrap();
        }
    });
    Box::pin(poll_fn(move |context| {
        dumps.borrow_mut().push(dump());
        work.as_mut().poll(context)
    }))
}

/// The executor as one poll begins.
struct Step {
    running: String,
    /// In the order in which they became ready.
    ready: Vec<String>,
    waiting: Vec<String>,
    /// What the poll goes on to do.
    story: String,
}

fn name(task: &TaskInfo) -> String {
    task.name.as_deref().unwrap_or("*").to_string()
}

fn names(dump: &Dump, states: &[State]) -> Vec<String> {
    let tasks = dump.tasks().iter();
    let tasks = tasks.filter(|task| states.contains(&task.state));
    tasks.map(name).collect()
}

/// Tells what a poll did, from the dumps on either side of it.
fn story(before: &Dump, after: Option<&Dump>) -> String {
    let mut tasks = before.tasks().iter();
    let running = tasks.find(|task| task.state == State::Running).unwrap();
    let Some(after) = after else {
        return format!("{} finishes. The run is over.", name(running));
    };
    let (mut spawned, mut woken) = (Vec::new(), Vec::new());
    for task in after.tasks() {
        match before.task(task.id).map(|task| task.state) {
            None => spawned.push(name(task)),
            Some(State::Waiting) if task.state != State::Waiting => {
                woken.push(name(task));
            }
            Some(_) => {}
        }
    }

    let mut story = name(running);
    if !spawned.is_empty() {
        story += &format!(" spawns {}, and then", spawned.join(" and "));
    }
    match after.task(running.id).map(|task| &task.waits[..]) {
        None => story += " finishes",
        Some([Wait::Task(child)]) => {
            story += &format!(" waits for {}", name(after.task(*child).unwrap()));
        }
        Some(other) => panic!("a task of the tree waits for {other:?}"),
    }
    if !woken.is_empty() {
        story += &format!(", which wakes {}", woken.join(" and "));
    }
    story + "."
}

fn record(policy: AnyPolicy) -> Vec<Step> {
    let dumps = Dumps::default();
    let executor = Executor::builder().policy(policy).build();
    executor.run(visit("*".into(), Rc::clone(&dumps)));

    let dumps = dumps.take();
    let mut queue = Vec::new();
    let step = |(number, dump)| {
        // A poll either spawns tasks, which a dump lists in order, or wakes one.
        let mut ready = names(dump, &[State::NotStarted, State::Ready]);
        queue.retain(|task| ready.contains(task));
        ready.retain(|task| !queue.contains(task));
        queue.append(&mut ready);
        Step {
            running: names(dump, &[State::Running]).remove(0),
            ready: queue.clone(),
            waiting: names(dump, &[State::Waiting]),
            story: story(dump, dumps.get(number + 1)),
        }
    };
    dumps.iter().enumerate().map(step).collect()
}

/// All the text is plain ASCII without quotes, for which `Debug` writes JSON.
fn json(policy: &str, steps: &[Step]) -> String {
    let steps = steps.iter().map(|step| {
        format!(
            r#"{{"running": {:?}, "ready": {:?}, "waiting": {:?}, "story": {:?}}}"#,
            step.running, step.ready, step.waiting, step.story
        )
    });
    format!("{policy:?}: [\n{}\n]", Vec::from_iter(steps).join(",\n"))
}

fn draw(step: &Step) -> Result<String, std::fmt::Error> {
    let lists = [
        ("running", "Running", std::slice::from_ref(&step.running)),
        ("ready", "Ready, oldest first", &step.ready[..]),
        ("waiting", "Waiting", &step.waiting[..]),
    ];
    let mut html = String::from(
        "<svg viewBox=\"0 0 360 164\" role=\"img\" aria-label=\"A tree of seven \
         tasks. The lists below give their states.\">\n",
    );
    for (child, (_, x, y)) in TREE.iter().enumerate().skip(1) {
        let (_, from_x, from_y) = TREE[(child - 1) / 2];
        writeln!(
            html,
            r#"<path d="M{from_x} {}L{x} {}"/>"#,
            from_y + 15,
            y - 15
        )?;
    }
    for (task, x, y) in TREE {
        let list = lists.iter().find(|list| list.2.contains(&task.into()));
        let state = list.map_or("unborn", |list| list.0);
        writeln!(
            html,
            r#"<g data-task="{task}" class="{state}" transform="translate({x} {y})"><rect x="-32" y="-15" width="64" height="30" rx="6"/><text y="5">{task}</text></g>"#
        )?;
    }
    html += "</svg>\n<dl>\n";
    for (state, title, tasks) in lists {
        write!(html, r#"<dt>{title}</dt><dd data-list="{state}">"#)?;
        for task in tasks {
            write!(html, r#"<span class="{state}">{task}</span>"#)?;
        }
        html += "</dd>\n";
    }
    Ok(html + "</dl>")
}

pub fn html() -> String {
    let policies: [AnyPolicy; 5] = [
        policy::Fifo.into(),
        policy::Lifo.into(),
        policy::DepthFirst.into(),
        policy::Priority.into(),
        policy::Random::new(1).into(),
    ];
    let traces = policies.map(|policy| (format!("{policy:?}"), record(policy)));
    let data = traces.each_ref().map(|(name, steps)| json(name, steps));
    let (policy, steps) = &traces[0];
    format!(
        "<div class=\"stepper\">\n{}\n\
         <p class=\"story\">{policy}, poll {} of {}: {}</p>\n\
         <script type=\"application/json\">{{\n{}\n}}</script>\n</div>\n",
        draw(&steps[STILL]).unwrap(),
        STILL + 1,
        steps.len(),
        steps[STILL].story,
        data.join(",\n"),
    )
}
