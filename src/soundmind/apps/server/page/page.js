// Labels and file names come from strangers, so they are only ever set as text.

import { drawSignal, drawTimeline, timeAt } from "./charts.js";

const MOST_BARS = 6, LIVE_SPAN_S = 30, COLUMN_SAMPLES = 1024;
const KEY = "Each bar is a window, as high as its probability: blue where the model is sure, amber where not.";
const UNSEEN = { subject: "people", block: "parts of the same session" };
const $ = (id) => document.getElementById(id);
// Rounded as Python does, so that the page and the report show one number.
const percent = new Intl.NumberFormat("en", { style: "percent", minimumFractionDigits: 1, roundingMode: "halfEven" }).format;

let model, token, view, lastFile, stopListening;
let turn = 0; // Counts the inputs, so that a slow answer cannot replace a newer one.

async function request(path, options = {}) {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The service does not answer. Is it still running?");
  });
  const content = await response.json();
  $("unlock").hidden = response.status !== 401;
  if (!response.ok) throw new Error(content.detail);
  return content;
}

function say(status, error = "") {
  $("status").textContent = status;
  $("error").textContent = error;
  $("error").hidden = !error;
}

async function describe() {
  try {
    model = await request("model");
  } catch (error) {
    return say("", token ? "That is not the token." : $("unlock").hidden ? error.message : "");
  }
  const { classes, scores, uploads } = model, isEeg = model.modality === "eeg";
  const score = scores.balanced_accuracy;
  $("title").textContent = classes.length > 4 ? `One of ${classes.length} classes` : classes.join(" or ");
  $("about").textContent = `The ${model.model} model for ${isEeg ? `${model.channels.length}-channel EEG` : "sound"}, `
    + `in windows of ${+model.window_s.toFixed(2)} s. `
    + (score ? `Balanced accuracy ${percent(score.value)} (${percent(score.low)} to ${percent(score.high)}) `
      + `on unseen ${UNSEEN[scores.split.unseen] ?? `${scores.split.unseen}s`}; chance is ${percent(scores.chance)}.` : "");
  $("formats").textContent = `${isEeg ? "EDF, BDF, CSV, NPY or MAT" : "WAV, FLAC, MP3, M4A, Ogg and others"}, `
    + `up to ${uploads.max_mb} MB and ${+(uploads.max_duration_s / 60).toFixed(1)} min.`;
  $("listen").hidden = isEeg || !model.streams;
  $("hints").hidden = !isEeg;
  $("beside").hidden = !model.also_reads.length;
  for (const side of ["text", "face"]) $(`asks-${side}`).hidden = !model.also_reads.includes(side);
  $("inputs").hidden = false;
  say("");
}

function showVerdict(prediction) {
  $("verdict").classList.toggle("sure", prediction.sure);
  $("label").textContent = prediction.label;
  $("doubt").textContent = prediction.sure ? "sure" : `not sure: ${prediction.reason}`;
  const ranked = Object.entries(prediction.probabilities).sort((a, b) => b[1] - a[1]);
  $("bars").replaceChildren(...ranked.slice(0, MOST_BARS).flatMap(([name, share]) => {
    const [title, bar, value] = [0, 1, 2].map(() => document.createElement("div"));
    title.textContent = name;
    bar.className = "bar";
    bar.style.width = percent(share);
    value.textContent = percent(share);
    return [title, bar, value];
  }));
}

function draw() {
  $("result").hidden = !view;
  if (!view) return;
  $("verdict").hidden = !view.windows.length;
  $("reading").textContent = KEY;
  drawSignal($("signal"), view.signal, view.span);
  drawTimeline($("timeline"), model.classes, view.windows, view.span);
}

function show(result) {
  const start = result.start ?? 0;
  view = { signal: { ...result.signal, start }, windows: result.timeline, span: [start, start + result.signal.duration_s] };
  showVerdict(result);
  draw();
}

function begin(status) {
  stopListening?.();
  view = null;
  $("picker").hidden = true;
  draw();
  say(status);
  return ++turn;
}

async function upload(file) {
  if (!file || !model) return;
  lastFile = file;
  const mine = begin(`Predicting ${file.name}…`);
  const query = new URLSearchParams({ timeline: true, signal: true }), body = new FormData();
  if ($("rate").value) query.set("rate", $("rate").value);
  if ($("channels").value) query.set("channel_names", $("channels").value);
  body.set("file", file);
  if ($("text").value) body.set("text", $("text").value);
  if ($("face").files[0]) body.set("face", $("face").files[0]);
  try {
    // A browser reports the service's early refusal as a broken connection.
    if (file.size > model.uploads.max_mb * 1e6) throw new Error(`${file.name} is over ${model.uploads.max_mb} MB.`);
    const results = [await request(`predict?${query}`, { method: "POST", body })].flat();
    if (mine !== turn) return;
    $("picker").hidden = results.length === 1;
    $("trial").replaceChildren(...results.map((each, index) => new Option(`${index + 1}: ${each.label}`)));
    $("trial").onchange = () => show(results[$("trial").selectedIndex]);
    show(results[0]);
    say(file.name);
  } catch (error) {
    if (mine !== turn) return;
    $("hints").open ||= /--rate|--channel-names/.test(error.message);
    say("", error.message);
  }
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
  const mine = begin("Asking for the microphone…");
  if (!navigator.mediaDevices) return say("", "Browsers offer the microphone only on localhost or over HTTPS.");
  const context = new AudioContext(), rate = context.sampleRate;
  let media, socket;
  stopListening = (error) => {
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
  try {
    await context.audioWorklet.addModule("capture.js");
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
    if (update.event === "error") fail(update.message);
    if (update.event || mine !== turn) return;
    view.windows.push(update);
    showVerdict(update);
    say("Listening.");
  };
  socket.onopen = () => {
    socket.send(JSON.stringify({ rate, every: Math.max(Math.min(1, model.window_s), model.window_s / 10) }));
    view = { signal: { channels: ["sound"], low: [[]], high: [[]], start: 0 }, windows: [], span: [0, LIVE_SPAN_S] };
    const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
    capture.port.onmessage = ({ data }) => {
      if (mine !== turn) return;
      socket.send(data);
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
  $("reading").textContent = !found ? KEY : `${found.start.toFixed(1)} to ${found.stop.toFixed(1)} s: ${found.label} `
    + percent(found.probabilities[found.label]) + (found.sure ? "" : `, not sure: ${found.reason}`);
};
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  token = $("token").value.trim();
  describe();
};
$("choose").onclick = () => $("file").click();
$("file").onchange = () => {
  upload($("file").files[0]);
  $("file").value = "";
};
for (const id of ["rate", "channels", "text", "face"]) $(id).onchange = () => upload(lastFile);
$("listen").onclick = () => (stopListening ? stopListening() : listen());
for (const kind of ["dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", kind === "dragover");
    if (kind === "drop") upload(event.dataTransfer.files[0]);
  });
}
addEventListener("resize", draw);
describe();
