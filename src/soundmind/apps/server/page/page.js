// Labels and file names come from strangers, so they are only ever set as text.

import { amount, drawSignal, drawTimeline, timeAt } from "./charts.js";

const MOST_BARS = 6, LIVE_SPAN_S = 30, COLUMN_SAMPLES = 1024;
const WATCH_MS = 2000, PATIENCE_MS = 5000, MOST_LAG_S = 3;
const NO_ANSWER = "The service does not answer. Is it still running?";
const FIELDS = { "--rate": "“Rate in Hz”", "--channel-names": "“Channels”", "--encoding": "“Text encoding”" };
const FILLED = ["rate", "channels", "encoding", "text", "face"];
const METRICS = {
  classes: ["balanced_accuracy", "Balanced accuracy"],
  regression: ["mae", "Mean absolute error"],
  tags: ["mean_average_precision", "Mean average precision"],
  events: ["recall", "Recall"],
};
const UNSEEN = { subject: "people", block: "parts of the same session" };
const $ = (id) => document.getElementById(id);
// Rounded as Python does, so that the page and the report show one number.
const percent = new Intl.NumberFormat("en", { style: "percent", minimumFractionDigits: 1, roundingMode: "halfEven" }).format;
const key = () => (model.task === "regression" ? "Each line is a window's value, in its 90% interval" : "Each bar is a window, as high as its probability")
  + ": blue where the model is sure, amber where not.";

let model, token, view, stopListening, lastFiles = [];
let turn = 0; // Counts the inputs, so that a slow answer cannot replace a newer one.

// An error has the `status` of the answer, if there was one.
async function request(path, options = {}) {
  const headers = token ? { authorization: `Bearer ${encodeURIComponent(token)}` } : {};
  const response = await fetch(path, { ...options, headers }).catch(() => null);
  const content = await response?.json().catch(() => null);
  if (response?.status === 500) throw new Error("The service failed on this request. Its terminal shows why.");
  if (!content) throw new Error(NO_ANSWER);
  if (!response.ok) throw Object.assign(new Error(content.detail), { status: response.status });
  return content;
}

// The service words its advice for the command. Here it names the page's fields instead.
function inPageTerms(message) {
  const fields = Object.entries(FIELDS).filter(([option]) => message.includes(` ${option}`));
  const [cause, ...advice] = message.replace(/, or [^.]* --[a-z-]+/g, "").split(/(?<=\.) (?=[A-Z])/);
  if (fields.length) Object.assign($("hints"), { hidden: false, open: true });
  return [
    fields.reduce((text, [option, name]) => text.replace(option, name), cause),
    ...advice.filter((sentence) => !/ --[a-z]/.test(sentence)),
    ...(fields.length ? [`Check ${fields.map(([, name]) => name).join(" and ")} above.`] : []),
  ].join(" ");
}

function say(status, error = "") {
  $("status").textContent = status;
  $("error").textContent = error;
  $("error").hidden = !error;
}

// The service may have stopped, or been started again with another model or token.
async function refresh() {
  const offered = token;
  const served = await request("model", { signal: AbortSignal.timeout(PATIENCE_MS) }).catch((error) => error);
  if (offered !== token) return refresh();
  const troubles = { 401: token ? "That is not the token." : "", 404: "This service has no model to try, only a gallery for programs." };
  const isUp = !(served instanceof Error);
  $("trouble").textContent = isUp ? "" : troubles[served.status] ?? served.message;
  $("trouble").hidden = !$("trouble").textContent;
  if (isUp || served.status) $("unlock").hidden = served.status !== 401;
  if (isUp && JSON.stringify(served) !== JSON.stringify(model)) {
    begin(model ? "The service now has another model." : "");
    model = served;
    describe();
  }
  return isUp;
}

async function watch() {
  if (!document.hidden || !model) await refresh();
  setTimeout(watch, WATCH_MS);
}

function describe() {
  const { classes, scores, uploads } = model, isEeg = model.modality === "eeg";
  const [figure, metric] = METRICS[model.task], score = scores[figure], isFew = classes.length <= 4;
  const written = model.task === "regression" ? amount : percent;
  $("title").textContent = {
    regression: "A number, with its interval",
    tags: `Any of ${isFew ? classes.join(", ") : `${classes.length} tags`}`,
    events: `Finds ${isFew ? classes.join(", ") : `${classes.length} kinds of event`}`,
  }[model.task] ?? (isFew ? classes.join(" or ") : `One of ${classes.length} classes`);
  $("about").textContent = `The ${model.model} model for ${isEeg ? `${model.channels.length}-channel EEG` : "sound"}, `
    + `in windows of ${+model.window_s.toFixed(2)} s. `
    + (score ? `${metric} ${written(score.value)} (${written(score.low)} to ${written(score.high)}) `
      + `on unseen ${UNSEEN[scores.split.unseen] ?? `${scores.split.unseen}s`}`
      + `${scores.simulated ? ", in simulated soundscapes" : ""}; chance is ${written(scores.chance)}.` : "");
  $("formats").textContent = `${isEeg ? "EDF, BDF, CSV, NPY or MAT" : "WAV, FLAC, MP3, M4A, Ogg and others"}, `
    + `up to ${uploads.max_mb} MB and ${+(uploads.max_duration_s / 60).toFixed(1)} min.`;
  $("listen").hidden = isEeg || !model.streams;
  $("hints").hidden = !isEeg;
  const { rate, channel_names } = model.training_files;
  $("trained").textContent = [`${rate} Hz`, ...channel_names].join(", ");
  $("beside").hidden = !model.also_reads.length;
  for (const side of ["text", "face"]) $(`asks-${side}`).hidden = !model.also_reads.includes(side);
  // What was filled in for one model may be wrong for the next.
  for (const id of FILLED) $(id).value = "";
  lastFiles = [];
  $("inputs").hidden = false;
}

// All that the page says of one prediction: its answer, its doubt, and the bars beneath.
function inWords({ label, labels, value, low, high, probabilities = {}, sure, reason }) {
  const doubt = sure ? "sure" : `not sure: ${reason}`;
  const answer = label ?? (labels ? labels.join("; ") || "no tag" : `${amount(value)} (90% interval ${amount(low)} to ${amount(high)})`);
  return {
    answer,
    doubt,
    bars: Object.entries(probabilities).sort((a, b) => b[1] - a[1]).slice(0, MOST_BARS),
    brief: `${answer}${label ? ` ${percent(probabilities[label])}` : ""}${sure ? "" : `, ${doubt}`}`,
  };
}

function showVerdict(prediction) {
  $("verdict").hidden = !prediction;
  if (!prediction) return;
  const { answer, doubt, bars } = inWords(prediction);
  $("verdict").classList.toggle("sure", prediction.sure);
  $("label").textContent = answer;
  $("doubt").textContent = doubt;
  $("bars").replaceChildren(...bars.flatMap(([name, share]) => {
    const [title, bar, value] = [0, 1, 2].map(() => document.createElement("div"));
    title.textContent = name;
    bar.className = "bar";
    bar.style.width = percent(share);
    value.textContent = percent(share);
    return [title, bar, value];
  }));
}

function listEvents(events = []) {
  $("events").hidden = !events.length;
  $("events").replaceChildren(...events.map(({ label, start, stop, confidence }) => Object.assign(
    document.createElement("li"),
    { textContent: `${label} from ${start.toFixed(1)} to ${stop.toFixed(1)} s (${percent(confidence)})` },
  )));
}

function draw() {
  $("result").hidden = !view;
  if (!view) return;
  $("reading").textContent = key();
  drawSignal($("signal"), view.signal, view.span);
  drawTimeline($("timeline"), model.classes, view.windows, view.span);
}

function show(result) {
  const start = result.start ?? 0;
  view = { signal: { ...result.signal, start }, windows: result.timeline, span: [start, start + result.signal.duration_s] };
  showVerdict(result);
  listEvents(result.events);
  draw();
}

// Lists a file or one of its trials, and shows it if it is the first.
function offer(result) {
  const button = document.createElement("button"), picker = $("picker");
  const part = result.trial ? ` trial ${result.trial}` : "start" in result ? ` at ${result.start.toFixed(1)} s` : "";
  button.textContent = `${result.path}${part}: ${inWords(result).brief}`;
  button.onclick = () => {
    for (const each of picker.children) each.ariaPressed = each === button;
    show(result);
  };
  picker.append(button);
  picker.hidden = picker.children.length === 1 && lastFiles.length === 1;
  if (picker.children.length === 1) button.click();
}

function begin(status) {
  stopListening?.();
  view = null;
  $("picker").replaceChildren();
  $("picker").hidden = true;
  showVerdict(null);
  listEvents();
  draw();
  say(status);
  return ++turn;
}

// Gives the new turn once the page describes the model that will answer, or null if none will.
async function beginAfresh(status) {
  const mine = begin(status), known = model;
  const isUp = await refresh();
  if (mine !== turn && model === known) return null;
  say(isUp ? status : "");
  return isUp ? turn : null;
}

async function predict(file) {
  // A browser reports the service's early refusal as a broken connection.
  if (file.size > model.uploads.max_mb * 1e6) throw new Error(`${file.name} is over ${model.uploads.max_mb} MB.`);
  const query = new URLSearchParams({ timeline: true, signal: true }), body = new FormData();
  for (const [id, name] of [["rate", "rate"], ["channels", "channel_names"], ["encoding", "encoding"]]) {
    if ($(id).value) query.set(name, $(id).value);
  }
  body.set("file", file);
  if ($("text").value) body.set("text", $("text").value);
  if ($("face").files[0]) body.set("face", $("face").files[0]);
  return [await request(`predict?${query}`, { method: "POST", body })].flat();
}

async function upload(files) {
  if (!files.length || !model) return;
  const mine = await beginAfresh("Predicting…"), problems = new Set();
  lastFiles = files;
  if (!mine) return;
  if (files.length > 1 && ($("text").value || $("face").value)) {
    return say("", "What is said and the face belong to one recording. Clear them, or choose one file.");
  }
  for (const file of files) {
    say(`Predicting ${file.name}…`, [...problems].join("\n"));
    const results = await predict(file).catch((error) => error);
    if (mine !== turn) return;
    const isRefused = results instanceof Error;
    for (const message of isRefused ? [results.message] : results[0].findings ?? []) problems.add(inPageTerms(message));
    if (!isRefused) results.forEach(offer);
  }
  say(files.length > 1 ? `${files.length} files` : files[0].name, [...problems].join("\n"));
}

// Adds a chunk to the live signal, and lets what is older than the span scroll away.
function extend(chunk, rate) {
  const { signal } = view, [low] = signal.low, [high] = signal.high, columnS = COLUMN_SAMPLES / rate;
  for (let first = 0; first < chunk.length; first += COLUMN_SAMPLES) {
    const column = chunk.subarray(first, first + COLUMN_SAMPLES);
    low.push(Math.min(...column));
    high.push(Math.max(...column));
  }
  const old = Math.max(0, low.length - Math.floor(LIVE_SPAN_S / columnS));
  for (const edge of [low, high]) edge.splice(0, old);
  signal.start += old * columnS;
  signal.duration_s = low.length * columnS;
  view.span = [signal.start, signal.start + LIVE_SPAN_S];
  view.windows = view.windows.filter((each) => each.stop > signal.start);
}

async function listen() {
  const mine = await beginAfresh("Asking for the microphone…");
  if (!mine) return;
  if ($("listen").hidden) return say("The service now has another model.");
  if (!navigator.mediaDevices) return say("", "Browsers offer the microphone only on localhost or over HTTPS.");
  const context = new AudioContext(), rate = context.sampleRate;
  const every = Math.max(Math.min(1, model.window_s), model.window_s / 10);
  let media, socket, watchdog, sentS = 0;
  // A verdict on live sound is withdrawn unless a fresh one follows in time.
  const expectWithin = (seconds) => {
    const sentBeforeS = sentS;
    clearTimeout(watchdog);
    watchdog = setTimeout(() => {
      showVerdict(null);
      const isHeard = sentS - sentBeforeS > seconds;
      say(`Listening, but ${isHeard ? "no fresh prediction comes. The service may be stalled" : "the browser delivers no sound"}.`);
    }, 1000 * (seconds + MOST_LAG_S));
  };
  stopListening = (error) => {
    clearTimeout(watchdog);
    if (error) showVerdict(null);
    stopListening = null;
    turn++;
    media?.getTracks().forEach((track) => track.stop());
    socket?.close();
    context.close();
    $("listen").textContent = "Use the microphone";
    say("Stopped.", error);
  };
  const fail = (message) => mine === turn && stopListening(message);
  $("listen").textContent = "Stop";
  await context.audioWorklet.addModule("capture.js").catch(() => fail(NO_ANSWER));
  if (mine !== turn) return;
  try {
    // The model was trained on sound that no call software had cleaned.
    const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    media = await navigator.mediaDevices.getUserMedia({ audio });
  } catch (error) {
    return fail(`The microphone cannot be used: ${error.message}.`);
  }
  if (mine !== turn) return media.getTracks().forEach((track) => track.stop());
  media.getTracks()[0].onended = () => fail("The microphone is gone.");
  const address = new URL("stream", location.href.replace(/^http/, "ws"));
  socket = new WebSocket(address, ["soundmind", ...(token ? [`bearer.${token}`] : [])]);
  socket.onclose = () => fail("The connection to the service is lost.");
  socket.onmessage = ({ data }) => {
    const update = JSON.parse(data);
    if (update.event === "error") fail(inPageTerms(update.message));
    if (update.event || mine !== turn) return;
    view.windows.push(update);
    if (sentS - update.stop > MOST_LAG_S) return;
    expectWithin(every);
    showVerdict(update);
    say("Listening.");
  };
  socket.onopen = () => {
    socket.send(JSON.stringify({ rate, every }));
    expectWithin(model.window_s);
    view = { signal: { channels: ["sound"], low: [[]], high: [[]], start: 0 }, windows: [], span: [0, LIVE_SPAN_S] };
    const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
    capture.port.onmessage = ({ data }) => {
      if (mine !== turn) return;
      socket.send(data);
      sentS += data.length / rate;
      extend(data, rate);
      draw();
    };
    context.createMediaStreamSource(media).connect(capture);
    say(`Listening. The first window takes ${model.window_s} s.`);
  };
}

$("timeline").onpointermove = ({ offsetX }) => {
  const time = timeAt($("timeline"), offsetX, view.span);
  const found = view.windows.find((each) => each.start <= time && time < each.stop);
  $("reading").textContent = !found ? key() : `${found.start.toFixed(1)} to ${found.stop.toFixed(1)} s: ${inWords(found).brief}`;
};
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  token = $("token").value.trim();
  refresh();
};
$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  upload([...$("file").files]);
  $("file").value = "";
};
for (const id of FILLED) $(id).onchange = () => upload(lastFiles);
$("as-trained").onclick = () => {
  $("rate").value = model.training_files.rate;
  $("channels").value = model.training_files.channel_names.join(",");
  upload(lastFiles);
};
$("listen").onclick = () => (stopListening ? stopListening() : listen());
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") upload([...event.dataTransfer.files]);
  });
}
addEventListener("resize", draw);
watch();
