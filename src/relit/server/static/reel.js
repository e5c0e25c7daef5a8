// The camera's recent frames, as JPEG files.
// On a slow machine a MediaRecorder falls behind and drops most of its clip, and with it the turn.

import { jpegOf, stillOf } from "./stills.js";

const FRAMES_A_SECOND = 8;
const MOST_FRAMES = 240;
const LONGEST_SIDE = 960;
const QUALITY = 0.88;

export class Reel {
  frames = [];
  #video;

  /** It runs until `signal` aborts. */
  constructor(video, signal) {
    this.#video = video;
    const timer = setInterval(() => this.shoot(), 1000 / FRAMES_A_SECOND);
    signal.addEventListener("abort", () => clearInterval(timer));
  }

  /** Add what the camera shows now, and return it. */
  shoot() {
    const frame = jpegOf(stillOf(this.#video, LONGEST_SIDE), "the camera's picture", QUALITY);
    this.frames = [...this.frames, frame].slice(-MOST_FRAMES);
    return frame;
  }

  /** The frames from this one on, and the same as one Motion JPEG `file`. */
  since(first) {
    const frames = this.frames.slice(Math.max(this.frames.indexOf(first), 0));
    return { frames, file: new File(frames, "Camera clip.mjpeg", { type: "video/x-motion-jpeg" }) };
  }
}
