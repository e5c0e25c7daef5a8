// The list of who is enrolled, finding a name in it, and erasing a person.

import { call } from "./api.js";
import { agrees, element, refill } from "./dom.js";
import { showPerson } from "./person.js";
import { roster } from "./roster.js";
import { Status } from "./status.js";
import { named } from "./words.js";

const MOST_LISTED = 200;
const section = document.getElementById("people");
const [search, names] = section.querySelectorAll("#search, #names");
const status = new Status(section);
let chosen = null;
let news = null;

/** Go to a person's card, with a word on what has just happened. */
export function visit(subject, words) {
  [chosen, news, search.value] = [subject, words, ""];
  location.hash = "people";
}

// The card is always of someone in the list, so its buttons never act on a person out of sight.
function draw() {
  const found = roster.search(search.value);
  const entry = found.find(({ subject }) => subject === chosen);
  const listed = found.slice(0, MOST_LISTED);
  if (entry && !listed.includes(entry)) listed.unshift(entry);
  chosen = entry?.subject;
  refill(names, listed.map(row), () => names.querySelector(":checked") ?? search);
  section.querySelector("#count").textContent = roster.size.toLocaleString();
  let note = found.length > MOST_LISTED ? "Type a name to find the others." : "";
  if (!found.length && roster.isLoaded) {
    note = roster.size ? "No name has those letters." : "Nobody is enrolled yet.";
  }
  section.querySelector("#more").textContent = note;
  if (!entry && document.activeElement.closest("#person")) search.focus();
  showPerson(entry);
}

function row({ subject }) {
  const radio = element("input", { type: "radio", name: "person", checked: subject === chosen });
  radio.onchange = () => showPerson(roster.get((chosen = subject)));
  return element("label", {}, radio, element("bdi", {}, subject));
}

async function erase(subject) {
  const consequence = "Their face and name are erased from the gallery. This cannot be undone.";
  if (!(await agrees(`Remove ${named(subject)}?`, consequence, "Erase"))) return;
  const work = async () => {
    await call("DELETE", "subjects", { query: { subject } });
    roster.update(subject, null);
    status.say(`${named(subject)} is erased.`);
  };
  status.change(`Erasing ${named(subject)}…`, work, (error) => {
    if (error.error === "unknown_subject") roster.update(subject, null);
    status.fail(`Could not erase ${named(subject)}. ${error.message}`);
  });
}

section.addEventListener("enter", () => {
  draw();
  status.ask("Reading the list…", async (signal) => {
    await roster.load(signal);
    draw();
  });
  if (news) status.say(news);
  news = null;
});
roster.addEventListener("change", ({ detail: { subject, entry } }) => {
  if (subject === chosen) chosen = entry?.subject;
  if (entry && entry.subject === chosen && !roster.search(search.value).includes(entry)) {
    search.value = "";
  }
  if (!section.hidden) draw();
});
search.oninput = draw;
search.form.onsubmit = (event) => {
  event.preventDefault();
  chosen = roster.search(search.value)[0]?.subject;
  draw();
  if (chosen) section.querySelector("#person h2").focus();
};
section.querySelector("#remove").onclick = () => erase(chosen);
