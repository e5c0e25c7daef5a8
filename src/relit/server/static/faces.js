// Picking one of several faces, by its box on the picture.

import { facesIn } from "./api.js";
import { answerOf, button, element } from "./dom.js";
import { isVideo, jpegOf, stillIn } from "./stills.js";

const dialog = document.getElementById("faces");
const frame = dialog.querySelector(".boxes");
// A box is tight about the features, and a cover must hide the whole face.
const COVER_MARGIN = 0.15;

/**
 * Resolves to the service's index of the box that the user picks, or to null.
 * What the camera saw is shown `mirrored`, as its preview was.
 */
export async function pickBox(still, boxes, mirrored, signal) {
  signal.throwIfAborted();
  const reach = (axis) => Math.max(...boxes.map((box) => box[axis] + 1.2 * box[axis + 2]));
  const picture = still ?? element("canvas", { width: reach(0), height: reach(1) });
  picture.className = mirrored ? "mirrored" : "";
  const choices = boxes.map(([x, y, width, height], index) => {
    const number = mirrored ? boxes.length - index : index + 1;
    const choice = button(element("span", {}, `${number}`), () => dialog.close(`${index}`));
    choice.ariaLabel = `Face ${number} from the left`;
    const left = mirrored ? picture.width - x - width : x;
    const [across, down] = [picture.width, picture.height].map(
      (side) => (part) => `${(100 * part) / side}%`,
    );
    Object.assign(choice.style, {
      left: across(left),
      top: down(y),
      width: across(width),
      height: down(height),
    });
    return choice;
  });
  frame.style.setProperty("--shape", picture.width / picture.height);
  frame.replaceChildren(picture, ...(mirrored ? choices.reverse() : choices));
  dialog.querySelector("p").textContent = still
    ? ""
    : "This browser cannot draw the file. Its faces lie here.";
  signal.onabort = () => dialog.close();
  const answer = await answerOf(dialog);
  signal.onabort = null;
  frame.replaceChildren();
  return answer ? Number(answer) : null;
}

/**
 * Ask which face in a picker's item is meant. Resolves to null, or to its `index` and, for a photo
 * that the browser can draw, to `alone()`, which gives a copy with the other faces covered.
 */
export async function pickFace({ file, frames, mirrored }, signal) {
  const still = await stillIn(frames?.[0] ?? file);
  // The service follows a video's face from the first frame on.
  const searched = frames?.[0] ?? (still && isVideo(file) ? jpegOf(still, file.name) : file);
  const boxes = (await facesIn(searched, signal)).map(({ box }) => box);
  if (boxes.length < 2) {
    throw new Error("More than one person comes into view. Try again, one at a time.");
  }
  const index = await pickBox(still, boxes, mirrored, signal);
  if (index === null) return null;
  const alone = () => {
    const context = Object.assign(still.getContext("2d"), { fillStyle: "grey" });
    for (const [x, y, width, height] of boxes.toSpliced(index, 1)) {
      const margin = COVER_MARGIN * width;
      context.fillRect(x - margin, y - margin, width + 2 * margin, height + 2 * margin);
    }
    return jpegOf(still, file.name);
  };
  return { index, alone: still && !isVideo(file) ? alone : null };
}
