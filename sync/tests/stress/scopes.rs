//! A scope whose tasks and results borrow from the host, and do random operations like any other.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};

use fred_executor::task::ScopedJoinHandle;
use fred_executor::{Executor, RunError, Scope};
use futures::FutureExt;

use crate::census::{self, Joinable};
use crate::failures;
use crate::ledger::{self, Serial};
use crate::operations::{self, Actor};
use crate::spawning::{Caller, Origin};
use crate::subject::{self, Output, Subject};
use crate::world::{one_in, world};

/// The addresses of the forgotten handles, so that a leak sanitizer does not report them.
static FORGOTTEN: Mutex<Vec<usize>> = Mutex::new(Vec::new());
static HAS_FORGOTTEN: AtomicBool = AtomicBool::new(false);

/// A forgotten handle keeps its executor's storage for good. Call this once after each round.
pub fn round_forgot_handles() -> bool {
    HAS_FORGOTTEN.swap(false, Relaxed)
}

/// What the scope's tasks borrow.
#[derive(Default)]
struct Lender {
    loans: Cell<usize>,
    tasks: RefCell<Vec<Serial>>,
    /// The tasks that nobody has aborted, or could abort.
    spared: RefCell<BTreeSet<Serial>>,
    forgotten: RefCell<Vec<Joinable>>,
    /// The tasks that were spawned before the body ended. A scope that succeeds has waited for them.
    awaited: Cell<usize>,
}

pub fn run(executor: &Executor, body: Subject<1>) -> Result<Output, RunError> {
    let lender = Lender::default();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        executor.try_scope(async |scope| {
            let mut body = Borrower::new(body, scope, &lender);
            for _ in 0..fastrand::u8(..12) {
                body.children.extend(body.loan.spawn());
            }
            let (output, _) = (&mut body).await;
            if one_in(2) {
                poll_fn(|cx| body.poll_children(cx)).await;
            }
            drop(body);
            lender.awaited.set(lender.tasks.borrow().len());
            output
        })
    }));
    lender.audit(matches!(outcome, Ok(Ok(_))));
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

impl Lender {
    fn audit(self, has_succeeded: bool) {
        assert_eq!(self.loans.get(), 0, "a future or result outlived its scope");
        for (index, serial) in self.tasks.take().into_iter().enumerate() {
            let task = serial.record();
            assert!(task.is_dropped, "a task outlived its scope: {task:?}");
            let was_awaited = has_succeeded && index < self.awaited.get();
            if was_awaited && self.spared.borrow().contains(&serial) {
                let has_reason =
                    task.made_output || task.threw || task.may_end_early || task.may_be_failed;
                assert!(has_reason, "a scope did not wait for a task: {task:?}");
            }
        }
    }
}

/// Each scoped future and result has one. Its destructor uses the borrow, and may spawn again.
struct Loan<'scope, 'env> {
    scope: &'scope Scope<'scope, 'env>,
    lender: &'scope Lender,
}

impl<'scope, 'env> Loan<'scope, 'env> {
    fn new(scope: &'scope Scope<'scope, 'env>, lender: &'scope Lender) -> Self {
        lender.loans.update(|loans| loans + 1);
        Self { scope, lender }
    }

    /// Gives the new task's handle, unless it has done something else with that.
    fn spawn(&self) -> Option<Child<'scope, 'env>> {
        let (world, Self { scope, lender }) = (world(), self);
        if !world.spend() {
            return None;
        }
        let (actor, origin) = (Actor::scoped(), Origin::random(Caller::Inside));
        let serial = actor.serial;
        // A scope that ends early cancels its tasks unannounced, so `audit` checks this instead.
        serial.note(|task| task.may_be_cancelled = true);
        let subject = Subject::new(serial, Box::pin(operations::act(actor)));
        let future = Borrower::new(subject, scope, lender);
        let spawned = catch_unwind(AssertUnwindSafe(|| match origin.builder() {
            Some(builder) => builder.spawn_scoped(scope, future),
            None => scope.spawn(future),
        }));
        let handle = spawned.map_err(failures::note_panic).ok()?;
        origin.note_spawn(serial, handle.id());
        ledger::count(|tally| tally.scoped_tasks += 1);
        lender.tasks.borrow_mut().push(serial);
        lender.spared.borrow_mut().insert(serial);
        self.place(Child {
            serial,
            handle,
            joinable: Joinable::new(serial),
        })
    }

    fn place(&self, child: Child<'scope, 'env>) -> Option<Child<'scope, 'env>> {
        let (world, serial) = (world(), child.serial);
        match fastrand::u8(..12) {
            0 | 1 => return None,
            2..5 if world.plan.forgets_handles => {
                let address = Box::into_raw(Box::new(child.handle)).expose_provenance();
                FORGOTTEN.lock().unwrap().push(address);
                HAS_FORGOTTEN.store(true, Relaxed);
                self.lender.forgotten.borrow_mut().push(child.joinable);
                return None;
            }
            5 => {
                self.lender.spared.borrow_mut().remove(&serial);
                serial.note_local_abort();
                drop(child.handle.abort_on_drop());
                return None;
            }
            6 | 7 => {
                self.lender.spared.borrow_mut().remove(&serial);
                world
                    .abort_handles
                    .put((serial, child.handle.abort_handle()));
            }
            8 => world.tasks.put(child.handle.task()),
            _ => {}
        }
        Some(child)
    }

    fn abort_all(&self) {
        self.lender.spared.take();
        for task in self.lender.tasks.borrow().iter() {
            task.note_local_abort();
        }
        self.scope.abort_all();
    }
}

impl Drop for Loan<'_, '_> {
    fn drop(&mut self) {
        self.lender.loans.update(|loans| loans - 1);
        if world().plan.has_wild_destructors && one_in(8) {
            self.spawn();
        }
    }
}

struct Child<'scope, 'env> {
    serial: Serial,
    handle: ScopedJoinHandle<'scope, (Output, Loan<'scope, 'env>)>,
    joinable: Joinable,
}

/// A subject that also spawns, joins and aborts scoped tasks, between its own polls.
struct Borrower<'scope, 'env> {
    subject: Subject<1>,
    children: Vec<Child<'scope, 'env>>,
    loan: Loan<'scope, 'env>,
}

impl<'scope, 'env> Borrower<'scope, 'env> {
    fn new(
        subject: Subject<1>,
        scope: &'scope Scope<'scope, 'env>,
        lender: &'scope Lender,
    ) -> Self {
        Self {
            subject,
            children: Vec::new(),
            loan: Loan::new(scope, lender),
        }
    }

    fn poll_children(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let joiner = Some(self.subject.serial());
        self.children.retain_mut(|child| {
            census::with(|census| census[child.serial].joiner = joiner);
            let result = child.handle.poll_unpin(cx);
            let check = |result: Result<_, _>| {
                subject::check(child.serial, result.map(|(output, _loan)| output));
            };
            result.map(check).is_pending()
        });
        match self.children.is_empty() {
            true => Poll::Ready(()),
            false => Poll::Pending,
        }
    }
}

impl<'scope, 'env> Future for Borrower<'scope, 'env> {
    type Output = (Output, Loan<'scope, 'env>);

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = &mut *self;
        if let Poll::Ready(output) = this.subject.poll_unpin(cx) {
            return Poll::Ready((output, Loan::new(this.loan.scope, this.loan.lender)));
        }
        match fastrand::u8(..80) {
            0 => this.loan.abort_all(),
            1..4 => drop(this.children.pop()),
            4..16 => this.children.extend(this.loan.spawn()),
            _ => {}
        }
        if one_in(2) {
            _ = this.poll_children(cx);
        }
        Poll::Pending
    }
}
