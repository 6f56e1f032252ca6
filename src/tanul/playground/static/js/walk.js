// Step mode: one stage of a row's way, with the engine's formulas and numbers.
import { $, make } from "./dom.js";
import { say } from "./words.js";

export function showWalk(walk, at) {
  $("equations").replaceChildren(...(walk?.stages[at].equations.map(equation) ?? []));
  if (!walk) return;
  const { way, column, why } = walk.stages[at];
  const layer = say(column === walk.stages.length / 2 - 1 ? "output_layer" : "hidden_layer", { column });
  $("walk-title").textContent = say(column ? `walk_${way}` : "walk_inputs", { layer });
  $("why").textContent = why;
  $("stages").replaceChildren(...walk.stages.map((_, k) => make("i", { className: k <= at ? "done" : "" })));
}

function equation({ math, caption, shape, cells }) {
  // The formula is the engine's own MathML, and holds no name from a file.
  const formula = new DOMParser().parseFromString(math, "text/html").body.firstChild;
  const about = make("figcaption", { className: "hint" }, [caption, shape].filter(Boolean).join("\n"));
  const rows = cells.map((row) => make("tr", {}, ...row.map((cell) => make("td", {}, cell))));
  return make("figure", {}, about, formula, make("table", {}, ...rows));
}
