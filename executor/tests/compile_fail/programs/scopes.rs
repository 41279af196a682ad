//! Each way in which a borrow, a handle, a result or the scope itself could outlive a scope.

use std::cell::{Cell, RefCell};

use fred_executor::{Executor, Scope, scope, spawn, task, testing};

fn what_is_allowed() {
    let (text, mut length) = (String::new(), 0);
    let borrowed = scope(async |scope| {
        scope.spawn(async { length = text.len() });
        scope.spawn(async { scope.spawn(async { &text }).await }).await
    });
    drop((borrowed, length));
}

fn a_local_of_the_body() {
    scope(async |scope| {
        let local = String::new();
        let borrowed = &local; // rejected
        scope.spawn(async move { borrowed.len() });
    });
}

fn a_local_of_the_body_through_the_builder() {
    scope(async |scope| {
        let local = String::new();
        let borrowed = &local; // rejected
        task::Builder::new().spawn_scoped(scope, async move { borrowed.len() });
    });
}

fn a_local_of_a_task<'s>(scope: &'s Scope<'s, '_>) {
    scope.spawn(async {
        let local = String::new();
        let borrowed = &local; // rejected
        scope.spawn(async move { borrowed.len() });
    });
}

fn an_output_that_does_not_outlive_the_scope<'s, 'short>(scope: &'s Scope<'s, '_>) {
    scope.spawn(async { None::<Cell<&'short str>> }); // rejected
}

fn a_handle_returned() {
    scope(async |scope| [scope.spawn(async {})]); // rejected
}

fn a_handle_stored_outside() {
    let kept = RefCell::new(None);
    scope(async |scope| *kept.borrow_mut() = Some(scope.spawn(async {}))); // rejected
}

fn an_abort_guard_returned() {
    scope(async |scope| [scope.spawn(async {}).abort_on_drop()]); // rejected
}

fn a_handle_given_to_a_plain_task<'s>(scope: &'s Scope<'s, '_>) {
    spawn(scope.spawn(async {})); // rejected
}

fn the_scope_returned() {
    Executor::new().scope(async |scope| scope); // rejected
}

fn the_scope_given_to_a_plain_task<'s>(scope: &'s Scope<'s, '_>) {
    spawn(async move { scope.abort_all() }); // rejected
}

fn a_result_that_holds_the_scope() {
    scope(async |scope| scope.spawn(async move { scope }).await); // rejected
}

fn a_shorter_scope<'long: 'short, 'short, 'env>(scope: &'long Scope<'long, 'env>) -> &'short Scope<'short, 'env> {
    scope // rejected
}

fn a_borrow_of_an_inner_scope_given_to_the_outer<'s>(outer: &'s Scope<'s, '_>) {
    scope(async |inner| drop(outer.spawn(async move { inner.abort_all() }))); // rejected
}

fn data_changed_while_a_task_reads_it() {
    let mut number = 0;
    scope(async |scope| {
        let borrowed = &number;
        scope.spawn(async move { *borrowed });
        number = 1; // rejected
    });
}

fn a_handle_kept_between_compared_runs() {
    let mut kept = Vec::new();
    testing::compare_policies_scoped(async |scope| kept.push(scope.spawn(async {}))); // rejected
}

fn a_value_that_the_body_owns() {
    let owned = String::new();
    scope(async move |scope| {
        let borrowed = &owned; // rejected
        scope.spawn(async move { borrowed.len() });
    });
}

fn an_output_that_does_not_outlive_the_scope_through_the_builder<'s, 'short>(scope: &'s Scope<'s, '_>) {
    task::Builder::new().spawn_scoped(scope, async { None::<Cell<&'short str>> }); // rejected
}

fn a_handle_returned_from_try_scope() {
    _ = Executor::new().try_scope(async |scope| [scope.spawn(async {})]); // rejected
}

fn a_handle_returned_as_a_trait_object() {
    scope(async |scope| Box::new(scope.spawn(async {})) as Box<dyn std::fmt::Debug>); // rejected
}

fn a_handle_as_a_panic_payload<'s>(scope: &'s Scope<'s, '_>) {
    let _: Box<dyn std::any::Any> = Box::new(scope.spawn(async {})); // rejected
}

fn a_handle_given_to_exit<'s>(scope: &'s Scope<'s, '_>) {
    _ = fred_executor::exit(scope.spawn(async {})); // rejected
}

fn a_returned_value_that_keeps_the_scope() {
    struct Keeper<'s, 'env>(&'s Scope<'s, 'env>);
    scope(async |scope| Keeper(scope)); // rejected
}

fn a_captured_value_that_keeps_the_scope() {
    let kept = Cell::new(None);
    scope(async move |scope| kept.set(Some(scope))); // rejected
}

fn an_inner_handle_given_to_the_outer_scope<'s>(outer: &'s Scope<'s, '_>) {
    scope(async |inner| drop(outer.spawn(inner.spawn(async {})))); // rejected
}

fn a_longer_handle<'s>(handle: task::ScopedJoinHandle<'s, ()>) -> task::ScopedJoinHandle<'static, ()> {
    handle // rejected
}

fn a_longer_result<'s, 'a>(handle: task::ScopedJoinHandle<'s, &'a str>) -> task::ScopedJoinHandle<'s, &'static str> {
    handle // rejected
}

fn a_longer_environment<'s, 'env>(scope: &'s Scope<'s, 'env>) -> &'s Scope<'s, 'static> {
    scope // rejected
}

fn a_result_that_outlives_what_it_borrows() {
    let result;
    {
        let text = String::new();
        let borrowed = &text; // rejected
        result = scope(async move |scope| scope.spawn(async move { borrowed }).await);
    }
    drop(result);
}

fn the_executor_shut_down_inside_its_scope() {
    let executor = Executor::new();
    executor.scope(async |_| drop(executor.shutdown())); // rejected
}
