// The words and numbers around the pictures.
import { $, make } from "./dom.js";
import { INK, markIcon } from "./paint.js";
import { figure, say } from "./words.js";

const MOST_LABELS = 12;

export function tell(key, detail = "") {
  $("alert").hidden = !key;
  $("alert-title").textContent = key ? say(key) : "";
  $("alert-text").textContent = detail;
}

export function showScores(element, scene, result) {
  const kind = scene?.span ? "error" : "accuracy";
  const scores = (result?.scores ?? []).map((score, k) =>
    make("p", {}, say(`${kind}_${k}`), make("b", {}, figure(score, scene.span ? "short" : "percent"))));
  element.replaceChildren(...(result?.refusal ? [make("p", { lang: "en" }, result.refusal)] : scores));
}

export function showFacts(scene, frame) {
  const [training, test] = scene?.rows.map((count) => figure(count, "count")) ?? [];
  $("rows").textContent = scene ? say("rows", { training, test }) : "";
  $("count").textContent = frame ? say("count", { count: figure(frame.count, "count") }) : "";
  $("notes").hidden = !scene?.notes.length;
  $("notes").lastChild.replaceChildren(...(scene?.notes ?? []).map((note) => make("li", {}, note)));
  $("legend").replaceChildren(...(scene ? legend(scene) : []));
}

function legend({ labels, span, axes, rows, inputs }) {
  const entry = (...parts) => make("span", {}, ...parts);
  const entries = labels.slice(0, MOST_LABELS).map((label, k) => entry(markIcon(k), ` ${label}`));
  if (labels.length > MOST_LABELS) entries.push(entry(say("more", { count: labels.length - MOST_LABELS })));
  if (span && axes.length > 1) entries.push(figure(span[0]), make("i", { className: "ramp" }), entry(figure(span[1])));
  if (rows[1]) entries.push(entry(markIcon(0, "none", INK), ` ${say("test_row")}`));
  if (inputs.length > 2) entries.push(make("span", { className: "hint" }, say("slice")));
  return entries;
}
