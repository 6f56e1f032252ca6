// The decision regions, the fitted surface or the fitted line, under the rows.
import { unpack } from "./link.js";
import { GLOW, INK, SOFT, colourOf, css, mark, picture, ramp, sheet, stroke, tint, write } from "./paint.js";
import { dateOf, figure, nameOf } from "./words.js";

const MARGIN = 32; // for the axes
const BANDS = 16; // a surface is drawn in steps, like a contour map

/** Between the table's values and the canvas's pixels. */
export function ruler(canvas, scene, margin = MARGIN) {
  const side = canvas.clientWidth - margin;
  const ranges = [scene.ranges[0], scene.ranges[1] ?? scene.span ?? [-1, scene.labels.length]];
  const [[left, right], [low, high]] = ranges;
  return {
    side, margin, ranges,
    pixel: ([x, y]) => [margin + (side * (x - left)) / (right - left), (side * (high - y)) / (high - low)],
    value: (x, y) => [left + ((x - margin) / side) * (right - left), high - (y / side) * (high - low)],
  };
}

/** `extras` has the `settings`, which name the axes, and the places of a `probe` and a `ring`. */
export function drawMap(canvas, scene, result, extras) {
  const { pen } = sheet(canvas);
  if (!scene) return;
  const scale = ruler(canvas, scene, extras ? MARGIN : 0);
  if (extras) drawAxes(pen, scene, scale, extras.settings);
  pen.beginPath();
  pen.roundRect(scale.margin, 0, scale.side, scale.side, 10);
  pen.fillStyle = "#f5f7fb";
  pen.fill();
  pen.clip();
  if (result?.levels && !result.line) drawRegions(pen, scene, result, scale);
  drawDots(pen, scene, scale, (extras ? 3.4 : 1.8) * (scene.dots.length < 60 ? 2 : 1));
  if (result?.line) drawLine(pen, result.line, scale, extras ? 3 : 2);
  if (extras?.probe) drawProbe(pen, scale.pixel(extras.probe));
  if (extras?.ring) {
    const [x, y] = scale.pixel(extras.ring);
    mark(pen, x, y, 11, 0, "transparent", INK, 6);
    mark(pen, x, y, 11, 0, "transparent", GLOW, 3.5);
  }
}

function drawRegions(pen, scene, result, { margin, side }) {
  const levels = unpack(result.levels);
  const classes = result.classes && unpack(result.classes);
  const colourAt = classes
    ? (cell) => tint(colourOf(classes[cell]), (0.58 * levels[cell]) / 255)
    : (cell) => ramp(0.7 * (Math.round((levels[cell] / 127.5 - 1) * BANDS) / BANDS));
  pen.drawImage(picture(scene.side, levels.length / scene.side, colourAt), margin, 0, side, side);
}

function drawLine(pen, line, { ranges: [[left, right]], pixel }, width) {
  const points = line.map((y, k) => pixel([left + ((k + 0.5) / line.length) * (right - left), y]));
  stroke(pen, points, "#fff", width + 3);
  stroke(pen, points, css(colourOf(0)), width);
}

function drawDots(pen, scene, scale, size) {
  const { span } = scene;
  scene.dots.forEach((dot, row) => {
    const truth = scene.truth[row];
    const [x, y] = scale.pixel([dot[0], dot[1] ?? truth]);
    const isSurface = span && dot.length === 2;
    const level = isSurface && (2 * (truth - span[0])) / (span[1] - span[0]) - 1;
    const fill = css(isSurface ? ramp(level) : colourOf(span ? 1 : truth));
    const edge = scene.isTest[row] && size > 2 ? INK : isSurface ? "#5a677e99" : "#fff";
    mark(pen, x, y, size, span ? 0 : truth, fill, edge, size * (edge === INK ? 0.32 : 0.22));
  });
}

function drawProbe(pen, [x, y]) {
  for (const [colour, width] of [["#fff", 5], [INK, 2]]) {
    stroke(pen, [[x - 8, y], [x + 8, y]], colour, width);
    stroke(pen, [[x, y - 8], [x, y + 8]], colour, width);
  }
}

function drawAxes(pen, scene, { ranges, pixel, side, margin }, settings) {
  ranges.forEach((range, axis) => {
    const input = scene.inputs[scene.axes[axis]];
    const levels = input ? input.levels : scene.span ? null : scene.labels;
    const marks = ticks(range, levels, input?.kind === "date");
    pen.save();
    // The upright axis is the level one, turned.
    if (axis) pen.transform(0, -1, 1, 0, 0, side);
    else pen.translate(margin, side);
    for (const [value, text] of marks) {
      const along = axis ? side - pixel([0, value])[1] : pixel([value, 0])[0] - margin;
      if (along < 8 || along > side - 8) continue;
      write(pen, text, along, axis ? 23 : 11, "center", SOFT, side / marks.length);
    }
    write(pen, nameOf(input?.name ?? scene.target, settings), side / 2, axis ? 7 : 25, "center", INK, side);
    pen.restore();
  });
}

function ticks([low, high], levels, isDate) {
  if (levels) return [...levels.entries()].filter(([k]) => k % Math.ceil(levels.length / 6) === 0);
  const rough = (high - low) / (isDate ? 3 : 6.5);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const values = Array.from({ length: 7 }, (_, k) => (Math.ceil(low / step) + k) * step);
  return values.filter((v) => v <= high).map((v) => [v, isDate ? dateOf(v) : figure(v, "long")]);
}
