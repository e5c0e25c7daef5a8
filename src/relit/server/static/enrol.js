// Enrolling a person.

import { call } from "./api.js";
import { prefer } from "./people.js";
import { Picker } from "./picker.js";
import { attempt, complain } from "./view.js";

const section = document.getElementById("enrol");
const form = section.querySelector("form");
const picker = new Picker(section, {
  many: true,
  onChange() {
    complain(section, "");
    form.querySelector("#depth-camera").hidden = !picker.items.some((each) => each.field === "depth");
    form.querySelector(".which").hidden = true;
    form.elements.face.value = "";
  },
});

form.onsubmit = (event) => {
  event.preventDefault();
  if (section.ariaBusy === "true") return;
  const body = new FormData(form);
  for (const { field, file } of picker.items) body.append(field, file);
  attempt(
    section,
    async () => (await call("POST", "subjects", { body })).json(),
    (entry) => {
      form.reset();
      picker.clear();
      prefer(entry.subject);
      location.hash = "people";
    },
  );
};
