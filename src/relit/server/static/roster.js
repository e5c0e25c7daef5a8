// Who is enrolled, as far as the page knows. It fires `change` when the page alters the gallery.

import { administers, json } from "./api.js";

// Letters that Unicode does not split into a plain one and a mark.
const PLAIN = {
  ß: "ss",
  æ: "ae",
  œ: "oe",
  ø: "o",
  ł: "l",
  đ: "d",
  ð: "d",
  þ: "th",
  ı: "i",
  ς: "σ",
  "’": "'",
};
const byName = new Intl.Collator([], { numeric: true });

function folded(text) {
  const bare = text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{Diacritic}/gu, "");
  return bare.replace(/[^ -~]/g, (letter) => PLAIN[letter] ?? letter).trim();
}

class Roster extends EventTarget {
  isLoaded = false;
  #people = [];
  #changes = 0;

  get size() {
    return this.#people.length;
  }

  async load(signal) {
    const changes = this.#changes;
    const entries = await json("GET", "subjects", { signal });
    // A list that was read during a change may be from before it.
    if (changes !== this.#changes) return this.load(signal);
    this.#keep(entries);
    this.isLoaded = true;
  }

  get(subject) {
    return this.#people.find(({ entry }) => entry.subject === subject)?.entry;
  }

  /** The entries whose names hold every word, whatever the case and accents. The closest leads. */
  search(text) {
    const wanted = folded(text);
    const words = wanted.split(/\s+/);
    const rank = ({ entry, key }) =>
      (entry.subject === text.trim()) + (key === wanted) + key.startsWith(wanted);
    const found = this.#people.filter(({ key }) => words.every((word) => key.includes(word)));
    return found.sort((a, b) => rank(b) - rank(a)).map(({ entry }) => entry);
  }

  /** `subject` now has this entry, perhaps with a new name, or is erased. */
  update(subject, entry) {
    const others = this.#people
      .map((each) => each.entry)
      .filter((each) => each.subject !== subject);
    this.#keep(entry ? [...others, entry] : others);
    this.#changes++;
    this.dispatchEvent(new CustomEvent("change", { detail: { subject, entry } }));
  }

  #keep(entries) {
    entries.sort((a, b) => byName.compare(a.subject, b.subject));
    this.#people = entries.map((entry) => ({ entry, key: folded(entry.subject) }));
  }
}

export const roster = new Roster();

const MOST_SUGGESTED = 20;

/** Suggest enrolled names in a field, to an administrator. */
export function suggestNames(input) {
  const suggest = () => {
    const found = roster.search(input.value).slice(0, MOST_SUGGESTED);
    input.list.replaceChildren(...found.map(({ subject }) => new Option("", subject)));
  };
  input.addEventListener("focus", () => {
    suggest();
    // Without suggestions the field still works.
    if (administers() && !roster.isLoaded) roster.load().then(suggest, () => {});
  });
  input.addEventListener("input", suggest);
}
