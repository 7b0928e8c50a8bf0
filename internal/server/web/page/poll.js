// @ts-check
import {PATIENCE_MS} from './api.js';

const PAUSE_MS = 2000;

/** The answer is overdue, and may still come. */
export class Late extends Error {}

/** Asks a question again and again, and returns a function that asks it at once.
 * Only the newest question is heard, because its answer knows more.
 * @template T @param {() => Promise<T>} question @param {(answer: T) => void} answered @param {(error: unknown) => void} failed
 * @returns {() => Promise<void>} */
export function poll(question, answered, failed) {
  let asked = 0;
  let next = 0;
  async function now() {
    const mine = ++asked;
    const slow = setTimeout(() => mine === asked && failed(new Late()), PATIENCE_MS);
    clearTimeout(next);
    try {
      const answer = await question();
      if (mine === asked) answered(answer);
    } catch (error) {
      if (mine === asked) failed(error);
    } finally {
      clearTimeout(slow);
      if (mine === asked) next = setTimeout(now, PAUSE_MS);
    }
  }
  now();
  return now;
}
