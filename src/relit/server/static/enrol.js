// Enrolling a person, and adding files to one who is enrolled.

import { json } from "./api.js";
import { copyOf, valuesOf } from "./dom.js";
import { saveTerms } from "./edit.js";
import { pickFace } from "./faces.js";
import { inOrder } from "./kinds.js";
import { visit } from "./people.js";
import { Picker } from "./picker.js";
import { roster } from "./roster.js";
import { Status } from "./status.js";
import { named, startOf, tomorrow } from "./words.js";

const TERMS = ["consent", "expires"];

class Desk {
  /** Whether the status tells of an earlier enrolment, so that typing on must not take it back. */
  #tellsOfEarlier = false;

  constructor(section) {
    const form = section.querySelector("form");
    const status = new Status(form);
    const onChange = () => this.#withdraw();
    const picker = new Picker(section, status, {
      gathers: true,
      onChange,
      onCamera: () => this.#film(),
    });
    section.querySelector(".picker").append(copyOf("depth-camera"));
    Object.assign(this, { section, form, status, picker });
    form.oninput = ({ target }) => TERMS.includes(target.name) || onChange();
    form.onsubmit = (event) => {
      event.preventDefault();
      this.#send({});
    };
  }

  // A way on, such as replacing, was offered for the name and the files as they were.
  #withdraw() {
    if (!this.#tellsOfEarlier) this.status.clear();
    this.picker.mark([]);
    const lens = this.form.querySelector(".depth-camera");
    lens.hidden = lens.disabled = !this.picker.items.some((item) => item.field === "depth");
  }

  async #film() {
    const item = await this.picker.capture({ turn: "enrol", photo: true });
    if (!item) return;
    const kept = this.picker.items.filter((each) => !(each.frames && item.frames));
    this.picker.set([...kept, { ...item, field: "files", isImage: !item.frames, isSettled: true }]);
    if (item.isWhole === false) {
      this.status.say("The turn was not complete. The clip can enrol, but a whole turn is better.");
    }
    (this.form.querySelector("input:invalid") ?? this.form.querySelector(".primary")).focus();
  }

  /** `choices` are the fields that the user has agreed to since the first try. */
  #send(choices) {
    if (this.status.isChanging) return;
    this.#tellsOfEarlier = false;
    this.#withdraw();
    const [typed, items] = [valuesOf(this.form), inOrder(this.picker.items)];
    if (!items.length) return this.status.fail("Use the camera, or choose files first.");
    const sent = Object.groupBy(items, (item) => item.field);
    const form = {
      ...typed,
      files: sent.files?.map(({ file }) => file),
      texture: sent.texture?.map(({ file }) => file),
      depth: sent.depth?.map(({ file }) => file),
      expires: startOf(typed.expires),
      camera: typed.camera?.trim().replace(/[\s,;]+/g, ","),
      face: items.length === 1 ? items[0].face : null,
      ...choices,
    };
    const name = named(typed.subject.trim());
    const doing = form.add ? `Adding the files to ${name}` : `Enrolling ${name}`;
    const news = form.add ? `The files are added to ${name}.` : `${name} is enrolled.`;
    const work = async () => {
      const entry = await json("POST", "subjects", { form });
      roster.update(entry.subject, entry);
      this.#finish(entry.subject, typed, items, news);
    };
    this.status.change(`${doing}…`, work, (error) => {
      const atFault = (error.files ?? []).map(({ field, index }) => sent[field][index]);
      this.picker.mark(error.field === "texture" && sent.texture ? sent.texture : atFault);
      this.#tellsOfEarlier = this.#hasMovedOn(typed, items);
      if (this.#tellsOfEarlier) this.status.fail(`${doing} failed. ${error.message}`);
      else this.#refuse(error, name, atFault[0] ?? items[0], choices);
    });
  }

  #hasMovedOn(typed, items) {
    const files = this.picker.items;
    const hasSameFiles =
      files.length === items.length && files.every((item) => items.includes(item));
    return !hasSameFiles || this.form.elements.subject.value !== typed.subject;
  }

  #refuse(error, name, item, choices) {
    const again = (more) => () => this.#send({ ...choices, ...more });
    if (error.error === "already_enrolled" && error.field === "replace") {
      const ways = {
        "Add the files to them": again({ add: true }),
        "Replace their face": again({ replace: true }),
      };
      return this.status.fail(
        `${name} is enrolled already. If this is someone else, change the name.`,
        ways,
      );
    }
    if (error.field === "face") return this.#pick(item, choices);
    if (error.field === "allow_duplicate") {
      return this.status.fail(error, { "They are twins": again({ allow_duplicate: true }) });
    }
    if (error.field === "texture" && !this.picker.items.some((each) => each.field === "texture")) {
      const ways = {
        "Choose the texture": () => this.picker.input.click(),
        "Use the shape alone": again({ shape_only: true }),
      };
      return this.status.fail(
        "The scan's texture is in an image file that did not come with it.",
        ways,
      );
    }
    this.status.fail(error);
    if (error.field === "camera") this.form.elements.camera.focus();
  }

  #offerFaces(item, choices) {
    const ways = { "Pick a face": () => this.#pick(item, choices) };
    this.status.fail(`${named(item.file.name)} shows several faces.`, ways);
  }

  #pick(item, choices) {
    if (this.section.hidden) return this.#offerFaces(item, choices);
    this.status.ask("Finding the faces…", async (signal) => {
      const face = await pickFace(item, signal);
      if (!face) return this.#offerFaces(item, choices);
      if (this.picker.items.length === 1) return this.#send({ ...choices, face: face.index });
      // The service takes one index for all files, so this one must come to show one face.
      if (!face.alone)
        throw new Error(`Enrol from ${named(item.file.name)} alone, then add the rest.`);
      item.file = face.alone();
      this.#send(choices);
    });
  }

  // What was typed or chosen during the wait stays: it may be this person's, or the next one's.
  #finish(subject, typed, items, news) {
    const [now, hasMovedOn] = [valuesOf(this.form), this.#hasMovedOn(typed, items)];
    const isLate = (name) => now[name] !== typed[name];
    this.picker.set(this.picker.items.filter((item) => !items.includes(item)));
    this.#empty(["subject", ...TERMS].filter((name) => !isLate(name)));
    if (!hasMovedOn && !TERMS.some(isLate) && !this.section.hidden) return visit(subject, news);
    this.#tellsOfEarlier = true;
    if (hasMovedOn || !TERMS.some(isLate)) return this.status.say(news);
    const ways = {
      [`Save it for ${subject}`]: () => this.#saveLate(subject, TERMS.filter(isLate)),
    };
    this.status.say(`${news} What you typed meanwhile is not saved yet.`, ways);
  }

  #saveLate(subject, late) {
    const terms = Object.entries(valuesOf(this.form)).filter(
      ([name, x]) => TERMS.includes(name) && (x || late.includes(name)),
    );
    this.status.change("Saving…", async () => {
      await saveTerms(subject, {}, Object.fromEntries(terms));
      this.#empty(TERMS);
      this.status.say(`${named(subject)} is saved.`);
    });
  }

  #empty(names) {
    for (const input of this.form.querySelectorAll("label input")) {
      if (names.includes(input.name)) input.value = "";
    }
  }
}

const enrolling = new Desk(document.getElementById("enrol"));
enrolling.section.addEventListener(
  "enter",
  () => (enrolling.form.elements.expires.min = tomorrow()),
);

const adding = new Desk(document.getElementById("add"));
adding.section.addEventListener("subject", ({ detail }) => {
  adding.form.elements.subject.value = adding.section.querySelector("bdi").textContent = detail;
  adding.picker.set([]);
});
