// Turns the still picture of src/pictures/stepper.html into one that the reader steps through.
// That file carries the traces, which examples/tutorial/stepper.rs records.
"use strict";

for (const stepper of document.querySelectorAll(".stepper")) {
    const traces = JSON.parse(stepper.querySelector("script").textContent);
    const story = stepper.querySelector(".story");
    let policy = Object.keys(traces)[0];
    let poll = 0;

    function add(parent, tag, properties) {
        return parent.appendChild(Object.assign(document.createElement(tag), properties));
    }

    const controls = Object.assign(document.createElement("div"), { className: "controls" });
    const menu = add(add(controls, "label", { textContent: "Policy " }), "select");
    for (const name of Object.keys(traces)) {
        add(menu, "option", { textContent: name });
    }
    const buttons = add(controls, "span");
    const back = add(buttons, "button", { textContent: "Back", onclick: () => show(poll - 1) });
    const next = add(buttons, "button", { textContent: "Next", onclick: () => show(poll + 1) });
    stepper.prepend(controls);
    story.setAttribute("aria-live", "polite");

    function show(wanted) {
        const steps = traces[policy];
        poll = Math.max(0, Math.min(wanted, steps.length - 1));
        const step = steps[poll];
        const lists = { running: [step.running], ready: step.ready, waiting: step.waiting };

        for (const [state, tasks] of Object.entries(lists)) {
            const list = stepper.querySelector(`[data-list="${state}"]`);
            list.replaceChildren();
            for (const task of tasks) {
                add(list, "span", { className: state, textContent: task });
            }
        }
        for (const node of stepper.querySelectorAll("[data-task]")) {
            const task = node.dataset.task;
            const state = Object.keys(lists).find((state) => lists[state].includes(task));
            const hasRun = steps.slice(0, poll).some((earlier) => earlier.running === task);
            node.setAttribute("class", state ?? (hasRun ? "finished" : "unborn"));
        }
        story.textContent = `${policy}, poll ${poll + 1} of ${steps.length}: ${step.story}`;
        // A button that was really disabled would lose the keyboard's focus.
        back.setAttribute("aria-disabled", poll === 0);
        next.setAttribute("aria-disabled", poll === steps.length - 1);
    }

    menu.onchange = () => {
        policy = menu.value;
        show(0);
    };
    stepper.addEventListener("keydown", (event) => {
        const wanted = { ArrowLeft: poll - 1, ArrowRight: poll + 1, Home: 0, End: Infinity }[event.key];
        if (wanted === undefined || event.altKey || event.ctrlKey || event.metaKey) {
            return;
        }
        // mdBook would turn the page.
        event.stopPropagation();
        event.preventDefault();
        show(wanted);
    });
    // So that a click anywhere in the picture gives it the keys.
    stepper.tabIndex = -1;
    show(0);
}
