// Signing in, and which part of the page shows.

import { token } from "./api.js";
import "./enrol.js";
import { loadPeople, showPeople } from "./people.js";
import "./shadows.js";
import { askForPictures } from "./verify.js";
import { attempt } from "./view.js";

const LONGEST_TOKEN_FILE = 4096;
const signIn = document.getElementById("sign-in");
const form = signIn.querySelector("form");
const nav = document.querySelector("nav");
const signOut = document.getElementById("sign-out");

function open(id) {
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== id;
  for (const link of nav.children) link.ariaCurrent = link.hash === `#${id}` ? "page" : null;
  if (id === "people") showPeople();
  scrollTo(0, 0);
}

/** Resolves to the part to show first, or to null for the verifying token. */
async function firstPart() {
  try {
    return (await loadPeople()) ? "people" : "enrol";
  } catch (error) {
    if (error.word === "admin_only") return null;
    token.forget();
    open("sign-in");
    throw error.word === "bad_token" ? new Error("That is not one of this service's tokens.") : error;
  }
}

function enter(value) {
  token.set(value.trim());
  form.reset();
  attempt(signIn, firstPart, (first) => {
    signOut.hidden = false;
    if (!first) return open("verify");
    const isPart = () => [...nav.children].some((link) => link.hash === location.hash);
    onhashchange = () => open(isPart() ? location.hash.slice(1) : first);
    nav.hidden = false;
    askForPictures();
    if (!isPart()) history.replaceState(null, "", `#${first}`);
    onhashchange();
  });
}

form.onsubmit = (event) => {
  event.preventDefault();
  enter(form.elements.token.value);
};
form.elements.file.onchange = async ({ target }) =>
  enter(await target.files[0].slice(0, LONGEST_TOKEN_FILE).text());
signOut.onclick = () => {
  token.forget();
  location.reload();
};
// A file dropped beside its target would take the page's place.
ondragover = ondrop = (event) => event.preventDefault();

if (token.get()) enter(token.get());
else open("sign-in");
