// Telling what each file of an enrolment is: a scan, its texture, a depth image, or a photo.
// An item's `field` is the form's field to send it as, or empty where only the user can say.

import { isVideo } from "./stills.js";

const SCAN = /\.(glb|gltf|obj|ply|stl|off|xyz|asc|wr[lz]|vrml|abs|bnt|zip)(\.gz)?$/i;
const SIDE_FILE = /^\.|\.(mtl|bin|txt|md|l?json|xml|xmp|aae|db|ini)$/i;
const TEXTURE_NAME = /colou?r|diffuse|albedo|tex/i;
const HEAD_BYTES = 1 << 20;

const stem = (name) => name.toLowerCase().replace(/\..*/, "");

/** Leave out what only lies beside a scan or photos. The service opens no file that a scan names. */
export function withoutSideFiles(files) {
  const wanted = files.filter((file) => !SIDE_FILE.test(file.name));
  return wanted.length ? wanted : files;
}

/** Resolves to an item for a file. It rejects a folder, which cannot be read. */
export async function itemOf(file) {
  const bytes = await file.slice(0, HEAD_BYTES).arrayBuffer();
  const head = new TextDecoder("latin1").decode(bytes);
  if (SCAN.test(file.name)) {
    return { file, field: "files", lacksTexture: lacksTexture(file.name, head) };
  }
  if (isVideo(file)) return { file, field: "files" };
  return { file, field: isDepth(file.name, head) ? "depth" : "files", isImage: true };
}

/** Find a scan's texture among the images. Taken for a photo, it would give a distorted face. */
export function findTexture(items) {
  const scan = items.find((item) => item.lacksTexture);
  const images = items.filter((item) => item.isImage && item.field !== "depth" && !item.isSettled);
  const isWanted = scan && !items.some((item) => item.isSettled && item.field === "texture");
  const isLikely = ({ file }) =>
    stem(file.name) === stem(scan.file.name) || TEXTURE_NAME.test(file.name);
  const likely = isWanted && images.length > 1 ? images.filter(isLikely) : images;
  for (const item of images) {
    if (!isWanted) item.field = "files";
    else item.field = likely.length === 1 && likely[0] === item ? "texture" : "";
  }
}

/** The service takes the first photo for the depth image's own, so the one named like it leads. */
export function inOrder(items) {
  const depth = items.find((item) => item.field === "depth");
  const isOwn = ({ file }) => Boolean(depth) && stem(depth.file.name).startsWith(stem(file.name));
  return items.toSorted((a, b) => isOwn(b) - isOwn(a));
}

function lacksTexture(name, head) {
  const hasOwnColours = /"COLOR_0"|"images"\s*:\s*\[[^\]]*("bufferView"|"data:)/.test(head);
  if (/\.gltf$/i.test(name)) return !hasOwnColours;
  if (/\.glb$/i.test(name)) return !hasOwnColours && head.includes("TEXCOORD_0");
  if (/\.ply$/i.test(name)) return /^property .* (s|u|texture_u|texcoord)\s*$/m.test(head);
  return /\.(obj|ply|wr[lz]|vrml)(\.gz)?$/i.test(name);
}

function isDepth(name, head) {
  const isDeepGreyPng = head.startsWith("PNG", 1) && head.startsWith("\x10\0", 24);
  const isDeepPgm = /^P5\s+\d+\s+\d+\s+\d{4}/.test(head);
  return (
    head.startsWith("NUMPY", 1) ||
    isDeepGreyPng ||
    isDeepPgm ||
    /depth.*\.(png|tiff?|pgm)$/i.test(name)
  );
}
