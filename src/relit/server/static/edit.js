// Changing a person's name, note of consent or date of erasure.

import { json } from "./api.js";
import { valuesOf } from "./dom.js";
import { roster } from "./roster.js";
import { Status } from "./status.js";
import { dayOf, named, startOf, tomorrow } from "./words.js";

const dialog = document.getElementById("edit");
const form = dialog.querySelector("form");
const status = new Status(form);
let editing = null;

const termsOf = ({ subject, consent, expires }) => ({
  name: subject,
  consent: consent ?? "",
  expires: expires ? dayOf(expires) : "",
});

export function edit(entry) {
  editing = entry;
  for (const [name, value] of Object.entries(termsOf(entry))) form.elements[name].value = value;
  form.querySelector("bdi").textContent = entry.subject;
  // The gallery lets a note be changed, but not removed.
  form.elements.consent.required = Boolean(entry.consent);
  form.elements.expires.min = [tomorrow(), termsOf(entry).expires].filter(Boolean).sort()[0];
  status.clear();
  dialog.showModal();
}

/** Resolves to the new entry, once what differs between two sets of a form's values is saved. */
export async function saveTerms(subject, before, after) {
  const changes = Object.fromEntries(
    Object.entries(after).filter(([name, x]) => x !== before[name]),
  );
  if ("expires" in changes) changes.expires = startOf(changes.expires) || "never";
  const entry = await json("PATCH", "subjects", { query: { subject }, form: changes });
  roster.update(subject, entry);
  return entry;
}

const isSame = (a, b) => JSON.stringify(a) === JSON.stringify(b);

form.onsubmit = (event) => {
  event.preventDefault();
  const [earlier, sent] = [editing, valuesOf(form)];
  if (status.isChanging) return;
  if (isSame(sent, termsOf(earlier))) return dialog.close();
  const work = async () => {
    const entry = await saveTerms(earlier.subject, termsOf(earlier), sent);
    if (editing !== earlier || !dialog.open) return status.say(`${named(entry.subject)} is saved.`);
    editing = entry;
    if (isSame(sent, valuesOf(form))) dialog.close();
    else status.say("Saved, without what you typed meanwhile. Save again to keep that too.");
  };
  status.change("Saving…", work, (error) => {
    const cause =
      error.error === "already_enrolled" ? "Someone else has that name." : error.message;
    status.fail(`Could not change ${named(earlier.subject)}. ${cause}`);
  });
};
form.querySelector("[type=button]").onclick = () => dialog.close();
