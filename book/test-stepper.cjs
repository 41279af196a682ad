// Steps the built book's picture in headless Chromium. `.ci/run` installs what this needs and runs it.
// It uses the `chromium` on the PATH, or the program that CHROMIUM names.
"use strict";

const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { after, before, test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const chapter = pathToFileURL(`${__dirname}/book/tutorial/policies.html`).href;
let browser;

before(async () => {
    const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim();
    browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser?.close());

async function open(options) {
    const page = await browser.newPage({ offline: true, ...options });
    page.on("pageerror", (error) => assert.fail(error));
    page.on("request", (request) => assert.match(request.url(), /^(file|data):/));
    await page.goto(chapter);
    return page;
}

/** The tasks in one of the lists, which must be those that the tree shows in that state. */
async function listed(page, state) {
    const tasks = await page.locator(`[data-list=${state}] span`).allTextContents();
    const drawn = await page.locator(`.stepper g.${state}`).allTextContents();
    assert.deepEqual(drawn.sort(), [...tasks].sort());
    return tasks.join(" ");
}

/** The task of each poll, from here to the end. */
async function order(page, step) {
    const polled = [await listed(page, "running")];
    while (await page.getByRole("button", { name: "Next" }).isEnabled()) {
        assert.ok(polled.length < 20, "the trace never ends");
        await step();
        polled.push(await listed(page, "running"));
    }
    return polled.join(" ");
}

test("the buttons step through Fifo", async () => {
    const page = await open();
    const click = (name) => page.getByRole("button", { name, exact: true }).click();
    assert.equal(await order(page, () => click("Next")), "* *+ *- *++ *+- *-+ *-- *+ *- *");
    for (let step = 0; step < 6; step++) {
        await click("Back");
    }
    assert.equal(await listed(page, "running"), "*++");
    assert.equal(await listed(page, "ready"), "*+- *-+ *--");
    assert.equal(await listed(page, "waiting"), "* *+ *-");
});

test("the keyboard alone steps through Lifo, and does not turn the page", async () => {
    const page = await open();
    await page.getByLabel("Policy").focus();
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Tab");
    const polled = await order(page, () => page.keyboard.press("ArrowRight"));
    assert.equal(polled, "* *- *-- *-+ *- *+ *+- *++ *+ *");
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("ArrowLeft");
    assert.match(await page.locator(".story").textContent(), /^Lifo, poll 9 of 10/);
    await page.keyboard.press("Home");
    assert.equal(await listed(page, "running"), "*");
    assert.equal(page.url(), chapter);
});

test("without scripts there is a still picture", async () => {
    const page = await open({ javaScriptEnabled: false });
    assert.ok(await page.locator(".stepper svg").isVisible());
    assert.equal(await page.locator(".stepper button").count(), 0);
    assert.equal(await listed(page, "ready"), "*++ *+-");
});
