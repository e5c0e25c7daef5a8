// A photo before and after shadow removal.

import { call } from "./api.js";
import { Picker } from "./picker.js";
import { abandon, attempt, showImage } from "./view.js";

const section = document.getElementById("shadows");
const find = (selector) => section.querySelector(selector);
const picker = new Picker(section, { onChange: lift });

function lift() {
  abandon(section);
  find("#lifted").hidden = true;
  if (!picker.items.length) return;
  const { file } = picker.items[0];
  const body = new FormData();
  body.append("photo", file);
  attempt(
    section,
    async () => (await call("POST", "deshadow", { body })).blob(),
    (result) => show(file, result),
  );
}

async function show(file, result) {
  const [hasBefore] = await Promise.all([
    showImage(find("#before"), file),
    showImage(find("#after"), result),
  ]);
  find(".compare").classList.toggle("alone", !hasBefore);
  find("#slide").textContent = hasBefore ? "Slide to compare." : "This browser cannot draw the original.";
  find("#save").href = find("#after").src;
  find("#save").download = `${file.name.replace(/\.[^.]*$/, "")}-deshadowed.png`;
  find("#lifted").hidden = false;
  find("#lifted").scrollIntoView({ block: "nearest" });
}

find(".compare input").oninput = ({ target }) =>
  find(".compare").style.setProperty("--split", `${target.value}%`);
