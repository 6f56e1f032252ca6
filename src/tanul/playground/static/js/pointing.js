// Pointing at the map, by mouse, finger or keys. It recalls a place, or draws a point there.
import { $, make, refill } from "./dom.js";
import { ruler } from "./map.js";
import { markIcon } from "./paint.js";
import { typeIn } from "./recall.js";
import { say } from "./words.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const APART = 14; // pixels between the points of a stroke, and for a press of an arrow
const LABELS = ["A", "B", "C", "D"];
let brush = 0;

const pointsOf = (settings) => (settings.points ? settings.points.split(",") : []);

/** What the map shows. Points that are being drawn are on it before the engine knows of them. */
export function sceneToDraw({ settings, scene, limits, sketch }) {
  if (settings.data !== "drawn" || (scene && !sketch.length)) return scene;
  const points = [...pointsOf(settings), ...sketch].map((point) => point.split("_").map(Number));
  const range = [-limits.reach, limits.reach];
  return {
    inputs: [{ name: "x1" }, { name: "x2" }], axes: [0, 1], ranges: [range, range], isTest: [],
    dots: points.map((point) => point.slice(0, 2)), truth: points.map((point) => point[2]),
  };
}

export function showBrushes(change) {
  const brushes = LABELS.map((label, k) => make("button", {
    id: `brush-${k}`, ariaPressed: k === brush, onclick() { brush = k; showBrushes(change); },
  }, markIcon(k), ` ${label}`));
  refill($("brushes"), [...brushes, make("button", { id: "wipe", onclick: () => change({ points: "" }) }, say("wipe"))]);
}

export function watchMap(state, { change, recall, draw }) {
  const map = $("map");
  let last = null;

  function touch(x, y, isDrawing) {
    const scene = sceneToDraw(state);
    if (!scene) return;
    const scale = ruler(map, scene);
    last = [Math.max(scale.margin, Math.min(x, scale.margin + scale.side)), Math.max(0, Math.min(y, scale.side))];
    const place = (state.cursor = scale.value(...last));
    if (isDrawing && pointsOf(state.settings).length + state.sketch.length < state.limits.points) {
      state.sketch.push([...place.map((value) => +value.toFixed(2)), brush].join("_"));
    } else if (state.scene) {
      typeIn(state, place);
      recall();
    }
    draw();
  }

  function finish() {
    if (state.sketch.length) change((latest) => ({ points: [...pointsOf(latest), ...state.sketch.splice(0)].join(",") }));
  }

  const isDrawn = () => state.settings.data === "drawn";
  map.onpointerdown = (event) => {
    map.setPointerCapture(event.pointerId);
    touch(event.offsetX, event.offsetY, isDrawn());
  };
  map.onpointermove = ({ pointerId, offsetX: x, offsetY: y }) => {
    if (last && map.hasPointerCapture(pointerId) && Math.hypot(x - last[0], y - last[1]) > APART) touch(x, y, isDrawn());
  };
  map.onpointerup = map.onpointercancel = finish;
  map.onkeydown = (event) => {
    if (!(event.key in ARROWS) && event.key !== "Enter") return;
    event.preventDefault();
    const [x, y] = last ?? [map.clientWidth / 2, map.clientWidth / 2];
    const [right, down] = ARROWS[event.key] ?? [0, 0];
    touch(x + APART * right, y + APART * down, isDrawn() && event.key === "Enter");
    finish();
  };
}
