// Recall: a field for each input, and the network's answer.
import { field, select } from "./controls.js";
import { $, make, refill } from "./dom.js";
import { colourOf, css, markIcon } from "./paint.js";
import { dateOf, daysOf, figure, nameOf, say } from "./words.js";

const MOST_FIELDS = 200;

/** `typed` holds the values that differ from the typical row, by their input's place. */
export function showFields({ scene, typed, settings }, look) {
  const places = new Set(scene ? [...scene.axes, ...scene.inputs.slice(0, MOST_FIELDS).keys()] : []);
  refill($("typed"), [...places].map((place) => {
    const input = scene.inputs[place];
    const control = controlFor(input, place in typed ? typed[place] : input.typical);
    control.id = `typed-${place}`;
    control.oninput = () => {
      typed[place] = control.value === "" ? null : valueOf(input, control);
      look();
    };
    const label = field(nameOf(input.name, settings), control, input.hasTimes ? "whole" : "");
    label.firstChild.append(make("output", { id: `read-${place}` }));
    return label;
  }));
}

/** A number is sent as text, which the engine reads as it read the file. */
function valueOf({ levels, kind }, control) {
  return levels ? +control.value : kind === "date" ? daysOf(control.valueAsNumber) : control.value;
}

function controlFor(input, value) {
  const { levels, kind, hasTimes } = input;
  if (levels) return select("", [...levels.map((level, k) => [String(k), level]), ["", "∅"]], String(value ?? ""));
  if (kind !== "date") return make("input", { value: typeof value === "number" ? spelled(input, value) : value });
  return make("input", { type: hasTimes ? "datetime-local" : "date", value: value === null ? "" : dateOf(value, hasTimes) });
}

const spelled = ({ isPercent, decimal }, number) =>
  String(+(isPercent ? 100 * number : number).toPrecision(15)).replace(".", decimal) + (isPercent ? "%" : "");

/** Types in a place on the map, to the digits that a pixel is good for. */
export function typeIn({ scene, typed }, values) {
  scene.axes.forEach((place, k) => {
    const { levels, kind } = scene.inputs[place];
    const [low, high] = scene.ranges[k];
    const whole = Math.round(values[k]);
    const digits = +values[k].toFixed(Math.max(0, Math.min(100, 2 - Math.floor(Math.log10(high - low)))));
    typed[place] = levels ? Math.max(0, Math.min(whole, levels.length - 1)) : kind === "date" ? whole : digits;
  });
}

export function showAnswer({ scene, frame, settings, typed }) {
  const recall = frame?.recall;
  for (const [place, text] of Object.entries(typed)) {
    const read = typeof text === "string" && place in (recall?.read ?? {}) ? spelled(scene.inputs[place], recall.read[place]) : text;
    $(`read-${place}`)?.replaceChildren(read === text ? "" : `= ${read}`);
  }
  $("odds").replaceChildren(...(recall?.odds ?? []).flatMap((odds) => bar(scene, ...odds)));
  $("reasons").textContent = recall ? remarks(scene, recall, settings).join(" ") : (frame?.unread ?? "");
  if (!recall) return $("answer").replaceChildren();
  if (scene.span) return $("answer").replaceChildren(`${nameOf(scene.target, settings)} = ${figure(recall.value, "long")}`);
  $("answer").replaceChildren(markIcon(recall.class), ` ${scene.labels[recall.class]}`);
}

function remarks({ inputs, span }, { interval, reasons, beyond }, settings) {
  const signed = (move) => `${move < 0 ? "" : "+"}${figure(move, Math.abs(move) < 1000 ? "short" : "long")}`;
  const moves = reasons.map(([place, move]) => `${nameOf(inputs[place].name, settings)} ${signed(move)}`).join("; ");
  const [low, high] = (interval ?? []).map((end) => figure(end, "long"));
  const names = beyond.map((place) => nameOf(inputs[place].name, settings)).join(", ");
  return [names && say("beyond", { names }), interval && say("interval", { low, high }), moves && say(span ? "reasons" : "reasons_odds", { moves })].filter(Boolean);
}

function bar(scene, place, probability) {
  const filled = make("i");
  Object.assign(filled.style, { width: `${100 * probability}%`, background: css(colourOf(place)) });
  return [make("span", {}, scene.labels[place]), make("div", {}, filled), make("b", {}, figure(probability, "percent"))];
}
