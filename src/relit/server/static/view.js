// What every part of the page does alike. Text from outside only ever goes into textContent.

/** One of the service's messages, in the page's words. */
export function sentence(message) {
  const text = message
    .replace("with `face`", "under “Which face”")
    .replace("Set `replace`", "Tick “Replace”")
    .replaceAll("`", "");
  return text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
}

export function complain(section, message) {
  section.querySelector(".problem").textContent = message && sentence(message);
  offerFaces(section, message);
}

/** Ask which face is meant only once the service has found several. */
export function offerFaces(section, message) {
  if (message?.includes("`face`")) section.querySelector(".which")?.removeAttribute("hidden");
}

const turns = new WeakMap();

/** Drop the answer to whatever a section is waiting for. */
export function abandon(section) {
  turns.delete(section);
  section.ariaBusy = "false";
  complain(section, "");
}

/** Show the answer to `request`, or its failure, unless something newer has been asked since. */
export async function attempt(section, request, show) {
  const turn = {};
  abandon(section);
  turns.set(section, turn);
  section.ariaBusy = "true";
  try {
    const answer = await request();
    if (turns.get(section) === turn) await show(answer);
  } catch (error) {
    if (turns.get(section) === turn) complain(section, error.message);
  }
  if (turns.get(section) === turn) section.ariaBusy = "false";
}

/** Show a blob in an <img>, letting go of the last one. Resolves to whether it can be drawn. */
export function showImage(image, blob) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
  return image.decode().then(() => true, () => false);
}

export function copyOf(template) {
  return document.importNode(document.getElementById(template).content, true);
}
