// Named tokens: listing, making and revoking them.

import { call, caller, json } from "./api.js";
import { agrees, button, element, refill } from "./dom.js";
import { Status } from "./status.js";
import { named, when } from "./words.js";

const RIGHTS = {
  verify: "verifies",
  identify: "identifies",
  monitor: "reads metrics",
  administer: "administers",
};
const section = document.getElementById("tokens");
const [list, form, secret] = section.querySelectorAll("ul, form, #secret");
const [listStatus, formStatus] = [new Status(section), new Status(form)];
const secretField = secret.querySelector("input");
let tokens = [];

function draw() {
  const rows = tokens.length
    ? tokens.map(row)
    : [element("li", { className: "quiet" }, "There is no named token yet.")];
  refill(list, rows, () => section.querySelector("h2"));
}

function row({ name, rights, live, created }) {
  const terms = `${rights.map((right) => RIGHTS[right]).join(", ")}${live ? ", with the live check" : ""}`;
  const details = element("p", { className: "quiet" }, `It ${terms}. Made ${when(created)}.`);
  const action = Object.assign(
    button("Revoke", () => revoke(name)),
    { className: "danger", ariaLabel: `Revoke ${name}` },
  );
  return element("li", {}, element("div", {}, element("bdi", {}, name), details), action);
}

async function revoke(name) {
  const who = name === caller.name ? "You are signed in with it, and" : "Whatever uses it";
  if (!(await agrees(`Revoke ${named(name)}?`, `${who} will be refused from now on.`, "Revoke"))) {
    return;
  }
  const work = async () => {
    await call("DELETE", "tokens", { query: { name } });
    if (name === caller.name) return location.reload();
    tokens = tokens.filter((each) => each.name !== name);
    draw();
    if (secret.querySelector("bdi").textContent === name) showSecret("", "");
    listStatus.say(`${named(name)} is revoked.`);
  };
  listStatus.change(`Revoking ${named(name)}…`, work, (error) =>
    listStatus.fail(`Could not revoke ${named(name)}. ${error.message}`),
  );
}

function showSecret(name, token) {
  secret.querySelector("bdi").textContent = name;
  secretField.value = token;
  secret.hidden = !token;
}

form.onsubmit = (event) => {
  event.preventDefault();
  if (formStatus.isChanging) return;
  formStatus.clear();
  const { name, live } = form.elements;
  const wanted = {
    name: name.value,
    rights: new FormData(form).getAll("rights"),
    live: live.checked,
  };
  if (!wanted.rights.length) {
    return formStatus.fail("Tick at least one thing that the token may do.");
  }
  formStatus.change("Making the token…", async () => {
    const { token, ...made } = await json("POST", "tokens", { form: wanted });
    tokens.push(made);
    draw();
    const isUntouched = name.value === wanted.name;
    if (isUntouched) form.reset();
    showSecret(made.name, token);
    if (section.hidden) {
      formStatus.say(`The token of ${named(made.name)} is ready to copy, under Tokens.`);
    } else if (isUntouched) secretField.focus();
  });
};
// An administrator checks photos too, which the live check would refuse.
form.querySelector("[value=administer]").onchange = ({ target }) =>
  (form.elements.live.checked = !target.checked);
secretField.onfocus = () => secretField.select();
secret.querySelector("button").onclick = () =>
  formStatus.ask("Copying…", async () => {
    await navigator.clipboard.writeText(secretField.value);
    formStatus.say("The token is copied.");
  });
section.addEventListener("enter", () =>
  listStatus.ask("Reading the tokens…", async (signal) => {
    tokens = await json("GET", "tokens", { signal });
    draw();
  }),
);
section.addEventListener("leave", () => {
  formStatus.clear();
  showSecret("", "");
});
