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
  const high = Math.max(...powers) + 0.1;
  const low = Math.min(Math.min(...powers) - 0.1, high - 0.9);
  const last = Math.max(150, frame.epoch);
  const x = (epoch) => LEFT + ((width - LEFT - 6) * Math.log1p(epoch)) / Math.log1p(last);
  const y = (power) => ABOVE + ((height - BELOW - ABOVE) * (high - power)) / (high - low);

  for (let power = Math.floor(high); power > low - 1; power -= Math.ceil((high - low) / 5)) {
    for (const cost of (high - low < 2 ? [1, 2, 5] : [1]).map((digit) => Number(`${digit}e${power}`))) {
      const level = y(Math.log10(cost));
      if (level < ABOVE || level > height - BELOW) continue;
      stroke(pen, [[LEFT, level], [width, level]], LINE, 1);
      write(pen, figure(cost), LEFT - 5, level, "right");
    }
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
