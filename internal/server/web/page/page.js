// @ts-check
import {Locked, ask} from './api.js';
import {newCard} from './card.js';
import {field, find, write} from './dom.js';
import {moment, plural, sentence, textOf} from './format.js';
import {WORST_FIRST, judge, server} from './judge.js';
import {Late, poll} from './poll.js';

/**
 * @typedef {import('./api.js').Feed} Feed
 * @typedef {import('./card.js').Card} Card
 * @typedef {Record<string, import('./api.js').Point[]>} History
 * @typedef {{summary: string, tone: import('./judge.js').Tone, alarm: string}} Headline
 */

/** More feeds than this start as a list, with one line each. */
const FEW = 5;
/** The order of the cards stands for so long after a touch or a click, whose pointer may not hover. */
const SETTLE_MS = 10000;

const list = find('#feeds');
/** @type {Map<string, Card>} */
const cards = new Map();
/** @type {Feed[]} */
let feeds = [];
let touchedAt = -Infinity;
let shownAt = 0;
/** What went wrong with the last question about the server, and with the last about the feeds.
 * @type {{server?: unknown, feeds?: unknown}} */
const errors = {};
/** Why the server's copy of the state store is out of date, if it is. */
let stale = '';

/** To move a card would take it from under the pointer, and end its focus or its selection.
 * @type {() => boolean} */
function inUse() {
  const selection = getSelection();
  return list.matches(':hover, :focus-within') || performance.now() - touchedAt < SETTLE_MS ||
    (selection !== null && !selection.isCollapsed && selection.containsNode(list, true));
}

/** Puts the worst first, and hides what does not fit the filter. */
function arrange() {
  const words = field('#filter').value.toLowerCase().split(/\s+/);
  /** @type {(feed: Feed) => boolean} */
  const fits = (feed) => (!field('#troubled').checked || Boolean(judge(feed).why)) &&
    words.every((word) => [feed.name, feed.state, feed.source, feed.node, ...feed.into].join(' ').toLowerCase().includes(word));
  feeds.forEach((feed, i) => {
    const card = /** @type {Card} */ (cards.get(feed.name)).element;
    card.hidden = !fits(feed);
    if (list.children[i] !== card) list.insertBefore(card, list.children[i] ?? null);
  });
  find('#unmatched').hidden = feeds.length === 0 || feeds.some(fits);
}

/** @type {(history: History) => void} */
function showFeeds(history) {
  /** @type {(feed: Feed) => number} */
  const rank = (feed) => WORST_FIRST.indexOf(judge(feed).tone);
  feeds.sort((a, b) => rank(a) - rank(b));
  for (const [name, card] of cards) {
    if (!feeds.some((feed) => feed.name === name) && cards.delete(name)) card.element.remove();
  }
  const first = cards.size === 0;
  for (const feed of feeds) {
    const card = cards.get(feed.name) ?? newCard(feed.name, feeds.length <= FEW, askForFeeds);
    if (!cards.has(feed.name)) list.append(card.element);
    cards.set(feed.name, card);
    card.show(feed, history[feed.name] ?? []);
  }
  if (first || !inUse()) arrange();
  find('#empty').hidden = feeds.length > 0;
  find('#narrow').hidden &&= feeds.length <= FEW;
}

/** @type {(error: unknown) => string} */
const causeOf = (error) => (error instanceof Late ? '.' : `: ${sentence(textOf(error))}`);

/** Says why the cards cannot be trusted, if so. Of several reasons it gives the one that explains the others.
 * @type {() => Headline|undefined} */
function doubt() {
  const age = !shownAt ? '' : errors.feeds ? `What is shown is from ${moment(shownAt)}.` : 'What is shown may be out of date.';
  /** @type {(summary: string, what: string) => Headline} */
  const bad = (summary, what) => ({summary, tone: 'bad', alarm: `${what} ${age}`});
  if (errors.server instanceof Locked) return {summary: '', tone: 'idle', alarm: sessionStorage.getItem('token') ? 'That is not the token.' : ''};
  if (errors.server) return bad('No answer', `The server does not answer${causeOf(errors.server)}`);
  if (stale) return bad('State store out of reach', `The server answers, but has lost touch with its state store: ${sentence(stale)}`);
  if (errors.feeds && !(errors.feeds instanceof Locked)) return bad('No status', `The server has not given the feeds’ status${causeOf(errors.feeds)}`);
  return undefined;
}

/** @type {() => Headline} */
function tally() {
  if (!shownAt) return {summary: 'Loading…', tone: 'idle', alarm: ''};
  const troubled = feeds.filter((feed) => judge(feed).why);
  if (!troubled.length) return {summary: feeds.length ? `${plural(feeds.length, 'feed')}, all well` : '', tone: 'good', alarm: ''};
  const summary = `${troubled.length} of ${plural(feeds.length, 'feed')} ${troubled.length === 1 ? 'needs' : 'need'} attention`;
  return {summary, tone: judge(troubled[0]).tone, alarm: ''};
}

function showHeadline() {
  const doubted = doubt();
  const {summary, tone, alarm} = doubted ?? tally();
  list.classList.toggle('stale', Boolean(doubted));
  find('#login').hidden = !(errors.server instanceof Locked);
  write(find('#summary'), summary);
  find('#summary').className = tone;
  document.title = tone === 'bad' || tone === 'warn' ? `⚠ ${summary} · spanfeed` : 'spanfeed';
  find('#alarm').hidden = !alarm;
  write(find('#alarm'), alarm);
}

/** @type {(question: keyof typeof errors, error?: unknown) => void} */
function note(question, error) {
  // A question that failed may be slow to fail again, and its cause says more than its lateness.
  if (!(error instanceof Late && errors[question] && !(errors[question] instanceof Locked))) errors[question] = error;
  showHeadline();
}

// The feeds' status may wait for the state store. So the server is asked apart, to learn which of the two is silent.
const askForServer = poll(() => ask('api/server'), (/** @type {{stale?: string}} */ about) => {
  stale = about.stale ?? '';
  note('server');
}, (error) => note('server', error));

/** @type {() => Promise<[Feed[], History, {state_flag: string}]>} */
const everything = () => Promise.all([ask('api/feeds'), ask('api/history'), ask('api/server')]);
const askForFeeds = poll(everything, ([statuses, history, about]) => {
  [feeds, server.stateFlag, shownAt] = [statuses, about.state_flag, Date.now()];
  showFeeds(history);
  note('feeds');
}, (error) => note('feeds', error));

list.onpointerdown = () => { touchedAt = performance.now(); };
find('#narrow').oninput = arrange;
find('#login').onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem('token', field('#token').value.trim());
  askForServer();
  askForFeeds();
};
