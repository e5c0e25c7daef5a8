// Who is enrolled: the list, one person's face, and removing them.

import { call } from "./api.js";
import { readGlb } from "./glb.js";
import { claim } from "./verify.js";
import { attempt } from "./view.js";
import { Viewer } from "./viewer.js";

const MOST_LISTED = 200;
const section = document.getElementById("people");
const find = (selector) => section.querySelector(selector);
let entries = [];
let chosen = null;
let viewer = null;

/** Read the list again. Resolves to how many are enrolled. */
export async function loadPeople() {
  entries = await (await call("GET", "subjects")).json();
  const known = entries.slice(0, MOST_LISTED).map(({ subject }) => new Option("", subject));
  document.getElementById("known").replaceChildren(...known);
  return entries.length;
}

export function prefer(subject) {
  chosen = subject;
  find("#search").value = "";
}

export function showPeople() {
  return attempt(section, loadPeople, () =>
    choose(entries.find(({ subject }) => subject === chosen) ?? entries[0]),
  );
}

function drawList() {
  const wanted = find("#search").value.normalize().toLowerCase();
  const found = entries.filter(({ subject }) => subject.toLowerCase().includes(wanted));
  find("#names").replaceChildren(...found.slice(0, MOST_LISTED).map(row));
  find("#count").textContent = entries.length.toLocaleString();
  let note = found.length > MOST_LISTED ? "Type a name to find the others." : "";
  if (!found.length) note = entries.length ? "No name has those letters." : "Nobody is enrolled.";
  find("#more").textContent = note;
}

function row(entry) {
  const item = document.createElement("li");
  const button = item.appendChild(document.createElement("button"));
  Object.assign(button, { textContent: entry.subject, dir: "auto", onclick: () => choose(entry) });
  button.ariaCurrent = String(entry.subject === chosen);
  return item;
}

function choose(entry) {
  chosen = entry?.subject;
  drawList();
  viewer?.show(null);
  find("#person").hidden = !entry;
  if (!entry) return;
  const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  find("#person h2").textContent = find("dialog bdi").textContent = entry.subject;
  find("#enrolled").textContent = when(entry.enrolled) + (entry.textured ? "" : ", as shape only");
  find("#consent").textContent = entry.consent ?? "No note";
  find("#expires").textContent = entry.expires ? when(entry.expires) : "No date";
  const query = { subject: entry.subject };
  return attempt(
    section,
    async () => readGlb(await (await call("GET", "mesh", { query })).arrayBuffer()),
    (mesh) => (viewer ??= new Viewer(find("canvas"))).show(mesh),
  );
}

find("#search").oninput = drawList;
find("#bare").onchange = (event) => viewer && (viewer.bare = event.target.checked);
find("#check").onclick = () => {
  claim(chosen);
  location.hash = "verify";
};
find("#remove").onclick = () => find("dialog").showModal();
find("#keep").onclick = () => find("dialog").close();
find("#erase").onclick = () => {
  find("dialog").close();
  claim(""); // The last result may show the face.
  attempt(section, () => call("DELETE", "subjects", { query: { subject: chosen } }), showPeople);
};
