// Still pictures of the camera and of files.

/** A canvas with what a <video> or an <img> shows now. */
export function stillOf(source) {
  const canvas = document.createElement("canvas");
  canvas.width = source.videoWidth ?? source.naturalWidth;
  canvas.height = source.videoHeight ?? source.naturalHeight;
  canvas.getContext("2d", { willReadFrequently: true }).drawImage(source, 0, 0);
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

export async function jpegOf(canvas, name, quality = 0.95) {
  const blob = await new Promise((resolve) => canvas.toBlob(resolve, "image/jpeg", quality));
  return new File([blob], name, { type: blob.type });
}
