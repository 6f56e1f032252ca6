// Colours, marks and canvases. Classes differ in shape too, so no one needs the colour alone.
import { svg } from "./dom.js";

export const INK = "#14213a", SOFT = "#5a677e", LINE = "#dde3ec", GLOW = "#ffd166", TEST = "#c9488f";
// After Okabe and Ito, whose colours stay apart under each kind of colour blindness.
const COLOURS = [
  [238, 132, 18], [31, 122, 209], [0, 150, 110], [204, 110, 170],
  [60, 60, 70], [225, 200, 30], [110, 195, 240], [170, 60, 10],
];
const SHAPES = [
  "M-1 0a1 1 0 1 0 2 0a1 1 0 1 0-2 0", "M0-1.25L1.25 0L0 1.25L-1.25 0z",
  "M0-1.25L1.2 .9H-1.2z", "M-.9-.9H.9V.9H-.9z", "M0 1.25L1.2-.9H-1.2z",
];
const PATHS = SHAPES.map((shape) => new Path2D(shape));

export const colourOf = (place) => COLOURS[place % COLOURS.length];
export const css = (colour, alpha = 1) => `rgb(${colour.join(" ")} / ${alpha})`;
export const tint = (colour, share) => colour.map((part) => 250 + (part - 250) * share);
/** From orange at −1, through white, to blue at 1. */
export const ramp = (level) => tint(COLOURS[level < 0 ? 0 : 1], Math.min(1, Math.abs(level)));

/** An empty canvas, as sharp as the screen, that is measured in the page's pixels. */
export function sheet(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const size = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== size[0] || canvas.height !== size[1]) [canvas.width, canvas.height] = size;
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = '11px Inter, system-ui, "Segoe UI", sans-serif';
  pen.textBaseline = "middle";
  pen.lineJoin = "round";
  return { pen, width, height };
}

/** A picture with a pixel for each cell. */
export function picture(width, height, colourAt) {
  const image = new ImageData(width, height);
  for (let cell = 0; cell < width * height; cell++) {
    image.data.set(colourAt(cell), 4 * cell);
    image.data[4 * cell + 3] = 255;
  }
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

export function mark(pen, x, y, size, place, fill, edge, edgeWidth = 1) {
  const path = new Path2D();
  path.addPath(PATHS[place % PATHS.length], { a: size, d: size, e: x, f: y });
  Object.assign(pen, { fillStyle: fill, strokeStyle: edge, lineWidth: edgeWidth });
  pen.fill(path);
  pen.stroke(path);
}

export function markIcon(place, fill = css(colourOf(place)), stroke = "none") {
  const path = svg("path", { d: SHAPES[place % SHAPES.length], fill, stroke, "stroke-width": 0.4 });
  return svg("svg", { class: "mark", viewBox: "-1.4 -1.4 2.8 2.8" }, path);
}

export function write(pen, text, x, y, align = "center", colour = SOFT, most = 1000) {
  let shown = text;
  for (let ends = Math.min(30, text.length >> 1); ends && pen.measureText(shown).width > most; ends--) {
    shown = `${text.slice(0, ends)}…${text.slice(-ends)}`;
  }
  Object.assign(pen, { textAlign: align, fillStyle: colour });
  pen.fillText(shown, x, y);
}

/** A number on a small dark plate. */
export function tag(pen, text, x, y) {
  const width = pen.measureText(text).width + 8;
  pen.fillStyle = INK;
  pen.beginPath();
  pen.roundRect(x - width / 2, y - 8, width, 16, 5);
  pen.fill();
  write(pen, text, x, y + 0.5, "center", "#fff");
}

export function stroke(pen, points, colour, width, dashes = []) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  Object.assign(pen, { strokeStyle: colour, lineWidth: width });
  pen.setLineDash(dashes);
  pen.stroke();
  pen.setLineDash([]);
}
