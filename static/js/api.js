// The REST API, as the signed-in user.

const TIMEOUT_MS = 30_000;

export class ApiError extends Error {
  /** `status` is 0 when no readable answer came. */
  constructor(status, error = {}) {
    super(error.message ?? (status ? `The server answered with status ${status}.` : "Seizu could not be reached."));
    Object.assign(this, { status, code: error.code, fields: error.fields });
  }

  /** The request may or may not have taken effect. */
  get isUnclear() {
    return this.status === 0 || this.status === 408 || this.status >= 500;
  }
}

/** For hiding what would be refused. The server does the checking. */
export const holds = (permission) => document.body.dataset.held.split(" ").includes(permission);

function csrfToken() {
  // The cookie comes first, because signing in again in another tab replaces the token.
  const cookie = document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1];
  return cookie ?? document.querySelector("[name=csrfmiddlewaretoken]")?.value ?? "";
}

/** For `idempotency_key`: a request that is sent again with the same one is done once. */
export const newKey = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(16).padStart(8, "0")).join("");

/** Fetch from this server. Rejects with an ApiError unless the answer is 2xx. Resolves to the body's text. */
export async function fetchText(url, options = {}) {
  let response, text;
  try {
    response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
    text = await response.text();
  } catch {
    throw new ApiError(0);
  }
  if (response.ok) return text;
  const status = response.type === "opaqueredirect" ? 401 : response.status;
  // The server answers a reload with the sign-in page. The caller first gets to put away what the user typed.
  if (status === 401) setTimeout(() => location.reload());
  throw new ApiError(status, jsonOrUndefined(text)?.error);
}

function jsonOrUndefined(text, parse = parseJson) {
  try {
    return parse(text);
  } catch {
    return undefined;
  }
}

/** `api("POST", "/chat/sessions", {title})` resolves to the answer's JSON, or to null if it has no body. */
export async function api(method, path, body, { etag, parse, ...options } = {}) {
  const headers = { "X-CSRFToken": csrfToken(), ...(body && { "Content-Type": "application/json" }), ...(etag && { "If-Match": etag }) };
  const text = await fetchText(`/api/v1${path}`, { method, headers, body: body && JSON.stringify(body), ...options });
  const answer = text ? jsonOrUndefined(text, parse) : null;
  if (answer === undefined) throw new ApiError(0);
  return answer;
}

/** Ask a route under `/app` that serves one of the pages with JSON. */
export async function askPage(path, body) {
  const headers = { "X-CSRFToken": csrfToken(), "Content-Type": "application/json" };
  return parseJson(await fetchText(`/app${path}`, { method: "POST", headers, body: JSON.stringify(body) }));
}

/** Send a file as the body. It has no time limit, since a line can be slow; `signal` ends it. */
export function upload(path, file, signal) {
  const headers = { "X-CSRFToken": csrfToken(), "Content-Type": "application/octet-stream" };
  return api("POST", path, null, { headers, body: file, signal });
}

/** Each page of a list, in order. */
export async function* pagesOf(path, query = {}) {
  let cursor;
  do {
    const page = await api("GET", `${path}?${new URLSearchParams({ ...query, ...(cursor && { cursor }) })}`);
    yield page;
    cursor = page.next_cursor;
  } while (cursor);
}

/** Like JSON.parse, but an integer too large for a double keeps its digits, which JSON.stringify then writes. */
export function parseJson(text) {
  if (!JSON.rawJSON || !/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source }) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? JSON.rawJSON(source) : value,
  );
}

/** One run of `work` at a time. Calls made during a run share one more run after it. */
export function coalesced(work) {
  let running, isStale;
  async function run() {
    try {
      while (isStale) {
        isStale = false;
        await work();
      }
    } finally {
      running = null;
    }
  }
  return () => {
    isStale = true;
    return (running ??= run());
  };
}
