// The signal and the timeline, drawn over the same span of time.

const BLUE = "#1f6a9b", AMBER = "#c98a1b", MUTED = "#59646f", WASH = "#f5f7f9";
const AXIS_HEIGHT = 20, MOST_CLASSES = 10;

// Sizes the canvas for its rows, names them, and returns its pen and its scale of time.
function prepare(canvas, names, rowHeight, [first, last]) {
  const width = canvas.clientWidth, height = names.length * rowHeight + AXIS_HEIGHT;
  canvas.style.height = `${height}px`;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d"), left = gutter(canvas);
  const x = (time) => left + Math.max(0, (time - first) / (last - first)) * (width - left);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  names.forEach((name, row) => {
    pen.fillStyle = WASH;
    pen.fillRect(left, row * rowHeight + 1, width - left, rowHeight - 2);
    pen.fillStyle = MUTED;
    pen.fillText(shortened(pen, name, left - 6), 0, (row + 0.5) * rowHeight);
  });
  const rough = (last - first) * 70 / (width - left), power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= rough);
  for (let count = Math.ceil(first / step); x(count * step) < width - 34; count++) {
    pen.fillRect(x(count * step), height - AXIS_HEIGHT, 1, 14);
    pen.fillText(`${+(count * step).toFixed(4)} s`, x(count * step) + 4, height - 9);
  }
  return { pen, x };
}

const gutter = (canvas) => Math.min(110, canvas.clientWidth * 0.24);

function shortened(pen, text, width) {
  const letters = [...text].slice(0, 40);
  if (pen.measureText(text).width <= width) return text;
  while (letters.length && pen.measureText(`${letters.join("")}…`).width > width) letters.pop();
  return `${letters.join("")}…`;
}

// `signal` has the least and greatest value of each channel in equal steps from `start` on.
export function drawSignal(canvas, { channels, low, high, start, duration_s }, span) {
  const rowHeight = channels.length > 1 ? 30 : 100;
  const { pen, x } = prepare(canvas, channels, rowHeight, span);
  pen.fillStyle = pen.strokeStyle = BLUE;
  pen.lineWidth = 0.7;
  channels.forEach((_, row) => {
    const least = Math.min(...low[row]), most = Math.max(...high[row]);
    const y = (value) => (row + 0.5 - 0.86 * ((value - (least + most) / 2) / (most - least || 1))) * rowHeight;
    const at = (column) => x(start + (column + 0.5) * duration_s / low[row].length);
    pen.beginPath();
    high[row].forEach((value, column) => pen.lineTo(at(column), y(value)));
    for (let column = low[row].length - 1; column >= 0; column--) pen.lineTo(at(column), y(low[row][column]));
    pen.fill();
    pen.stroke();
  });
}

// A row for each class, in which each window is a bar as high as its probability.
export function drawTimeline(canvas, classes, windows, span) {
  if (!classes.length) return drawValues(canvas, windows, span);
  const peak = (name) => windows.reduce((most, each) => Math.max(most, each.probabilities[name]), 0);
  const likely = classes.map((name) => [peak(name), name]).sort((a, b) => b[0] - a[0]);
  const kept = new Set(likely.slice(0, MOST_CLASSES).map(([, name]) => name));
  const names = classes.filter((name) => kept.has(name)), rowHeight = names.length > 4 ? 24 : 44;
  const { pen, x } = prepare(canvas, names, rowHeight, span);
  windows.forEach((each, index) => {
    // Where windows overlap, each is drawn over the part that it adds.
    const left = x(Math.max(each.start, windows[index - 1]?.stop ?? 0)), width = x(each.stop) - left;
    pen.fillStyle = each.sure ? BLUE : AMBER;
    names.forEach((name, row) => {
      const height = each.probabilities[name] * (rowHeight - 2);
      pen.fillRect(left, (row + 1) * rowHeight - 1 - height, width > 4 ? width - 1 : width, height);
    });
  });
}

// One row, in which each window is a line at its value, within a band for its interval.
function drawValues(canvas, windows, span) {
  const least = windows.reduce((end, each) => Math.min(end, each.low), Infinity);
  const most = windows.reduce((end, each) => Math.max(end, each.high), -Infinity), height = 120;
  const { pen, x } = prepare(canvas, ["value"], height, span);
  const y = (value) => 8 + (most - value) / (most - least || 1) * (height - 16);
  if (windows.length) for (const end of [least, most]) pen.fillText(amount(end), 0, y(end));
  windows.forEach((each, index) => {
    const left = x(Math.max(each.start, windows[index - 1]?.stop ?? 0)), width = x(each.stop) - left;
    pen.fillStyle = each.sure ? BLUE : AMBER;
    pen.globalAlpha = 0.2;
    pen.fillRect(left, y(each.high), width, y(each.low) - y(each.high));
    pen.globalAlpha = 1;
    pen.fillRect(left, y(each.value) - 1, width, 2);
  });
}

// With three significant digits, as the report has them.
export const amount = (value) => (Math.abs(value) >= 100 ? Math.round(value).toLocaleString("en") : value.toPrecision(3));

export function timeAt(canvas, offset, [first, last]) {
  return first + (offset - gutter(canvas)) / (canvas.clientWidth - gutter(canvas)) * (last - first);
}
