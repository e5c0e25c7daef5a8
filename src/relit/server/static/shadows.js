// A photo before and after shadow removal.

import { call } from "./api.js";
import { showImage } from "./dom.js";
import { Picker } from "./picker.js";
import { Status } from "./status.js";

const section = document.getElementById("shadows");
const find = (selector) => section.querySelector(selector);
const slider = find(".compare input");
const status = new Status(section);
const picker = new Picker(section, status, { onChange: lift, onCamera: photograph });

async function photograph() {
  const item = await picker.capture({ photo: true });
  if (item) picker.set([{ ...item, isImage: true }]);
}

function lift() {
  status.clear();
  find("#lifted").hidden = true;
  if (!picker.items.length) return;
  const [{ file }] = picker.items;
  status.ask("Looking for shadows…", async (signal) => {
    const response = await call("POST", "deshadow", { form: { photo: file }, signal });
    if (response.headers.get("Relit-Changed") === "false") {
      return status.say("No cast shadow was found, so the photo is unchanged.");
    }
    const after = await response.blob();
    const [hasBefore] = await Promise.all([
      showImage(find("#before"), file),
      showImage(find("#after"), after),
    ]);
    signal.throwIfAborted();
    show(file, hasBefore);
  });
}

function show(file, hasBefore) {
  slider.value = slider.defaultValue;
  slider.oninput();
  find(".compare").classList.toggle("alone", !hasBefore);
  find("#slide").textContent = hasBefore
    ? "Slide to compare."
    : "This browser cannot draw the original.";
  find("#save").href = find("#after").src;
  find("#save").download = `${file.name.replace(/\.[^.]*$/, "")}-deshadowed.png`;
  find("#lifted").hidden = false;
  find("#lifted").scrollIntoView({ block: "nearest" });
}

slider.oninput = () => find(".compare").style.setProperty("--split", `${slider.value}%`);
