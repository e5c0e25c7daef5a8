// One person's card: their face in 3D, their terms, and the ways on from it.

import { call } from "./api.js";
import { edit } from "./edit.js";
import { readGlb } from "./glb.js";
import { Status } from "./status.js";
import { Viewer } from "./viewer.js";
import { when } from "./words.js";

const card = document.getElementById("person");
const find = (selector) => card.querySelector(selector);
const status = new Status(card);
let shown = null;
let viewer = null;

/** Show an entry of the roster, or nobody. */
export function showPerson(entry) {
  const isSameFace = entry?.subject === shown?.subject && entry?.enrolled === shown?.enrolled;
  shown = entry;
  card.hidden = !entry;
  if (entry) {
    find("h2").textContent = entry.subject;
    find("#enrolled").textContent =
      when(entry.enrolled) + (entry.textured ? "" : ", as shape only");
    find("#consent").textContent = entry.consent ?? "No note";
    find("#expires").textContent = entry.expires ? when(entry.expires) : "No date";
  }
  if (!isSameFace) drawFace();
}

function drawFace() {
  status.clear();
  viewer?.show(null);
  if (!shown) return;
  status.ask("Drawing the face…", async (signal) => {
    const response = await call("GET", "mesh", { query: { subject: shown.subject }, signal });
    const mesh = await readGlb(await response.arrayBuffer());
    signal.throwIfAborted();
    (viewer ??= new Viewer(find("canvas"))).show(mesh);
  });
}

/** Open another part of the page for this person. It hears a `subject` event first. */
function goTo(part) {
  document
    .getElementById(part)
    .dispatchEvent(new CustomEvent("subject", { detail: shown.subject }));
  location.hash = part;
}

for (const part of ["verify", "add", "log"]) find(`#to-${part}`).onclick = () => goTo(part);
find("#to-edit").onclick = () => edit(shown);
find("#bare").onchange = ({ target }) => viewer && (viewer.bare = target.checked);
card.closest("section").addEventListener("leave", () => showPerson(null));
