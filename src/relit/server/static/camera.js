// The camera's dialog. It gives one photo or one guided clip, and is off whenever it is closed.

import { answerOf } from "./dom.js";
import { recordTurn } from "./guide.js";
import { jpegOf, stillOf } from "./stills.js";

const dialog = document.getElementById("camera");
const find = (selector) => dialog.querySelector(selector);
const [video, shutter] = [find("video"), find("#shutter")];
const WANTED = { facingMode: "user", width: { ideal: 1280 }, frameRate: { ideal: 15 } };
const CAUSES = {
  NotAllowedError: "The camera is blocked. Allow it in the browser's settings for this site.",
  NotFoundError: "No camera was found. Plug one in.",
  NotReadableError: "The camera does not start. Close any other program that uses it.",
};
let taken = 0;

/**
 * Resolves to a picker's item, or to null if the user stops. `turn` is the guide's purpose, "enrol"
 * or "check", if a clip is wanted. With `photo`, one photo will do.
 */
export async function capture({ turn, photo }) {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow the camera only on localhost or over HTTPS.");
  }
  const over = new AbortController();
  dialog.classList.toggle("guided", Boolean(turn));
  shutter.hidden = true;
  shutter.className = turn ? "" : "primary";
  show({ words: "Waiting for the camera…", hint: "Allow it if the browser asks." });
  const closed = answerOf(dialog).then(() => null);
  try {
    return await Promise.race([closed, film(turn, photo, over.signal)]);
  } finally {
    over.abort();
    dialog.close();
    await closed;
  }
}

async function film(turn, photo, signal) {
  const stream = await navigator.mediaDevices.getUserMedia({ video: WANTED }).catch((error) => {
    throw new Error(CAUSES[error.name] ?? `The camera cannot be used: ${error.message}`);
  });
  const [track] = stream.getVideoTracks();
  if (signal.aborted) return track.stop();
  signal.addEventListener("abort", () => {
    track.stop();
    video.srcObject = null;
  });
  video.srcObject = stream;
  await video.play();
  shutter.hidden = !photo;
  const byHand = new Promise((resolve, reject) => {
    shutter.onclick = () =>
      resolve({ file: jpegOf(stillOf(video), `Camera photo ${++taken}.jpg`) });
    track.onended = () => reject(new Error("The camera has stopped. Check its cable."));
  });
  if (!turn) show({ words: "Look at the camera" });
  const item = await (turn
    ? Promise.race([byHand, recordTurn(video, turn, show, signal)])
    : byHand);
  return item && { ...item, mirrored: true };
}

/** `states` has "done", "missed" or "now" for each step so far, and `side` is where to turn. */
function show({ words, hint = "", states = [], side = "", progress = 0 }) {
  // A screen reader would repeat words that are written again.
  for (const [line, text] of [
    [find("h2"), words],
    [find(".hint"), hint],
  ]) {
    if (line.textContent !== text) line.textContent = text;
  }
  dialog.querySelectorAll("li").forEach((step, index) => (step.className = states[index] ?? ""));
  dialog.dataset.side = side;
  find("progress").value = progress;
}

find("#stop").onclick = () => dialog.close();
