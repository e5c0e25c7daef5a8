// Guiding a person through a turn of the head, while it is recorded.
// The guide only prompts: the service judges the clip, and is told nothing else.

import { facesIn } from "./api.js";
import { pickBox } from "./faces.js";
import { Reel } from "./reel.js";
import { stillIn } from "./stills.js";
import { sentence } from "./words.js";

const AHEAD_DEGREES = 15;
const TURN_DEGREES = { check: 18, enrol: 24 };
const BETWEEN_LOOKS_MS = 250;
const HOLD_MS = 500;
const LONGEST_TURN_MS = 10_000;
const LONGEST_WAIT_MS = 60_000;
// As in the service, a face this much wider than the others is the one at the camera.
const DOMINANT_RATIO = 2;
// Yaw grows as people turn to their own left.
const SIDES = [
  ["left", 1],
  ["right", -1],
];

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Resolves to the clip's `frames` and `file`, the `face` that the user picked if there were
 * several, and whether the turn `isWhole`. Null means that they picked none.
 */
export async function recordTurn(video, purpose, show, signal) {
  const reel = new Reel(video, signal);
  const watcher = new Watcher(reel, signal);
  const start = await lookAhead(watcher, purpose, show);
  if (!start) return null;
  show({ words: "Look ahead", hint: "Hold still.", states: ["now"] });
  await pause(HOLD_MS);
  const states = ["done"];
  for (const [side, sign] of SIDES) {
    const step = { words: `Turn slowly to your ${side}`, side, states: [...states, "now"] };
    const share = (face) => (sign * (face.pose.yaw - start.face.pose.yaw)) / TURN_DEGREES[purpose];
    states.push(
      (await turn(watcher, share, (more) => show({ ...step, ...more }))) ? "done" : "missed",
    );
  }
  show({ words: "Done", states: [...states, "done"], progress: 1 });
  await pause(HOLD_MS);
  return { ...reel.since(start.frame), face: start.picked, isWhole: !states.includes("missed") };
}

async function lookAhead(watcher, purpose, show) {
  const step = { words: "Look ahead", states: ["now"] };
  show(step);
  for (let end = Date.now() + LONGEST_WAIT_MS; Date.now() < end;) {
    const seen = await watcher.look();
    if (seen.isCrowded) {
      if (!(await watcher.askWho(seen))) return null;
      end = Date.now() + LONGEST_WAIT_MS;
    }
    // A check goes ahead in poor light, which is what relit is for. An enrolment must be good.
    const flaw = purpose === "enrol" ? seen.face?.reason : null;
    if (seen.face && Math.abs(seen.face.pose.yaw) < AHEAD_DEGREES && !flaw) return seen;
    const hint = seen.face ? (flaw ?? "face the camera") : "move into view";
    show({ ...step, hint: seen.isCrowded ? "" : sentence(hint) });
  }
  throw new Error("The camera saw no clear face from the front. Move closer, or add light.");
}

/** Resolves to whether the `share` of the turn reached one in time. */
async function turn(watcher, share, show) {
  show({});
  for (const end = Date.now() + LONGEST_TURN_MS; Date.now() < end;) {
    const { face } = await watcher.look();
    if (face && share(face) >= 1) return true;
    show(face ? { progress: Math.max(share(face), 0) } : { hint: "Stay in view." });
  }
  return false;
}

/** Keeps to one person's face in the camera's picture. */
class Watcher {
  #reel;
  #signal;
  #ready = null;
  #followed = null;
  #wasAsked = false;

  constructor(reel, signal) {
    [this.#reel, this.#signal] = [reel, signal];
  }

  async look() {
    await this.#ready;
    this.#signal.throwIfAborted();
    this.#ready = pause(BETWEEN_LOOKS_MS);
    const frame = this.#reel.shoot();
    const faces = await facesIn(frame, this.#signal).catch((error) => {
      if (error.error !== "busy") throw error;
      return [];
    });
    const face = this.#near(faces) ?? dominant(faces);
    this.#followed = face?.box ?? this.#followed;
    const picked = this.#wasAsked && face && faces.length > 1 ? faces.indexOf(face) : null;
    return { frame, faces, face, picked, isCrowded: !face && faces.length > 1 };
  }

  /** Resolves to whether the user picked a face to follow. */
  async askWho({ frame, faces }) {
    const boxes = faces.map(({ box }) => box);
    const index = await pickBox(await stillIn(frame), boxes, true, this.#signal);
    [this.#followed, this.#wasAsked] = [boxes[index], true];
    return index !== null;
  }

  #near(faces) {
    if (!this.#followed) return null;
    const [x, y, width] = this.#followed;
    const moved = ({ box }) => Math.hypot(box[0] - x, box[1] - y);
    return faces.filter((face) => moved(face) < width).sort((a, b) => moved(a) - moved(b))[0];
  }
}

function dominant(faces) {
  const [widest, next] = faces.toSorted((a, b) => b.box[2] - a.box[2]);
  return !next || widest.box[2] >= DOMINANT_RATIO * next.box[2] ? widest : null;
}
