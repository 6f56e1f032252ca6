// The network: a wire for each weight, and in each neuron its own map.
import { $ } from "./dom.js";
import { unpack } from "./link.js";
import { GLOW, INK, SOFT, colourOf, css, picture, ramp, sheet, stroke, tag, tint, write } from "./paint.js";
import { figure, nameOf, say } from "./words.js";

const SIGNED = Array.from({ length: 256 }, (_, level) => ramp(0.88 * (level / 127.5 - 1)));
const sameFor = (count, make) => Array.from({ length: count }, (_, k) => make(k));
let columns = [];

/** Where each column's middle lies, as a share of the width. */
export function columnShare(column, count) {
  const edge = Math.max(0.072, 26 / $("network").clientWidth);
  return edge + ((1 - 2 * edge) * column) / (count - 1);
}

export function neuronAt(x, y) {
  return columns.flat().find((n) => Math.max(Math.abs(n.x - x), Math.abs(n.y - y)) <= n.size / 2 + 2);
}

/** `stage` is the one that step mode has reached, and `pointed` the neuron under the pointer. */
export function drawNetwork(scene, frame, { settings, stage, pointed }) {
  const { pen, width, height } = sheet($("network"));
  columns = [];
  if (!frame) return;
  const names = namesOf(scene, settings);
  const counts = [scene.units.length, ...frame.weights.map((matrix) => matrix[0].length)];
  const hidden = [scene.sizes.inputs - counts[0], scene.sizes.outputs - counts.at(-1)];
  columns = counts.map((count, column) => {
    const end = [0, counts.length - 1].indexOf(column);
    const room = (height - (hidden[end] ? 18 : 0)) / count;
    const gap = end < 0 ? Math.min(14, 0.14 * room) : 19;
    const size = Math.max(8, Math.min(72, 0.14 * width, width / counts.length / 1.9, room - gap));
    const step = Math.min(room, size + gap + 14);
    const x = width * columnShare(column, counts.length);
    const middle = (room * count) / 2 - (end < 0 ? 0 : 7);
    return sameFor(count, (unit) => ({ x, y: middle + step * (unit - (count - 1) / 2), size, column, unit, end }));
  });

  const isPointed = (n) => n.column === pointed?.column && n.unit === pointed?.unit;
  frame.weights.forEach((matrix, layer) => {
    const isLit = (a, b) => (pointed ? isPointed(a) || isPointed(b) : !stage || stage.column === layer + 1);
    drawWires(pen, matrix, columns[layer], columns[layer + 1], isLit);
  });
  columns.forEach((neurons, column) => {
    const cells = unpack(frame.maps[column]);
    const each = cells.length / neurons.length;
    for (const neuron of neurons) {
      const isLit = stage?.column === column;
      const own = cells.subarray(neuron.unit * each, (neuron.unit + 1) * each);
      const isClass = neuron.end === 1 && scene.labels.length > 2;
      const colourAt = (cell) => (isClass ? tint(colourOf(neuron.unit), (own[cell] - 127) / 145) : SIGNED[own[cell]]);
      drawNeuron(pen, neuron, own, colourAt, scene.smallSide, isLit || isPointed(neuron), stage && !isLit);
      if (neuron.end >= 0) drawName(pen, names[neuron.end][neuron.unit], neuron, width);
    }
    const more = hidden[neurons[0].end];
    if (more) write(pen, say("more", { count: more }), neurons[0].x, height - 7);
  });
  for (const neuron of columns[stage?.column] ?? []) drawValue(pen, stage.values[neuron.unit], neuron, stage.way === "backward");
  if (pointed) drawIncoming(pen, frame, pointed);
}

function namesOf(scene, settings) {
  const outputs = scene.labels.length > 2 ? scene.labels : [scene.labels.join(" / ") || scene.target];
  return [scene.units, outputs].map((names) => names.map((name) => nameOf(name, settings)));
}

function drawWires(pen, matrix, from, to, isLit) {
  const crowding = Math.min(1, 5 / Math.sqrt(from.length * to.length));
  for (const a of from) {
    for (const b of to) {
      const weight = matrix[a.unit][b.unit];
      const strength = Math.abs(weight) / (1 + Math.abs(weight));
      const [start, end] = [a.x + a.size / 2, b.x - b.size / 2];
      pen.beginPath();
      pen.moveTo(start, a.y);
      pen.bezierCurveTo((start + end) / 2, a.y, (start + end) / 2, b.y, end, b.y);
      pen.lineWidth = 0.5 + 7 * crowding * strength ** 1.6;
      pen.strokeStyle = css(colourOf(weight < 0 ? 0 : 1), isLit(a, b) ? 0.22 + 0.75 * strength : 0.07);
      pen.stroke();
    }
  }
}

function drawNeuron(pen, { x, y, size }, cells, colourAt, side, isLit, isDim) {
  const [left, top] = [x - size / 2, y - size / 2];
  const outline = new Path2D();
  outline.roundRect(left, top, size, size, size / 5);
  Object.assign(pen, { strokeStyle: GLOW, lineWidth: 8, fillStyle: "#fff" });
  if (isLit) pen.stroke(outline);
  pen.fill(outline);
  pen.save();
  pen.globalAlpha = isDim ? 0.45 : 1;
  Object.assign(pen, { strokeStyle: INK, lineWidth: 2.4 });
  pen.stroke(outline);
  pen.clip(outline);
  pen.drawImage(picture(side, cells.length / side, colourAt), left, top, size, size);
  if (cells.length === side) { // with one input, a map is a curve
    const points = sameFor(side, (k) => [left + (size * k) / (side - 1), top + size * (0.88 - cells[k] / 335)]);
    stroke(pen, points, INK, 1.5);
  }
  pen.restore();
}

function drawName(pen, name, { x, y, size, end }, width) {
  const isShort = pen.measureText(name).width < 2 * Math.min(x, width - x);
  const [at, align] = isShort ? [x, "center"] : end ? [width, "right"] : [0, "left"];
  write(pen, name, at, y + size / 2 + 10, align, SOFT, Math.max(90, width / 6));
}

/** The number stands on the side that the signal leaves by. */
function drawValue(pen, value, { x, y, size, end }, isBackward) {
  const text = figure(value);
  const side = isBackward || end === 1 ? -1 : 1;
  tag(pen, text, x + side * (size / 2 + 11 + pen.measureText(text).width / 2), y);
}

function drawIncoming(pen, frame, { column, unit }) {
  for (const a of columns[column - 1] ?? []) {
    tag(pen, figure(frame.weights[column - 1][a.unit][unit]), a.x + a.size / 2 + 26, a.y);
  }
}
