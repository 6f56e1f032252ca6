// The controls, built anew from the settings. Each calls `change` with the settings that it sets.
import { $, all, make, refill } from "./dom.js";
import { DATASETS, dataIcon } from "./icons.js";
import { columnShare } from "./network.js";
import { figure, say } from "./words.js";

const USUAL_K = { tanh: "2", sigmoid: "1" };
const RATES = [0.0001, 0.0003, 0.001, 0.003, 0.005, 0.01, 0.03, 0.1, 0.3, 0.5, 1, 3, 10];
const worded = (name, values) => values.map((value) => [value, say(`${name}_${value}`)]);
const verbatim = (names) => names.map((name) => [name, name]);
const counted = (numbers, zero) => numbers.map((n) => [String(n), n ? figure(n, "long") : say(zero)]);

export function field(title, control, className = "") {
  return make("label", { className }, make("span", { title }, title), control);
}

export function select(id, options, value) {
  const known = options.some(([own]) => own === value) ? options : [...options, [value, value]];
  const element = make("select", { id }, ...known.map(([own, text]) => new Option(text, own)));
  element.value = value;
  return element;
}

export function showControls({ settings, scene, columns, fileName, limits }, change) {
  const bound = (name, control, className) => {
    control.id = `set-${name}`;
    control.onchange ??= () => change({ [name]: control.value });
    return field(say(name), control, className);
  };
  const menu = (name, options, value = settings[name]) => bound(name, select("", options, value));
  const typed = (name, properties) => bound(name, make("input", { value: settings[name], ...properties }));
  const slider = (name, max, step, form) => {
    const label = bound(name, make("input", { type: "range", max, step, value: settings[name] }));
    const shown = make("output", {}, figure(+settings[name], form));
    label.firstChild.append(shown);
    label.oninput = ({ target }) => (shown.value = figure(+target.value, form));
    return label;
  };

  const noise = slider("noise", 1, 0.05);
  noise.lastChild.disabled = ["course", "drawn", "file"].includes(settings.data);
  refill($("data-fields"), [noise, slider("test", 0.5, 0.1, "percent")]);
  refill($("file-fields"), !columns ? [] : [
    menu("target", verbatim(columns)),
    menu("task", worded("task", ["", "classification", "regression"])),
  ]);
  refill($("reading-fields"), [
    menu("decimal", worded("decimal", ["", ".", ","])),
    menu("date_order", worded("date_order", ["", "dmy", "mdy"])),
    typed("sheet"), typed("encoding"),
  ]);
  const inputs = scene?.inputs.map((input) => input.name) ?? [];
  const axes = inputs.length > 1 ? ["across", "up"] : [];
  refill($("axis-fields"), axes.map((name, k) => menu(name, verbatim(inputs), inputs[scene.axes[k]])));
  const rivals = scene?.rivals ?? [settings.rival];
  refill($("rival-fields"), [menu("rival", worded("rival", rivals), rivals.includes(settings.rival) ? settings.rival : "linear")]);

  const activations = ["tanh", "sigmoid", "relu", "saturating_linear", "step", "linear"];
  const activation = menu("activation", worded("activation", activations));
  activation.lastChild.onchange = ({ target }) => change({ activation: target.value, k: USUAL_K[target.value] ?? settings.k });
  const course = make("input", { type: "checkbox", checked: settings.course === "yes" });
  course.onchange = () => change({ course: course.checked ? "yes" : "no" });
  refill($("learning-fields"), [
    activation,
    typed("k", { type: "number", min: 0.1, max: 20, step: "any", disabled: !USUAL_K[settings.activation] }),
    menu("scaling", worded("scaling", ["standard", "minmax", "max", "none"])),
    menu("optimiser", worded("optimiser", ["adam", "sgd", "momentum"])),
    menu("rate", counted(RATES)),
    menu("batch", counted([1, 4, 8, 16, 32, 64, 128, 256, 0], "all_rows")),
    menu("decay", counted([0, 0.001, 0.01, 0.03, 0.1, 0.3, 1], "none")),
    typed("seed", { type: "number", min: 0, max: 999999 }),
    bound("course", course, "tick"),
  ]);

  showLayers(settings.hidden ? settings.hidden.split(",").map(Number) : [], limits, change);
  $("choose").textContent = fileName || say("choose");
  document.body.dataset.data = settings.data;
  for (const part of all("[data-for]")) part.hidden = part.dataset.for !== settings.data;
  for (const button of all("[data-lang]")) button.ariaPressed = button.dataset.lang === settings.lang;
}

export function showDatasets(chosen, choose) {
  refill($("datasets"), DATASETS.map((name) => {
    const properties = { id: `data-${name}`, ariaPressed: name === chosen, onclick: () => choose(name) };
    return make("button", properties, dataIcon(name), say(`data_${name}`));
  }));
}

function stepper(id, text, about, count, [least, most], set) {
  const button = (way, sign, next) => make("button", {
    id: `${way}-${id}`, ariaLabel: `${about}: ${say(way)}`, disabled: next < least || next > most, onclick: () => set(next),
  }, sign);
  return make("div", { className: "stepper" }, button("fewer", "−", count - 1), make("b", {}, text), button("add", "+", count + 1));
}

function showLayers(hidden, limits, change) {
  const set = (widths) => change({ hidden: widths.join(",") });
  const title = say(hidden.length === 1 ? "one_layer" : "layers", { count: hidden.length });
  const deepen = (count) => set([...hidden, hidden.at(-1) ?? 4].slice(0, count));
  refill($("depth"), [stepper("layer", title, title, hidden.length, [0, limits.layers], deepen)]);
  const heads = [
    make("span", { className: "hint" }, say("inputs")),
    ...hidden.map((units, k) =>
      stepper(`unit-${k}`, units, say("units", { layer: k + 1 }), units, [1, limits.units], (n) => set(hidden.with(k, n)))),
    make("span", { className: "hint" }, say("output")),
  ];
  heads.forEach((head, k) => (head.style.left = `${100 * columnShare(k, heads.length)}%`));
  refill($("widths"), heads);
  $("widths").classList.toggle("narrow", $("widths").clientWidth / heads.length < 80);
}
