// `node run.js BINDINGS` runs the cases of src/lib.rs.
const assert = require("node:assert/strict");
const { test } = require("node:test");
const { setTimeout: delay } = require("node:timers/promises");

const bindings = require.resolve(process.argv[2]);

// A panic aborts, which leaves its instance unusable. So each case has its own.
function load() {
  delete require.cache[bindings];
  return require(bindings);
}

globalThis.reportPanic = (message) => {
  throw new Error(message);
};

async function play(isManual) {
  const game = new (load().Game)(isManual);
  let frames = 1;
  for (; !game.frame(); frames++) await delay(16);
  return frames;
}

test("a frame loop moves a manual clock", async () => {
  // The last wave is due after nine frames, and is followed by one more. A frame that the system
  // has held up may leave its work to the next.
  assert.ok((await play(true)) >= 11);
});

test("a frame loop fires timers on the real clock", () => play(false));

test("the book's door opens by a quarter each second", () => {
  const castle = load().Castle.start();
  const frames = [0, 999, 1, 1000, 1000, 1000, 1000];
  assert.deepEqual(frames.map((time) => castle.frame(time)), [0, 0, 25, 50, 75, 100, 100]);
});

test("run_until sleeps for a timer", () => load().sleep_in_run_until());

test("a busy run_until lets the event loop turn", () => {
  let hasTurned = false;
  globalThis.hasEventLoopTurned = () => hasTurned;
  setTimeout(() => (hasTurned = true), 1);
  return load().spin_in_run_until();
});

test("a task under run_until awaits a promise", async () => {
  assert.equal(await load().await_in_run_until(delay(1, "done")), "done");
});

test("block_on moves a virtual clock", () => load().sleep_in_block_on(true));

test("what cannot work panics with the remedy", () => {
  assert.throws(() => load().sleep_in_block_on(false), /cannot sleep.*run_until/);
  assert.throws(() => load().start_watchdog(), /leave out `Builder::watchdog`/);
});
