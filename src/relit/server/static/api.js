// Calls to the service. The token lasts as long as this tab.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
  forget: () => sessionStorage.removeItem("token"),
};

/** Resolves to the answer, or throws an Error with the service's sentence and its `word`. */
export async function call(method, path, { query, body } = {}) {
  const address = `v1/${path}${query ? `?${new URLSearchParams(query)}` : ""}`;
  // A header cannot hold every character, and no token has the others.
  const headers = { Authorization: `Bearer ${token.get().replace(/[^!-~]/g, "?")}` };
  const answer = await fetch(address, { method, headers, body }).catch(() => {
    throw new Error("The service does not answer. Is relit serve running?");
  });
  if (answer.ok) return answer;
  const problem = await answer.json().catch(() => ({ detail: `Error ${answer.status}.` }));
  throw Object.assign(new Error(problem.detail), { word: problem.error });
}
