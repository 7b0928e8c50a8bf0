// @ts-check
import {PATIENCE_MS, ask, routeOf} from './api.js';
import {find, write} from './dom.js';
import {moment, sentence, textOf} from './format.js';
import {stopped, undecided} from './judge.js';

/**
 * @typedef {import('./api.js').Feed} Feed
 * @typedef {(feed: Feed) => boolean} Condition
 */

/** A feed that stops within so long of being resumed has not got going. */
const RELAPSE_MS = 60000;

/** @type {Condition} */
const paused = (feed) => feed.state === 'paused';
/** @type {Condition} */
const going = (feed) => !paused(feed) && !stopped(feed);

/** Returns the label and the action of the one button that a folded card shows.
 * @type {(feed: Feed) => [string, 'decide'|'resume'|'pause']} */
function offer(feed) {
  if (feed.state === 'needs-decision') return ['Decide…', 'decide'];
  if (feed.state === 'failed') return ['Try again', 'resume'];
  return paused(feed) ? ['Resume', 'resume'] : ['Pause', 'pause'];
}

/** @type {(card: HTMLElement, feed: Feed) => void} */
function showButtons(card, feed) {
  const toggle = find('.toggle', card);
  const [label, action] = offer(feed);
  toggle.hidden = !feed.served && !feed.pausable;
  toggle.dataset.action = action;
  write(toggle, label);

  const decision = find('.decision', card);
  const policy = feed.served ? undecided(feed) : undefined;
  decision.hidden = toggle.hidden || (!policy && action !== 'decide');
  find('small', decision).hidden = !policy;
  for (const choice of decision.querySelectorAll('button')) {
    choice.hidden = choice.value ? !choice.value.startsWith(`${policy}=`) : action !== 'decide';
  }
}

/** Makes a card's buttons work, and returns the function that fits them to the feed's status.
 * @type {(card: HTMLElement, name: string, unfold: () => void, changed: () => Promise<void>) => (feed: Feed) => void} */
export function attachButtons(card, name, unfold, changed) {
  const toggle = find('.toggle', card);
  const outcome = find('.outcome', card);
  /** @type {Condition|undefined} */
  let outdated;
  /** The last press, while it is a resume that the feed may yet undo.
   * @type {{press: string, until: number}|undefined} */
  let resumed;

  /** Says what came of a press, until that is dismissed or the feed is as the press would have it.
   * @type {(text: string, until?: Condition) => void} */
  function tell(text, until) {
    if (!text && outcome.matches(':focus-within')) toggle.focus();
    outcome.hidden = !text;
    write(find('p', outcome), text);
    outdated = until;
  }

  /** @type {(event: MouseEvent, label: string, action: string) => Promise<void>} */
  async function act(event, label, action) {
    // The second half of a double click would undo the first, or choose what the first brought under the pointer.
    // A disabled button would lose the focus.
    if (event.detail > 1 || card.ariaBusy === 'true') return;
    const at = moment(Date.now());
    const slow = setTimeout(() => tell(`${label}: the server has not answered yet.`), PATIENCE_MS);
    toggle.focus({preventScroll: true}); // The choices are about to go.
    card.ariaBusy = 'true';
    resumed = undefined;
    try {
      await ask(routeOf(name, action), {method: 'POST'}).finally(() => clearTimeout(slow));
      tell('');
      if (action !== 'pause') resumed = {press: `“${label}” at ${at}`, until: performance.now() + RELAPSE_MS};
      await changed();
    } catch (error) {
      tell(`${label} did not work at ${at}: ${sentence(textOf(error))}`, action === 'pause' ? paused : going);
    } finally {
      card.ariaBusy = 'false';
    }
  }

  /** The focus goes just before the choices and not onto one, which a second Enter would make. */
  function leadToDecision() {
    unfold();
    find('.trouble', card).focus();
  }

  toggle.onclick = (event) => (toggle.dataset.action === 'decide' ? leadToDecision() : act(event, toggle.innerText, toggle.dataset.action ?? ''));
  for (const choice of find('.decision', card).querySelectorAll('button')) {
    choice.onclick = (event) => act(event, choice.innerText, `resume?${choice.value}`);
  }
  find('button', outcome).onclick = () => tell('');

  return (feed) => {
    showButtons(card, feed);
    if (outdated?.(feed)) tell('');
    if (resumed && stopped(feed)) {
      if (performance.now() < resumed.until) tell(`The feed stopped again after ${resumed.press}.`, (later) => !stopped(later));
      resumed = undefined;
    }
  };
}
