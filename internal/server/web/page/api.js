// @ts-check

/**
 * @typedef {{topic: string, scan: ?{done: number, rows: number, cause?: string}}} Table
 * @typedef {{address: string, joining?: boolean, error?: string, dead_letters?: number, last_dead_letter?: string}} Sink
 * @typedef {{name: string, state: string, attention: ?string, node: ?string, source: string, into: string[], sinks: Sink[], served: boolean,
 *   pausable?: boolean, schedule?: string, lag_seconds: ?number, retained_bytes: ?number, log_expiry_seconds?: number, waiting: ?string,
 *   error: ?string, remedy: ?string, tables: Table[], left_out: {topic: string, why: string}[], next_run: ?string,
 *   runs: {started: string, state: string, error?: string}[]}} Feed
 * @typedef {{at: number, lag_seconds: ?number, rows_per_second: number}} Point
 */

/** An answer that takes longer is worth a warning. */
export const PATIENCE_MS = 5000;
const GIVE_UP_MS = 35000;

/** The server wants its token, or another one. */
export class Locked extends Error {}

/** A header takes bytes, and the server has its token in UTF-8.
 * @type {() => Record<string, string>} */
function credentials() {
  const token = sessionStorage.getItem('token');
  return token ? {Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}`} : {};
}

/** @template T @param {string} path
 * @param {{method?: string, signal?: AbortSignal, reviver?: Parameters<typeof JSON.parse>[1]}} options @returns {Promise<T>} */
export async function ask(path, {method, signal, reviver} = {}) {
  const timeout = AbortSignal.timeout(GIVE_UP_MS);
  const response = await fetch(path, {method, headers: credentials(), signal: signal ? AbortSignal.any([signal, timeout]) : timeout});
  if (response.status === 401) throw new Locked('The server needs its token.');
  // A proxy's own errors are not JSON.
  if (!response.headers.get('Content-Type')?.includes('json')) throw new Error(`${response.status} ${response.statusText}`);
  const body = JSON.parse(await response.text(), reviver);
  if (!response.ok) throw new Error(`${body.error}. ${body.remedy ?? ''}`.trim());
  return body;
}

/** @type {(name: string, action: string) => string} */
export const routeOf = (name, action) => `api/feeds/${encodeURIComponent(name)}/${action}`;
