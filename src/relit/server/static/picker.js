// Files that are dropped, chosen, or taken with the camera.

import { complain, copyOf, showImage } from "./view.js";

const NEEDS_TEXTURE = /\.(obj|ply|wrl|wrz|vrml|gltf)(\.gz)?$/i;
const IMAGE = /\.(jpe?g|png|tiff?|webp|avif|hei[cf]|bmp|gif|tga|p[gp]m)$/i;

export class Picker {
  /** Each has a `file`, and the form's `field` to send it as. */
  items = [];
  #taken = 0;

  constructor(section, { many = false, onChange }) {
    const root = section.querySelector(".picker");
    root.append(copyOf("picker"));
    const find = (selector) => root.querySelector(selector);
    const [drop, input] = [find(".drop"), find("input")];
    Object.assign(this, { section, many, onChange, find, video: find("video") });

    find("p").textContent = root.dataset.prompt;
    input.multiple = many;
    input.onchange = () => {
      this.add([...input.files]);
      input.value = "";
    };
    drop.ondragover = () => drop.classList.add("over");
    drop.ondragleave = () => drop.classList.remove("over");
    section.ondrop = (event) => {
      drop.classList.remove("over");
      this.add([...event.dataTransfer.files]);
    };
    find(".camera").onclick = () => (this.video.srcObject ? this.stopCamera() : this.#start());
    find(".shutter").onclick = () => this.#takePhoto();
    addEventListener("hashchange", () => this.stopCamera());
  }

  add(files) {
    // The service opens no material file: the texture goes as a field of its own.
    const added = files.filter((file) => !/\.mtl$/i.test(file.name));
    if (!added.length) return;
    const items = added.map((file) => ({ file, field: "files" }));
    this.items = this.many ? [...this.items, ...items] : items.slice(0, 1);
    const images = this.items.filter((item) => IMAGE.test(item.file.name));
    const hasScan = this.items.some((item) => NEEDS_TEXTURE.test(item.file.name));
    if (hasScan && images.length === 1) images[0].field = "texture";
    this.#draw();
  }

  clear() {
    this.items = [];
    this.#draw();
  }

  stopCamera() {
    this.video.srcObject?.getTracks().forEach((track) => track.stop());
    this.video.srcObject = null;
    this.#showCamera(false);
  }

  async #start() {
    if (!navigator.mediaDevices) {
      return complain(this.section, "Browsers allow the camera only on localhost or over HTTPS.");
    }
    try {
      const video = { facingMode: "user", width: { ideal: 1280 } };
      const stream = await navigator.mediaDevices.getUserMedia({ video });
      this.stopCamera(); // A second click may have opened it meanwhile.
      this.video.srcObject = stream;
      if (this.section.hidden) return this.stopCamera();
      await this.video.play();
      this.#showCamera(true);
    } catch (error) {
      this.stopCamera();
      complain(this.section, `The camera cannot be used: ${error.message}`);
    }
  }

  #showCamera(on) {
    this.video.hidden = this.find(".shutter").hidden = !on;
    this.find("p").hidden = this.find("label").hidden = on;
    this.find(".camera").textContent = on ? "Stop the camera" : "Use the camera";
  }

  async #takePhoto() {
    const canvas = new OffscreenCanvas(this.video.videoWidth, this.video.videoHeight);
    canvas.getContext("2d").drawImage(this.video, 0, 0);
    if (!this.many) this.stopCamera();
    const blob = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 });
    this.add([new File([blob], `camera-${++this.#taken}.jpg`, { type: blob.type })]);
  }

  #draw() {
    for (const image of this.find(".files").querySelectorAll("img")) URL.revokeObjectURL(image.src);
    this.find(".files").replaceChildren(...this.items.map((item) => this.#row(item)));
    this.onChange();
  }

  #row(item) {
    const row = copyOf("file");
    const [image, name, field, leaveOut] = row.querySelectorAll("img, bdi, select, button");
    const isImage = IMAGE.test(item.file.name);
    image.hidden = !isImage;
    if (isImage) showImage(image, item.file).then((drawn) => (image.hidden = !drawn));
    name.textContent = item.file.name;
    field.hidden = !(this.many && isImage);
    field.value = item.field;
    field.onchange = () => {
      item.field = field.value;
      this.onChange();
    };
    leaveOut.onclick = () => {
      this.items = this.items.filter((each) => each !== item);
      this.#draw();
    };
    return row;
  }
}
