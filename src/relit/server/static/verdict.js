// A decision in plain words, with whatever evidence the token was given.

import { bytesOf, copyOf, element, showImage } from "./dom.js";
import { named, sentence } from "./words.js";

const TITLES = {
  match: "Match",
  no_match: "No match",
  unknown: "Not recognised",
  not_acquired: "No decision",
};
const figure = (value) => value?.toFixed(3) ?? "none";

/** Resolves to a card. `claimed` is the name of a verification, and the `.ways` are left to fill. */
export async function verdictOf(result, claimed, isCrowded) {
  const lines = isCrowded
    ? ["There are several faces. Pick one, or come one at a time."]
    : wordsOf(result, claimed);
  const verdict = element(
    "div",
    { className: `verdict ${result.decision}` },
    element("h2", {}, TITLES[result.decision]),
    ...lines.filter(Boolean).map((line) => element("p", {}, line)),
    element("div", { className: "row ways" }),
  );
  const score = typeof result.score === "number" && element("p", {}, scoreOf(result));
  const pictures = result.pictures && (await picturesOf(result.pictures));
  const candidates = result.candidates?.length && tableOf(result.candidates);
  return element("div", { className: "card" }, verdict, score, pictures, candidates);
}

function wordsOf({ decision, subject, reason, advice, live, also }, claimed) {
  if (decision === "match") {
    return [
      `This is ${named(subject ?? claimed)}.`,
      also?.length && `The face also matches ${also.map(named).join(", ")}.`,
      live
        ? "The live check passed."
        : "There was no live check, so a picture of them would pass too.",
    ];
  }
  const usual = claimed
    ? `The face does not look enough like ${named(claimed)}.`
    : "The face matches nobody enrolled.";
  // A reason ends in advice of its own, but that of the result is drawn from this picture.
  const cause = reason ? sentence(advice ? reason.split("; ")[0] : reason) : usual;
  return [live === false ? `The live check failed. ${cause}` : cause, advice && sentence(advice)];
}

function scoreOf({ score, threshold }) {
  return `The score is ${figure(score)}.${threshold === null ? "" : ` A match needs ${figure(threshold)}.`}`;
}

async function picturesOf(pictures) {
  const figures = copyOf("pictures");
  const drawing = [...figures.querySelectorAll("img")].map((image) => {
    const bytes = bytesOf(pictures[image.dataset.picture]);
    return showImage(image, new Blob([bytes], { type: "image/png" }));
  });
  await Promise.all(drawing);
  return figures;
}

function tableOf(candidates) {
  const row = (tag, ...cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const rows = candidates.map(({ subject, score, threshold }) =>
    row("td", named(subject), figure(score), figure(threshold)),
  );
  return element("table", {}, row("th", "Most alike", "Score", "A match needs"), ...rows);
}
