// Calls to the service. The token lasts as long as this tab.

import { named, sentence } from "./words.js";

/** The token's `name`, `rights` and `live`, once it is signed in. */
export const caller = { rights: [] };
export const administers = () => caller.rights.includes("administer");

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

/**
 * Resolves to the response, or throws an Error with the fields of the service's Problem.
 * `query` and `form` are objects: an array repeats its field, and what is empty is left out.
 */
export async function call(method, path, { query, form, signal } = {}) {
  const address = `v1/${path}${query ? `?${filled(new URLSearchParams(), query)}` : ""}`;
  const body = form && filled(new FormData(), form);
  // A header cannot hold every character, and no token has the others.
  const headers = { Authorization: `Bearer ${token.get().replace(/[^!-~]/g, "?")}` };
  const response = await fetch(address, { method, headers, body, signal }).catch(async () => {
    signal?.throwIfAborted();
    for (const sent of body?.values() ?? []) if (sent instanceof File) await checkUnchanged(sent);
    throw new Error("The service does not answer. Check that it is running, and try again.");
  });
  if (response.ok) return response;
  // Loading the page anew drops all that this token was shown, and signing in says why.
  if (response.status === 401 && caller.name) location.reload();
  const problem = await response
    .json()
    .catch(() => ({ message: `the service failed with status ${response.status}` }));
  throw Object.assign(new Error(), problem, { message: sentence(problem.message, problem.files) });
}

export const json = async (...request) => (await call(...request)).json();

/** Resolves to the faces in a photo, from the left. */
export async function facesIn(photo, signal) {
  return (await json("POST", "inspect", { form: { photo }, signal })).faces;
}

// A browser will not read a file that was edited or moved after it was chosen.
function checkUnchanged(file) {
  return file
    .slice(0, 1)
    .arrayBuffer()
    .catch(() => {
      throw new Error(`${named(file.name)} has changed since it was chosen. Choose it again.`);
    });
}

function filled(fields, values) {
  for (const [name, value] of Object.entries(values)) {
    for (const each of [value].flat()) if ((each ?? "") !== "") fields.append(name, each);
  }
  return fields;
}
