// The cost over the epochs. Both axes are logarithmic, so the start and the long tail both show.
import { $ } from "./dom.js";
import { INK, LINE, TEST, sheet, stroke, write } from "./paint.js";
import { figure, say } from "./words.js";

const LEFT = 40, BELOW = 18, ABOVE = 6, FLOOR = 1e-9;
let history = [];

export function forget() {
  history = [];
}

/** Points that would fall on the same pixel take each other's place. */
export function remember({ epoch, losses }) {
  if (epoch === history.at(-1)?.epoch) return;
  if (history.length > 1 && epoch < 1.01 * history.at(-2).epoch) history.pop();
  history.push({ epoch, powers: losses.map((loss) => Math.log10(Math.max(loss, FLOOR))) });
}

export function drawCurve(frame) {
  const { pen, width, height } = sheet($("curve"));
  for (const k of [0, 1]) $(`loss-${k}`).textContent = k in (frame?.losses ?? []) ? figure(frame.losses[k]) : "–";
  if (!frame) return;
  const powers = history.flatMap((point) => point.powers);
  const high = Math.ceil(Math.max(...powers));
  const low = Math.min(Math.floor(Math.min(...powers)), high - 2);
  const last = Math.max(150, frame.epoch);
  const x = (epoch) => LEFT + ((width - LEFT - 6) * Math.log1p(epoch)) / Math.log1p(last);
  const y = (power) => ABOVE + ((height - BELOW - ABOVE) * (high - power)) / (high - low);

  for (let power = high; power >= low; power -= Math.ceil((high - low) / 4)) {
    stroke(pen, [[LEFT, y(power)], [width, y(power)]], LINE, 1);
    write(pen, figure(Number(`1e${power}`)), LEFT - 5, y(power), "right");
  }
  write(pen, say("epoch"), 0, height - 6, "left");
  for (let epoch = 10; x(epoch) < width - 20; epoch *= 10) write(pen, figure(epoch, "count"), x(epoch), height - 6);
  frame.losses.forEach((_, k) => {
    const points = history.map((point) => [x(point.epoch), y(point.powers[k])]);
    stroke(pen, points, k ? TEST : INK, 2, k ? [4, 2.5] : []);
    pen.fillStyle = pen.strokeStyle;
    pen.beginPath();
    pen.arc(...points.at(-1), 3.2, 0, 2 * Math.PI);
    pen.fill();
  });
}
