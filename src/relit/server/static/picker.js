// Files that are dropped, chosen, or taken with the camera.

import { capture } from "./camera.js";
import { copyOf, refill, showImage } from "./dom.js";
import { findTexture, itemOf, withoutSideFiles } from "./kinds.js";
import { named } from "./words.js";

const byName = new Intl.Collator([], { numeric: true });

export class Picker {
  /** As `itemOf` and `capture` give them. */
  items = [];
  #options;
  #status;
  #list;

  /**
   * With `gathers`, files add up and each has a kind; otherwise a choice replaces the last, and is
   * of one file unless `many`. `onCamera` runs when the camera is asked for.
   */
  constructor(section, status, options) {
    const root = section.querySelector(".picker");
    root.append(copyOf("picker"));
    const [drop, prompt, camera, input, list] = root.querySelectorAll(
      ".drop, p, .camera, input, ul",
    );
    [this.#options, this.#status, this.#list] = [options, status, list];
    Object.assign(this, { camera, input });

    prompt.textContent = root.dataset.prompt;
    input.multiple = Boolean(options.gathers || options.many);
    input.onchange = () => {
      this.#read([...input.files]);
      input.value = "";
    };
    drop.ondragover = () => drop.classList.add("over");
    drop.ondragleave = () => drop.classList.remove("over");
    section.ondrop = (event) => {
      drop.classList.remove("over");
      this.#read([...event.dataTransfer.files]);
    };
    camera.onclick = options.onCamera;
  }

  /** As `capture`, but a failure is told, with the ways on. */
  async capture(wanted) {
    this.#status.clear();
    return capture(wanted).catch((error) => {
      const ways = {
        "Try again": this.#options.onCamera,
        "Choose a file": () => this.input.click(),
      };
      this.#status.fail(error, ways);
      return null;
    });
  }

  set(items) {
    this.items = items;
    if (this.#options.gathers) findTexture(items);
    refill(
      this.#list,
      items.map((item) => this.#row(item)),
      () => this.input,
    );
    this.#options.onChange();
  }

  /** Mark the rows of these items as at fault, and no others. */
  mark(items) {
    for (const item of this.items) item.row.querySelector(".fault").hidden = !items.includes(item);
  }

  async #read(files) {
    const wanted = withoutSideFiles(files).sort((a, b) => byName.compare(a.name, b.name));
    const items = await Promise.all(wanted.map((file) => itemOf(file).catch(() => null)));
    const read = items.filter(Boolean).slice(0, this.input.multiple ? undefined : 1);
    if (read.length) this.set(this.#options.gathers ? [...this.items, ...read] : read);
    const unread = wanted[items.indexOf(null)];
    if (unread) {
      this.#status.fail(
        `${named(unread.name)} cannot be read. If it is a folder, give the files in it.`,
      );
    }
  }

  #row(item) {
    item.row = copyOf("file").firstElementChild;
    const [image, name, kind, leaveOut] = item.row.querySelectorAll("img, bdi, select, button");
    const picture = item.isImage ? item.file : item.frames?.[0];
    if (picture) showImage(image, picture).then((drawn) => image.classList.toggle("drawn", drawn));
    name.textContent = item.file.name;
    kind.hidden = kind.disabled = !(this.#options.gathers && item.isImage);
    kind.ariaLabel = `What ${item.file.name} is`;
    kind.value = item.field;
    kind.onchange = () => {
      Object.assign(item, { field: kind.value, isSettled: true });
      findTexture(this.items);
      for (const { row, field } of this.items) row.querySelector("select").value = field;
      this.#options.onChange();
    };
    leaveOut.ariaLabel = `Leave out ${item.file.name}`;
    leaveOut.onclick = () => this.set(this.items.filter((each) => each !== item));
    return item.row;
  }
}
