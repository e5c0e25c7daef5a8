// Verifying a photo, and the decision in plain words.

import { call } from "./api.js";
import { Picker } from "./picker.js";
import { abandon, attempt, complain, offerFaces, sentence, showImage } from "./view.js";

const section = document.getElementById("verify");
const find = (selector) => section.querySelector(selector);
const form = find("form");
const picker = new Picker(section, {
  onChange() {
    withdraw();
    find(".which").hidden = true;
    form.elements.face.value = "";
  },
});
let route = "verify";

/** The administrator's token also gets the pictures and the score. */
export function askForPictures() {
  route = "explain";
}

export function claim(subject) {
  form.elements.subject.value = subject;
  withdraw();
}

// A decision must never stand beside another name or photo than its own.
function withdraw() {
  abandon(section);
  find("#result").hidden = true;
}

async function decide(body) {
  try {
    return await (await call("POST", route, { body })).json();
  } catch (error) {
    if (error.word !== "not_acquired") throw error;
    return { decision: "not_acquired", reason: error.message };
  }
}

async function show({ decision, reason, score, threshold, pictures }, subject) {
  const name = `\u2068${subject}\u2069`; // Keeps a right-to-left name from reordering the sentence.
  const [title, words] = {
    match: ["Match", `The photo shows ${name}.`],
    no_match: ["No match", `The photo does not look enough like ${name}.`],
    not_acquired: ["No decision", ""],
  }[decision];
  find("#verdict").dataset.decision = decision;
  find("#verdict h2").textContent = title;
  find("#verdict p").textContent = reason ? sentence(reason) : words;
  find("#evidence").hidden = !pictures;
  find("#result").hidden = false;
  offerFaces(section, reason);
  if (pictures) {
    const needed = threshold === null ? "" : ` A match needs ${threshold.toFixed(3)}.`;
    find("#score").textContent = score === null ? "" : `The score is ${score.toFixed(3)}.${needed}`;
    const drawing = [...section.querySelectorAll("[data-picture]")].map((image) => {
      const bytes = Uint8Array.from(atob(pictures[image.dataset.picture]), (c) => c.charCodeAt(0));
      return showImage(image, new Blob([bytes], { type: "image/png" }));
    });
    await Promise.all(drawing);
  }
  find("#result").scrollIntoView({ block: "nearest" });
}

form.oninput = withdraw;
form.onsubmit = (event) => {
  event.preventDefault();
  withdraw();
  if (!picker.items.length) return complain(section, "Choose or take a photo first.");
  const body = new FormData(form);
  body.append("photo", picker.items[0].file);
  attempt(section, () => decide(body), (result) => show(result, body.get("subject").trim()));
};
