// @ts-check

/** @type {(n: number) => string} */
export const count = (n) => Math.round(n).toLocaleString('en');

/** @type {(n: number, noun: string) => string} */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @type {(seconds: number) => string} */
export function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 7200) return `${count(seconds / 60)} min`;
  return seconds < 172800 ? `${count(seconds / 3600)} h` : `${count(seconds / 86400)} days`;
}

/** @type {(bytes: number) => string} */
export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

/** @type {(time: string|number) => string} */
export const moment = (time) => new Date(time).toLocaleString(undefined, {timeZoneName: 'short'});

/** @type {(name: string) => string} */
export const shellWord = (name) => (/^[\w./-]+$/.test(name) ? name : `'${name.replaceAll("'", "'\\''")}'`);

/** Cuts a long path down to its last name. The details have all of it.
 * @type {(address: string) => string} */
export const shortened = (address) => address.replace(/^(\w+:)?\/(?!\/).{24,}\//, '$1…/');

/** @type {(text: string) => string} */
export const sentence = (text) => (/[.!?]$/.test(text) ? text : `${text}.`);

/** @type {(error: unknown) => string} */
export const textOf = (error) => (error instanceof Error ? error.message : String(error));
