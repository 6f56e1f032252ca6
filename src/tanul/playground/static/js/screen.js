// Puts the state on the screen.
import { drawCurve } from "./curve.js";
import { $, all } from "./dom.js";
import { drawMap } from "./map.js";
import { drawNetwork } from "./network.js";
import { sceneToDraw } from "./pointing.js";
import { showScores } from "./readouts.js";
import { showAnswer } from "./recall.js";
import { figure } from "./words.js";

/** All that changes from one frame to the next. */
export function drawFrame(state) {
  const { scene, frame, settings, walk, pointed } = state;
  const shown = sceneToDraw(state);
  drawMap($("map"), shown, shown === scene ? frame : null, { settings, probe: probeOf(state), ring: walk?.place });
  drawNetwork(scene, frame, { settings, pointed, stage: walk?.stages[state.stage] });
  drawCurve(frame);
  showScores($("scores"), scene, frame);
  showAnswer(state);
  $("epoch").textContent = figure(frame?.epoch ?? 0, "count");

  $("play").ariaPressed = state.playing;
  $("walk").ariaPressed = state.walking;
  $("answer").ariaLive = state.playing ? "off" : "polite";
  for (const button of all("#reset, #walk, [data-take]")) button.disabled = !frame;
  for (const button of all("#play, #once")) button.disabled = !frame || frame.diverged;
  if (state.isLost) for (const control of all("button, select, input")) control.disabled = true;
}

export function drawRival({ scene, rival }) {
  drawMap($("rival-map"), scene, rival);
  showScores($("rival-scores"), scene, rival);
}

function probeOf({ scene, frame, typed, cursor }) {
  if (!scene) return cursor;
  const [across, up] = scene.axes.map((place) => (typeof typed[place] === "string" ? frame.recall?.read[place] : typed[place]) ?? scene.inputs[place].typical);
  return [across, up ?? frame.recall?.value ?? frame.recall?.class];
}
