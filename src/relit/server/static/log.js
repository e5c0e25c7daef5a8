// The record of decisions and changes, newest first.

import { call, json } from "./api.js";
import { element, valuesOf } from "./dom.js";
import { suggestNames } from "./roster.js";
import { Status } from "./status.js";
import { named, startOf, when } from "./words.js";

const ACTIONS = {
  verify: "Verify",
  identify: "Identify",
  enroll: "Enrol",
  replace: "Replace a face",
  add: "Add photos",
  edit: "Edit",
  remove: "Erase",
  expire: "Erase on its date",
  export: "View or export a face",
  backup: "Back up",
  calibrate: "Calibrate",
  token_add: "Make a token",
  token_revoke: "Revoke a token",
  log_keep: "Set the log's span",
};
const OUTCOMES = {
  match: "Match",
  no_match: "No match",
  unknown: "Not recognised",
  not_acquired: "No decision",
  not_enrolled: "Not enrolled",
  too_many_attempts: "Too many attempts",
  done: "Done",
};
const ROWS_AT_FIRST = 100;
const section = document.getElementById("log");
const [form, table, shown, older] = section.querySelectorAll("form, table, #shown, #older");
const status = new Status(section);

function filters() {
  const { subject, token, since, until, ...others } = valuesOf(form);
  return {
    ...others,
    subject: subject.trim(),
    token: token.trim(),
    since: startOf(since),
    until: startOf(until, 1),
  };
}

function load(limit = ROWS_AT_FIRST) {
  status.ask("Reading the log…", async (signal) => {
    const events = await json("GET", "log", { query: { ...filters(), limit: limit + 1 }, signal });
    const hasOlder = events.length > limit;
    table.tBodies[0].replaceChildren(...events.reverse().slice(0, limit).map(row));
    table.hidden = !events.length;
    const count = Math.min(events.length, limit).toLocaleString();
    shown.textContent = hasOlder
      ? `The newest ${count}.`
      : events.length
        ? `${count} in all.`
        : "Nothing was found.";
    if (!hasOlder && document.activeElement === older) shown.focus();
    older.hidden = !hasOlder;
    older.onclick = () => load(2 * limit);
  });
}

function row({ time, action, outcome, subject, token, detail }) {
  const cell = (className, ...content) => element("td", { className }, ...content);
  return element(
    "tr",
    {},
    cell("quiet", when(time, "medium")),
    cell(
      "",
      ACTIONS[action] ?? action,
      detail && element("p", { className: "quiet" }, named(detail)),
    ),
    cell("", subject && named(subject)),
    cell(outcome, OUTCOMES[outcome] ?? outcome),
    cell("quiet", token && named(token)),
  );
}

function save() {
  status.ask("Writing the file…", async (signal) => {
    const query = { ...filters(), format: "csv", limit: Number.MAX_SAFE_INTEGER };
    const href = URL.createObjectURL(await (await call("GET", "log", { query, signal })).blob());
    element("a", { href, download: "relit-log.csv" }).click();
    URL.revokeObjectURL(href);
    load(); // Saving may have cut short the reading for a filter that was just typed.
  });
}

for (const [name, words] of [
  ["action", ACTIONS],
  ["outcome", OUTCOMES],
]) {
  form.elements[name].append(
    ...Object.entries(words).map(([value, text]) => new Option(text, value)),
  );
}
suggestNames(form.elements.subject);
form.onchange = () => load();
form.onsubmit = (event) => {
  event.preventDefault();
  load();
};
section.querySelector("#save-log").onclick = save;
section.addEventListener("enter", () => load());
section.addEventListener("leave", () => {
  status.clear();
  form.reset();
  table.hidden = older.hidden = true;
  shown.textContent = "";
});
section.addEventListener("subject", ({ detail }) => (form.elements.subject.value = detail));
