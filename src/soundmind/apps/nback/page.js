// The page keeps the time, and reports each event as it happens. The server scores and saves.

const HEARTBEAT_MS = 1000;
const RETRY_MS = 1000;
const KEYS = { KeyF: "different", KeyJ: "same" };

const byId = (id) => document.getElementById(id);
const unixTime = () => Date.now() / 1000;
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const nextFrame = () => new Promise(requestAnimationFrame);

let saved = Promise.resolve();
let isStale = false;

/** Queue an event. The queue keeps their order, and the task never waits for it. */
function report(event) {
  saved = saved.then(() => deliver(event));
}

async function deliver(event) {
  const body = JSON.stringify(event);
  for (;;) {
    // keepalive lets the request outlive the tab.
    const reply = await fetch("events", { method: "POST", body, keepalive: true }).catch(() => null);
    byId("trouble").hidden = [200, 409].includes(reply?.status);
    if (reply?.ok) return;
    if (reply?.status === 409) return giveWay();
    const cause = reply ? await reply.text().catch(() => "") : "soundmind nback does not answer: start the same command again.";
    byId("trouble").textContent = event.kind === "start" && (!reply || reply.status === 403)
      ? "The task no longer runs at this address. Open the one that soundmind nback printed last."
      : `Not saved yet. Keep this tab open and call the experimenter. ${cause}`;
    await sleep(RETRY_MS);
  }
}

/** Another tab is ahead. This never returns, so nothing that is queued here is sent. */
async function giveWay() {
  const asked = ask("stale");
  isStale = true;
  await asked;
  await new Promise(() => location.reload());
}

function show(id) {
  if (isStale) return;
  for (const screen of document.querySelectorAll(".screen")) screen.hidden = screen.id !== id;
}

/** Show a form, and give its values once it is submitted. */
function ask(id) {
  const form = byId(id);
  form.reset();
  show(id);
  form.querySelector("input, button").focus();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      resolve(Object.fromEntries(new FormData(form)));
    };
  });
}

function inWords(seconds) {
  const [amount, unit] = seconds < 90 ? [seconds, "second"] : [seconds / 60, "minute"];
  return new Intl.NumberFormat("en", { style: "unit", unit, unitDisplay: "long" }).format(Math.ceil(amount));
}

async function rest(block, plan) {
  const score = Number((await ask("scale")).score);
  show("rest");
  const started = unixTime();
  const end = performance.now() + 1000 * plan.rest_s;
  for (;;) {
    const left = end - performance.now();
    report({ kind: "rest", block, score, started, stopped: unixTime(), complete: left <= 0 });
    if (left <= 0) return;
    await sleep(Math.min(left, HEARTBEAT_MS));
  }
}

async function trial(number, plan) {
  const { shape, colour, place } = plan.stimuli[number - 1];
  const stimulus = byId("stimulus");
  const buttons = byId("answers").querySelectorAll("button");
  const scored = number > plan.shown + 1;
  let open;
  const acceptAnswers = (yes) => {
    open = yes;
    for (const button of buttons) button.disabled = !yes;
  };

  // A hidden tab draws no frames, so the task waits here until it is seen again.
  await nextFrame();
  stimulus.className = `${shape} ${colour}`;
  stimulus.style.gridArea = place;
  stimulus.hidden = false;
  const onset = performance.now();
  // It counts only once it is answered or missed, so a trial that is cut off is nobody's error.
  const row = { kind: "trial", number, scored: false, shown: unixTime(), answer: null, reaction_s: null };
  report(row);

  const answer = (choice, event) => {
    if (!open || !choice || event.repeat || event.timeStamp < onset) return;
    acceptAnswers(false);
    report({ ...row, scored, answer: choice, reaction_s: (event.timeStamp - onset) / 1000 });
  };
  document.onkeydown = (event) => answer(KEYS[event.code], event);
  for (const button of buttons) button.onpointerdown = (event) => answer(button.value, event);
  acceptAnswers(scored);

  await sleep(1000 * plan.stimulus_s);
  stimulus.hidden = true;
  await sleep(onset + 1000 * (plan.stimulus_s + plan.blank_s) - performance.now());
  if (open && !document.hidden) report({ ...row, scored });
  open = false;
}

async function run(plan) {
  byId("minutes").textContent = inWords(2 * plan.rest_s + plan.trials * (plan.stimulus_s + plan.blank_s));
  byId("rest-length").textContent = inWords(plan.rest_s);
  if (!plan.started) {
    byId("welcome").elements.subject.defaultValue = plan.subject ?? "";
    report({ kind: "start", subject: (await ask("welcome")).subject.replace(/\s+/g, " ") });
    await saved;
  } else if (!plan.confirmed) {
    byId("participant").textContent = plan.subject;
    await ask("resume");
  }
  if (!plan.rested) await rest("before", plan);
  if (plan.shown < plan.trials) {
    await ask("briefing");
    show("task");
    await sleep(1000 * plan.blank_s);
    for (let number = plan.shown + 1; number <= plan.trials; number++) await trial(number, plan);
  }
  await rest("after", plan);
  await saved;
  show("done");
}

await run(await (await fetch("plan")).json());
