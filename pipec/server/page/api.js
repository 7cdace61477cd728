// Requests to the server, with the token.

export class Refusal extends Error {
  constructor(status, { code, message }) {
    super(message);
    Object.assign(this, { status, code });
  }
}

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (text) => sessionStorage.setItem("token", text),
  forget: () => sessionStorage.removeItem("token"),
};

export const get = (path, query) => json(request("GET", path, { query }));
export const remove = (path, query) => json(request("DELETE", path, { query }));
export const post = (path, body = {}) => send("POST", path, body);
export const put = (path, body) => send("PUT", path, body);
export const upload = (file) => json(request("POST", "/uploads", { query: { name: file.name }, body: file }));

export async function request(method, path, { query = {}, headers, ...options }) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const response = await fetch(`api${path}?${new URLSearchParams(given)}`, {
    ...options,
    method,
    headers: { ...headers, Authorization: `Bearer ${token.get()}` },
  }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.error ?? { message: `The server answered ${response.status}.` });
}

/** The bytes are saved, never shown, so a file cannot run as part of this page. */
export async function download(path, query, name) {
  const bytes = await (await request("GET", path, { query })).blob();
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

function send(method, path, body) {
  return json(request(method, path, { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } }));
}

// An Int has 64 bits and a JavaScript number 53, so larger ones keep their digits.
async function json(response) {
  const text = await (await response).text();
  const exact = (_, value, { source }) => Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value;
  // A reviver makes parsing many times slower.
  return JSON.parse(text, /(?<![.\d])\d{16}/.test(text) ? exact : undefined);
}
