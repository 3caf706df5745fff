'use strict';
// What both pages are made with. Data enters a page only as text nodes and attribute values.
const data = JSON.parse(document.getElementById('data').textContent);

const LOOKS = {
  green: ['good', '✓'], red: ['bad', '✗'], passed: ['good', '✓'], flaky: ['doubt', '↻'], failed: ['bad', '✗'], crashed: ['bad', '✗'],
  timeout: ['bad', '✗'], 'build failed': ['bad', '✗'], skipped: ['quiet', '–'], unsupported: ['quiet', '–'], xfail: ['quiet', '–'],
};
const look = word => LOOKS[word] ?? ['doubt', '?'];
const marked = word => `${look(word)[1]} ${word.replace('_', ' ')}`;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

/** h('p.quiet', {title: 'x'}, 'text', child): the attributes may be left out. */
function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, rest[0]?.constructor === Object ? rest.shift() : {}, rest);
}

const chip = word => h(`span.chip.${look(word)[0]}`, marked(word));
const count = number => number.toLocaleString('en');
const formatNumber = number => number.toLocaleString('en', { maximumSignificantDigits: 5 });

function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  return whole < 3600 ? `${Math.floor(whole / 60)} m ${whole % 60} s` : `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} m`;
}

function size(kibibytes) {
  if (!(kibibytes >= 0)) return '–';
  return kibibytes < 1 << 20 ? `${Math.round(kibibytes / 1024)} MiB` : `${(kibibytes / (1 << 20)).toFixed(1)} GiB`;
}

/** Draws the first items into the container, and returns a button that draws more. That keeps a large run quick. */
function paged(container, items, draw, first) {
  let shown = 0;
  const more = h('button.more', { onclick: () => { const before = container.lastElementChild; show(Math.max(first, 200), before); } });
  function show(many, before) {
    fill(container, {}, items.slice(shown, shown += many).map(draw));
    more.textContent = `Show more (${count(items.length - shown)} left)`;
    more.hidden = shown >= items.length;
    if (more.hidden && before?.nextElementSibling) fill(before.nextElementSibling, { tabindex: -1 }, []).focus();
  }
  show(first);
  return more;
}

function list(items, first = 10) {
  const ul = h('ul');
  return [ul, paged(ul, items, item => h('li', item), first)];
}

/** A heading that starts with # is that of a column of numbers. */
function table(headings, items, cells, first = 100) {
  const kind = column => (headings[column].startsWith('#') ? '.number' : '');
  const body = h('tbody');
  const more = paged(body, items, item => h('tr', cells(item).map((cell, column) => h(`td${kind(column)}`, cell))), first);
  const head = h('thead', h('tr', headings.map((text, column) => h(`th${kind(column)}`, { scope: 'col' }, text.replace(/^#/, '')))));
  return [h('div.scroll', { tabindex: 0 }, h('table', head, body)), more];
}

/** Each section is an id, a title and its content; one without content is left out. */
function page(verdict, title, lines, sections) {
  const shown = sections.filter(([, , content]) => content);
  document.title = `${title} · gpufleet`;
  fill(document.body, {}, [
    h(`header.${look(verdict)[0]}`, h('h1', title), lines),
    h('nav', { 'aria-label': 'Sections' }, shown.map(([id, name]) => h('a', { href: `#${id}` }, name))),
    h('main', shown.map(([id, name, content]) => h('section', { id }, h('h2', name), content))),
  ]);
}
