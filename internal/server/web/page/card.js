// @ts-check
import {attachButtons} from './buttons.js';
import {copyOf, find, write, writeList} from './dom.js';
import {count, duration, moment, plural, shortened, size} from './format.js';
import {MUCH_LOG, judge, scanning} from './judge.js';
import {attachSearch} from './search.js';

/**
 * @typedef {import('./api.js').Feed} Feed
 * @typedef {import('./api.js').Point} Point
 */

/** @typedef {{element: HTMLElement, show: (feed: Feed, points: Point[]) => void}} Card */

/** Returns the card of a feed. changed is called when a button has changed the feed.
 * @type {(name: string, open: boolean, changed: () => Promise<void>) => Card} */
export function newCard(name, open, changed) {
  const card = copyOf('#feed');
  const title = find('.name', card);
  /** @type {(open: boolean) => void} */
  const unfold = (open) => {
    title.ariaExpanded = String(open);
    for (const part of card.querySelectorAll('.body')) part.toggleAttribute('hidden', !open);
  };
  write(title, name);
  unfold(open);
  title.onclick = () => unfold(title.ariaExpanded !== 'true');
  attachSearch(find('.search', card), name);
  const showButtons = attachButtons(card, name, () => unfold(true), changed);
  return {
    element: card,
    show(feed, points) {
      showFeed(card, feed, points);
      showButtons(feed);
    },
  };
}

/** @type {(figure: HTMLElement, points: Point[], valueOf: (p: Point) => ?number, format: (n: number) => string) => void} */
function chart(figure, points, valueOf, format) {
  const known = points.filter((point) => valueOf(point) !== null);
  const peak = Math.max(0, ...known.map((point) => valueOf(point) ?? 0));
  const span = known.length > 1 ? known[known.length - 1].at - known[0].at : 0;
  const line = known.map((point) => `${(100 * (point.at - known[0].at)) / span},${23 - (22 * (valueOf(point) ?? 0)) / Math.max(peak, 2)}`);
  const caption = span ? `peak ${format(peak)} in\u00a0${duration(span).replace(' ', '\u00a0')}` : '';
  find('path', figure).setAttribute('d', span ? `M${line.join('L')}` : '');
  find('svg', figure).setAttribute('aria-label', caption);
  write(find('small', figure), caption);
}

/** @type {(card: HTMLElement, feed: Feed, points: Point[]) => void} */
function showFigures(card, feed, points) {
  write(find('.lag b', card), feed.lag_seconds === null ? '–' : duration(feed.lag_seconds));
  chart(find('.lag', card), points, (point) => point.lag_seconds, duration);
  write(find('.rate b', card), count(points.at(-1)?.rows_per_second ?? 0));
  chart(find('.rate', card), points, (point) => point.rows_per_second, count);

  const figure = find('.retained', card);
  const expiry = feed.log_expiry_seconds ?? 0;
  const retained = feed.retained_bytes === null ? '–' : size(feed.retained_bytes);
  const [label, value, note] = feed.schedule ? ['Schedule', feed.schedule, feed.next_run ? `next export ${moment(feed.next_run)}` : 'no export until it is resumed']
    : expiry ? ['Log expiry', duration(expiry), 'whether read or not'] : ['Retained log', retained, 'on the source’s disk'];
  write(find('dt', figure), label);
  write(find('b', figure), value);
  write(find('small', figure), note);
  figure.classList.toggle('warn', expiry ? (feed.lag_seconds ?? 0) > expiry / 2 : (feed.retained_bytes ?? 0) > MUCH_LOG);
}

/** @type {(feed: Feed, sink: Feed['sinks'][0]) => [string, string]} */
function sinkState(feed, sink) {
  if (sink.error) return ['bad', 'failing'];
  if (feed.state === 'retrying') return ['idle', 'waiting'];
  if (feed.state !== 'running') return ['idle', 'not written'];
  if (sink.dead_letters) return ['warn', plural(sink.dead_letters, 'dead letter')];
  return sink.joining ? ['busy', 'getting its first scan'] : ['good', 'working'];
}

/** @type {(card: HTMLElement, feed: Feed) => void} */
function showSinks(card, feed) {
  writeList(find('.sinks', card), '#sink', feed.sinks, (item, sink) => {
    const [tone, state] = sinkState(feed, sink);
    item.className = tone;
    write(find('span', item), `→ ${shortened(sink.address)}`);
    write(find('.badge', item), state);
    const error = sink.error && !feed.error?.includes(sink.error) ? sink.error : '';
    write(find('small', item), error || (sink.last_dead_letter ? `the last was set aside at ${moment(sink.last_dead_letter)}` : ''));
  });
}

/** @type {(card: HTMLElement, feed: Feed) => void} */
function showTables(card, feed) {
  const mostBars = 8;
  writeList(find('.scans', card), '#scan', scanning(feed).slice(0, mostBars), (item, {topic, scan}) => {
    Object.assign(find('progress', item), {value: scan?.done ?? 0, ariaLabel: topic});
    write(find('span', item), topic);
    write(find('small', item), `${count(100 * (scan?.done ?? 0))}% · ${plural(scan?.rows ?? 0, 'row')}${scan?.cause ? ` · started over: ${scan.cause}` : ''}`);
  });
  const counts = [plural(feed.tables.length, 'table')];
  if (scanning(feed).length > mostBars) counts.push(`${scanning(feed).length} still to scan`);
  if (feed.left_out.length) counts.push(`${feed.left_out.length} left out`);
  if (feed.runs.length) counts.push(`last export ${feed.runs[feed.runs.length - 1].state}`);
  write(find('summary', card), counts.join(' · '));
  writeList(find('.more', card), '#line', [
    `${feed.source} → ${feed.into.join(', ')}`,
    feed.tables.map((table) => table.topic).join(', '),
    ...feed.left_out.map((table) => `${table.topic} is left out: ${table.why}`),
    ...feed.runs.toReversed().map((run) => `${moment(run.started)} ${run.state} ${run.error ?? ''}`),
  ], write);
}

/** @type {(card: HTMLElement, feed: Feed, points: Point[]) => void} */
function showFeed(card, feed, points) {
  const {tone, why, remedy} = judge(feed);
  card.className = `card feed ${tone}`;
  write(find('.badge', card), tone === 'busy' ? 'scanning' : feed.state);
  write(find('.brief', card), why ?? (feed.next_run ? `next export ${moment(feed.next_run)}` : feed.lag_seconds === null ? '' : `lag ${duration(feed.lag_seconds)}`));
  write(find('.route', card), `From ${shortened(feed.source)}${feed.node ? ` · on ${feed.node}` : ''}`);
  find('.trouble', card).hidden = !why;
  write(find('.why', card), why ?? '');
  write(find('.remedy', card), remedy ?? '');
  showFigures(card, feed, points);
  showSinks(card, feed);
  showTables(card, feed);
  find('.search', card).hidden = !feed.into.some((sink) => sink.startsWith('search:'));
}
