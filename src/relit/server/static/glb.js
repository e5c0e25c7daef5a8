// Reads the GLB files that relit itself writes: one mesh, tightly packed, with at most one texture.

const HEADER_BYTES = 20;
const CHUNK_HEADER_BYTES = 8;

/** Resolves to `positions`, `indices` and `normals`, with `uv` and `texture` if it has them. */
export async function readGlb(buffer) {
  const jsonBytes = new DataView(buffer).getUint32(12, true);
  const gltf = JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, HEADER_BYTES, jsonBytes)));
  const view = (index) => {
    const { byteOffset = 0, byteLength } = gltf.bufferViews[index];
    const start = HEADER_BYTES + jsonBytes + CHUNK_HEADER_BYTES + byteOffset;
    return buffer.slice(start, start + byteLength);
  };
  const values = (index) => view(gltf.accessors[index].bufferView);
  const { attributes, indices } = gltf.meshes[0].primitives[0];
  const mesh = {
    positions: new Float32Array(values(attributes.POSITION)),
    indices: new Uint32Array(values(indices)),
    bounds: gltf.accessors[attributes.POSITION],
  };
  mesh.normals = summedNormals(mesh);
  if (gltf.images) {
    mesh.uv = new Float32Array(values(attributes.TEXCOORD_0));
    mesh.texture = await createImageBitmap(new Blob([view(gltf.images[0].bufferView)]));
  }
  return mesh;
}

function summedNormals({ positions, indices }) {
  const normals = new Float32Array(positions.length);
  for (let at = 0; at < indices.length; at += 3) {
    const [a, b, c] = [3 * indices[at], 3 * indices[at + 1], 3 * indices[at + 2]];
    const edge = (end, axis) => 1000 * (positions[end + (axis % 3)] - positions[a + (axis % 3)]);
    for (let axis = 0; axis < 3; axis++) {
      const cross = edge(b, axis + 1) * edge(c, axis + 2) - edge(b, axis + 2) * edge(c, axis + 1);
      for (const corner of [a, b, c]) normals[corner + axis] += cross;
    }
  }
  return normals;
}
