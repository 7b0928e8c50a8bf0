// @ts-check
import {duration, shellWord} from './format.js';

/**
 * @typedef {import('./api.js').Feed} Feed
 * @typedef {'bad'|'warn'|'busy'|'good'|'idle'} Tone
 */

const BEHIND_SECONDS = 60;
export const MUCH_LOG = 2 ** 30;
/** @type {Tone[]} */
export const WORST_FIRST = ['bad', 'warn', 'busy', 'good', 'idle'];

/** What a command needs to find the server's state store. */
export const server = {stateFlag: ''};

/** @type {(feed: Feed) => Feed['tables']} */
export const scanning = (feed) => feed.tables.filter((table) => table.scan && table.scan.done < 1);

/** @type {(feed: Feed) => boolean} */
export const stopped = (feed) => feed.state === 'needs-decision' || feed.state === 'failed';

/** Says by when a feed must have read on, if its source discards its log by age.
 * @type {(feed: Feed) => string} */
function deadline(feed) {
  if (!feed.log_expiry_seconds || feed.lag_seconds === null) return '';
  const left = feed.log_expiry_seconds - feed.lag_seconds;
  return left > 0 ? `Resume it within ${duration(left)}, or it must scan again.` : 'The log may have expired. If so, the feed must scan again.';
}

/** Says how a feed is doing, why, and what to do.
 * @type {(feed: Feed) => {tone: Tone, why?: string, remedy?: string}} */
export function judge(feed) {
  const release = `To free the source’s log at once, at the cost of a new scan:\n  spanfeed release ${shellWord(feed.name)}${server.stateFlag}`;
  const muchLog = (feed.retained_bytes ?? 0) > MUCH_LOG;
  const lastRun = feed.runs.at(-1);
  if (feed.error) {
    const remedy = feed.state === 'retrying' ? `${feed.remedy ?? ''}\nIt is retrying, and goes on by itself once this is mended.`.trim() : feed.remedy ?? '';
    return {tone: feed.state === 'retrying' ? 'warn' : 'bad', why: feed.error, remedy: muchLog ? `${remedy}\n${release}` : remedy};
  }
  if (lastRun?.state === 'failed') return {tone: 'bad', why: `The last export has failed: ${lastRun.error}`};
  if (feed.waiting) return {tone: 'warn', why: `Waiting for ${feed.waiting}.`, remedy: muchLog ? release : ''};
  if (feed.state === 'paused' && !feed.schedule) {
    if (/^(mysql|etcd):/.test(feed.source)) return {tone: 'warn', why: 'Paused. The source keeps no log for the feed.', remedy: deadline(feed)};
    if (feed.attention) return {tone: 'warn', why: 'Paused. The source retains its log until the feed is resumed.', remedy: release};
  }
  if (feed.attention) return {tone: 'warn', why: `${feed.attention[0].toUpperCase()}${feed.attention.slice(1)}.`};
  if (feed.state !== 'running') return {tone: 'idle'};
  if (scanning(feed).length) return {tone: 'busy'};
  if ((feed.lag_seconds ?? 0) > BEHIND_SECONDS || muchLog) {
    return {tone: 'warn', why: 'Behind: it is working through a backlog, or an old transaction in the source holds the log back.', remedy: muchLog ? release : ''};
  }
  return {tone: 'good'};
}

/** Returns the policy whose choice a feed is waiting for. Its remedy ends in the command that sets it.
 * @type {(feed: Feed) => string|undefined} */
export const undecided = (feed) => feed.remedy?.match(/^ *spanfeed resume .* --(on-history-loss|on-schema-change) \w+$/m)?.[1];
