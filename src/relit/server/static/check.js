// Verifying and identifying. A decision never stands beside another name or photo than its own.

import { administers, caller, json } from "./api.js";
import { button, refill, valuesOf } from "./dom.js";
import { pickFace } from "./faces.js";
import { Picker } from "./picker.js";
import { roster, suggestNames } from "./roster.js";
import { Status } from "./status.js";
import { verdictOf } from "./verdict.js";

// At a door, the next person must not find the last one's name, decision or clip.
const DOOR_SHOWS_MS = 15_000;

class Check {
  #timer;

  /** `route()` is where to send an attempt. */
  constructor(section, route, waiting) {
    const form = section.querySelector("form");
    const status = new Status(form);
    const onChange = () => this.#withdraw();
    const picker = new Picker(section, status, {
      many: true,
      onChange,
      onCamera: () => this.#film(),
    });
    const result = section.querySelector(".result");
    Object.assign(this, { section, route, waiting, form, status, picker, result });
    form.oninput = onChange;
    form.onsubmit = (event) => {
      event.preventDefault();
      if (picker.items.length) this.#decide(picker.items);
      else if (!administers()) this.#film();
      else {
        onChange();
        status.fail("Use the camera, or choose a photo first.");
      }
    };
    section.addEventListener("enter", () => administers() || this.#awaitNext());
    section.addEventListener("leave", () => picker.set([]));
    roster.addEventListener("change", onChange);
  }

  #withdraw() {
    clearTimeout(this.#timer);
    this.status.clear();
    refill(this.result, [], () => this.picker.camera);
  }

  // What the camera takes is sent at once and not kept, so it cannot be sent for the next person.
  async #film() {
    this.picker.set([]);
    if (!this.form.reportValidity()) return;
    const item = await this.picker.capture({ turn: "check", photo: !caller.live });
    if (item) this.#decide([item], item.face);
  }

  #decide(items, face) {
    this.#withdraw();
    const { subject } = valuesOf(this.form);
    const form = {
      subject,
      face,
      photo: items.flatMap(({ file, frames }) => frames ?? file),
      live: Boolean(items[0].frames),
    };
    this.status.ask(this.waiting, async (signal) => {
      const result = await json("POST", this.route(), { form, signal }).catch(asResult);
      const isCrowded =
        (result.needsFace ?? (result.faces.length > 1 && !result.box)) && !Number.isInteger(face);
      const card = await verdictOf(result, subject?.trim(), isCrowded);
      signal.throwIfAborted();
      const ways = card.querySelector(".ways");
      if (items[0].mirrored && result.decision !== "match") {
        ways.append(button("Try again", () => this.#film()));
      }
      // At a door, picking again would let the next person send the last one's clip.
      if (result.faces.length > 1 && administers()) {
        ways.append(button("Pick a face", () => this.#pick(items)));
      }
      this.result.append(card);
      card.firstChild.scrollIntoView({ block: "nearest" });
      if (!administers()) this.#timer = setTimeout(() => this.#forget(), DOOR_SHOWS_MS);
      if (isCrowded) this.#pick(items);
    });
  }

  #pick(items) {
    this.status.ask("Finding the faces…", async (signal) => {
      const face = await pickFace(items[0], signal);
      if (face) this.#decide(items, face.index);
    });
  }

  #forget() {
    this.form.reset();
    this.picker.set([]);
    this.#awaitNext();
  }

  #awaitNext() {
    (this.form.elements.subject ?? this.picker.camera).focus();
  }
}

/** Asked for pictures, the service fails where it would otherwise answer "not_acquired". */
function asResult(problem) {
  const { error, message, advice, faces, field } = problem;
  if (error !== "not_acquired") throw problem;
  return { decision: error, reason: message, advice, faces, needsFace: field === "face" };
}

const verifying = new Check(
  document.getElementById("verify"),
  () => (administers() ? "explain" : "verify"),
  "Comparing the faces…",
);
const claimed = verifying.form.elements.subject;
suggestNames(claimed);
verifying.section.addEventListener("subject", ({ detail }) => (claimed.value = detail));
roster.addEventListener("change", ({ detail: { subject, entry } }) => {
  if (claimed.value === subject) claimed.value = entry?.subject ?? "";
});

new Check(document.getElementById("identify"), () => "identify", "Searching for the face…");
