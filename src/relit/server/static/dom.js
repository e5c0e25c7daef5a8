// Building the page. Text from outside only ever becomes a text node.

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const button = (label, onclick) => element("button", { type: "button", onclick }, label);

export const copyOf = (template) =>
  document.importNode(document.getElementById(template).content, true);

export function bytesOf(base64) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
}

/** Show a blob in an <img>, letting go of the last one. Resolves to whether it can be drawn. */
export function showImage(image, blob) {
  URL.revokeObjectURL(image.src);
  image.src = URL.createObjectURL(blob);
  return image.decode().then(
    () => true,
    () => false,
  );
}

/** Give a parent new children. If the focus was on one that goes, `heir` takes it. */
export function refill(parent, children, heir) {
  const hadFocus = parent.contains(document.activeElement);
  for (const image of parent.querySelectorAll("img")) URL.revokeObjectURL(image.src);
  parent.replaceChildren(...children);
  if (hadFocus) heir()?.focus();
}

export const valuesOf = (form) => Object.fromEntries(new FormData(form));

/** Open a dialog. Resolves to its return value once it closes. */
export function answerOf(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

/** Resolves to whether the user agrees to something that cannot be undone. */
export async function agrees(question, consequence, verb) {
  const dialog = document.getElementById("confirm");
  const [heading, words, yes] = dialog.querySelectorAll("h2, p, .danger");
  [heading.textContent, words.textContent, yes.textContent] = [question, consequence, verb];
  return (await answerOf(dialog)) === "yes";
}
