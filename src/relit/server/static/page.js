// Signing in, and which part of the page shows. A part hears `enter` and `leave` events.

import { administers, caller, json, token } from "./api.js";
import "./check.js";
import "./enrol.js";
import "./log.js";
import "./people.js";
import "./shadows.js";
import { Status } from "./status.js";
import "./tokens.js";

const LONGEST_TOKEN_FILE = 4096;
const signIn = document.getElementById("sign-in");
const form = signIn.querySelector("form");
const status = new Status(form);
const nav = document.querySelector("nav");
const account = document.getElementById("account");
let shown = null;

function open(section) {
  if (section === shown) return;
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  shown?.dispatchEvent(new Event("leave"));
  if (shown) shown.hidden = true;
  shown = section;
  section.hidden = false;
  for (const link of nav.children) {
    link.ariaCurrent = link.hash === `#${section.id}` ? "page" : null;
  }
  const heading = Object.assign(section.querySelector("h2"), { tabIndex: -1 });
  heading.focus();
  scrollTo(0, 0);
  section.dispatchEvent(new Event("enter"));
}

function follow() {
  const parts = [...nav.children].map((link) => link.hash);
  if (document.querySelector("#add [name=subject]").value) parts.push("#add");
  if (!parts.includes(location.hash)) history.replaceState(null, "", parts[0]);
  open(document.querySelector(location.hash));
}

function enter(value, refusal) {
  token.set(value.trim());
  form.reset();
  status.ask("Signing in…", async (signal) => {
    const me = await json("GET", "me", { signal }).catch((error) => {
      open(signIn);
      if (error.error !== "bad_token") throw error;
      token.forget();
      throw new Error(refusal);
    });
    const barred = [...nav.children].filter((link) => !me.rights.includes(link.dataset.right));
    if (barred.length === nav.children.length) {
      token.forget();
      throw new Error(
        "That token only reads metrics. Use one that verifies, identifies or administers.",
      );
    }
    Object.assign(caller, me);
    for (const link of barred) link.remove();
    document.body.classList.toggle("door", !administers());
    nav.hidden = nav.children.length === 1;
    account.hidden = false;
    account.querySelector("bdi").textContent = me.name;
    onhashchange = follow;
    follow();
  });
}

const enterAnew = (value) => enter(value, "That is not one of this service's tokens.");
form.onsubmit = (event) => {
  event.preventDefault();
  enterAnew(form.elements.token.value);
};
form.elements.file.onchange = async ({ target }) =>
  enterAnew(await target.files[0].slice(0, LONGEST_TOKEN_FILE).text());
signIn.addEventListener("enter", () => form.elements.token.focus());
account.querySelector("button").onclick = () => {
  token.forget();
  location.reload();
};
// A file dropped beside its target would take the page's place.
ondragover = ondrop = (event) => event.preventDefault();

if (token.get()) enter(token.get(), "Your token was revoked or replaced. Sign in with a new one.");
else open(signIn);
