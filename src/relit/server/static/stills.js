// Still pictures of the camera and of files.

import { bytesOf, element } from "./dom.js";

/** A canvas with what a <video> or an <img> shows now. */
export function stillOf(source, longestSide = Infinity) {
  const size = [
    source.videoWidth ?? source.naturalWidth,
    source.videoHeight ?? source.naturalHeight,
  ];
  const zoom = Math.min(1, longestSide / Math.max(...size));
  const [width, height] = size.map((side) => Math.round(side * zoom));
  const canvas = element("canvas", { width, height });
  canvas.getContext("2d", { willReadFrequently: true }).drawImage(source, 0, 0, width, height);
  return canvas;
}

/** Resolves to a photo or a video's first frame as a canvas, or to null if this browser cannot. */
export async function stillIn(file) {
  const source = document.createElement(isVideo(file) ? "video" : "img");
  const isRead = await new Promise((resolve) => {
    source.onload = source.onloadeddata = () => resolve(source.videoWidth !== 0);
    source.onerror = () => resolve(false);
    Object.assign(source, { muted: true, preload: "auto", src: URL.createObjectURL(file) });
  });
  const still = isRead ? stillOf(source) : null;
  URL.revokeObjectURL(source.src);
  return still;
}

export const isVideo = (file) =>
  file.type.startsWith("video/") || /\.(mp4|mov|webm|mkv|avi)$/i.test(file.name);

/** At once: `toBlob` waits for the browser to be idle, which can take seconds. */
export function jpegOf(canvas, name, quality = 0.95) {
  const [, base64] = canvas.toDataURL("image/jpeg", quality).split(",");
  return new File([bytesOf(base64)], name, { type: "image/jpeg" });
}
