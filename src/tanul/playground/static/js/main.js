// Joins the controls, the engine and the pictures.
import { showControls, showDatasets } from "./controls.js";
import { forget, remember } from "./curve.js";
import { $, all } from "./dom.js";
import { watchDownloads, watchUploads } from "./files.js";
import { connect, pack } from "./link.js";
import { neuronAt } from "./network.js";
import { showBrushes, watchMap } from "./pointing.js";
import { showFacts, tell } from "./readouts.js";
import { showFields } from "./recall.js";
import { drawFrame, drawRival } from "./screen.js";
import { showWalk } from "./walk.js";
import { say, speak } from "./words.js";

const FRAME_MS = 30;
const RIVAL_MS = 100; // between questions about a method that is still being fitted
const ABOUT_A_FILE = { target: "", task: "", across: "", up: "", decimal: "", date_order: "", sheet: "", encoding: "" };
const state = { settings: {}, typed: {}, sketch: [], playing: false, walking: false, stage: 0 };
const draw = () => drawFrame(state);
const fromAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const lastSettings = JSON.parse(sessionStorage.settings ?? "{}"); // each data set is found as it was left
let version = 0; // of the settings. An answer for an earlier one is never drawn.
let wanted = {}; // the last settings that were sent
let accepted = { lang: fromAddress().lang === "hu" ? "hu" : "en" }; // the last settings that the engine took

await speak(accepted.lang);
const { ask, limits } = await connect((why) => {
  Object.assign(state, { playing: false, isLost: true });
  draw();
  tell(why);
});
state.limits = limits;

/** Nothing, if the settings have changed since the question. */
async function askNow(name, details) {
  const asked = version;
  const reply = await ask(name, details);
  return asked === version ? reply : null;
}

async function apply(settings, reset = false) {
  const asked = ++version;
  wanted = settings;
  document.body.classList.add("busy");
  const reply = await ask("set", { settings, reset });
  if (reply.settings) accepted = reply.settings;
  if (reply.settings) await speak(accepted.lang);
  if (asked !== version) return;
  if (reply.error) return apply(accepted).then(() => tell("bad_setting", reply.error));
  history.replaceState(null, "", `#${new URLSearchParams(Object.entries(accepted).filter(isWorthSaying))}`);
  wanted = accepted;
  begin(reply);
  if (!state.scene) return;
  await Promise.all([look(), state.walking && walk(state.walk?.row ?? 0)]);
  while (asked === version) {
    const rival = await askNow("rival");
    if (rival && !rival.fitting) return drawRival(Object.assign(state, { rival }));
    await new Promise((resolve) => setTimeout(resolve, RIVAL_MS));
  }
}

// No hidden layer is a choice, but any other empty setting is the usual one.
const isWorthSaying = ([name, text]) => text || name === "hidden";
// A function makes the change from the latest settings, which the engine may not have answered yet.
const change = (some) => apply({ ...wanted, ...(typeof some === "function" ? some(wanted) : some) });

function begin({ settings, scene, frame, columns, waiting, trouble }) {
  const isSameTable = JSON.stringify(scene?.inputs) === JSON.stringify(state.scene?.inputs);
  if (!frame?.epoch || settings.data !== state.settings.data) forget();
  Object.assign(state, { settings, scene, frame, columns, rival: null, walk: null, pointed: null, isWarned: false });
  sessionStorage.settings = JSON.stringify(Object.assign(lastSettings, { [settings.data]: settings }));
  if (!isSameTable) state.typed = {};
  if (frame) remember(frame);
  else state.playing = state.walking = false;
  tell(trouble && "bad_data", trouble);
  $("prompt").textContent = waiting ? say(`waiting_${waiting}`) : "";
  document.body.classList.remove("busy");
  showDatasets(settings.data, choose);
  showBrushes(change);
  showFacts(scene, frame);
  showFields(state, look);
  layOut();
}

let width; // of the window. A phone's keyboard changes only its height.
function layOut() {
  width = innerWidth;
  document.body.classList.toggle("walking", state.walking);
  showControls(state, change);
  showWalk(state.walk, state.stage);
  draw();
  drawRival(state);
}

function choose(data) {
  if (data === "file" && !state.fileName) $("file").click();
  if (data !== wanted.data) apply({ ...lastSettings[data], data, lang: wanted.lang });
}

function show(frame) {
  if (!frame) return;
  if (frame.error) {
    state.playing = false;
    tell("bad_setting", frame.error);
  } else {
    remember((state.frame = frame));
    if (frame.diverged) {
      state.playing = false;
      tell("diverged", say("diverged_why"));
    } else if (frame.isRuined && !state.isWarned) {
      state.isWarned = true;
      tell("ruined", say("ruined_why"));
    }
  }
  draw();
}

async function look() {
  show(await askNow("look", { typed: state.typed }));
}

/** The page asks for each frame, so a tab that is closed or hidden stops training. */
async function keepLearning() {
  let due = 0;
  while (state.playing) {
    const now = await new Promise(requestAnimationFrame);
    if (now < due || !state.playing || document.body.classList.contains("busy")) continue;
    due = Math.max(due + FRAME_MS, now);
    show(await askNow("learn", { typed: state.typed }));
  }
}

let learning = null;
function play(playing) {
  state.playing = playing;
  if (playing && state.walking) setWalking(false);
  if (playing) learning ??= keepLearning().finally(() => (learning = null));
  draw();
}

async function walk(row) {
  const reply = await askNow("walk", { row });
  if (!reply || !state.walking) return;
  if (reply.error) return tell("bad_data", reply.error);
  state.walk = reply;
  turnTo(Math.min(state.stage, reply.stages.length - 1));
}

function turnTo(stage) {
  if (!state.walk) return;
  state.stage = (stage + state.walk.stages.length) % state.walk.stages.length;
  showWalk(state.walk, state.stage);
  draw();
}

function setWalking(walking) {
  Object.assign(state, { walking, walk: null, stage: 0, playing: state.playing && !walking });
  layOut();
  if (!walking) return;
  $("network-card").scrollIntoView();
  walk(0);
}

async function upload(file) {
  if (file.size > limits.bytes) return tell("bad_data", say("too_large", { megabytes: limits.bytes / 1e6 }));
  const content = await pack(file).catch(() => null);
  if (content === null) return tell("bad_data", say("unreadable"));
  play(false);
  const { error } = await ask("upload", { name: file.name, content });
  if (error) return tell("bad_data", error);
  // A file that an address was waiting for keeps that address's settings, and another does not.
  const { data, lang } = state.settings;
  const isAwaited = !state.fileName && (sessionStorage.fileName ?? file.name) === file.name;
  const kept = data !== "file" ? { lang } : { ...state.settings, ...(!isAwaited && ABOUT_A_FILE) };
  state.fileName = sessionStorage.fileName = file.name;
  apply({ ...kept, data: "file" });
}

$("play").onclick = () => play(!state.playing);
$("reset").onclick = () => { play(false); apply(wanted, true); };
$("once").onclick = async () => {
  play(false);
  show(await askNow("learn", { once: true, typed: state.typed }));
  if (state.walk) walk(state.walk.row);
};
$("walk").onclick = () => setWalking(!state.walking);
$("next").onclick = () => turnTo(state.stage + 1);
$("back").onclick = () => turnTo(state.stage - 1);
$("other-row").onclick = () => walk((state.walk?.row ?? 0) + 1);
$("dismiss").onclick = () => tell();
$("network").onpointermove = $("network").onpointerleave = ({ offsetX, offsetY }) => {
  state.pointed = neuronAt(offsetX, offsetY);
  if (!state.playing) draw();
};
for (const button of all("[data-lang]")) button.onclick = () => change({ lang: button.dataset.lang });
watchUploads(upload);
watchDownloads(ask, () => play(false));
watchMap(state, { change, draw, recall() { showFields(state, look); look(); } });
onresize = () => innerWidth !== width && state.settings.data && layOut();
onhashchange = () => apply(fromAddress());

const resized = new ResizeObserver(() => { draw(); drawRival(state); });
for (const canvas of all("canvas")) resized.observe(canvas);
apply(fromAddress());
