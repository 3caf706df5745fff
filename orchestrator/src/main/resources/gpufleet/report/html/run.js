
// The page of one run. HtmlReport says what the data holds.
const GRAVITY = ['crashed', 'timeout', 'failed', 'not_run', 'flaky', 'passed', 'xfail', 'unsupported', 'skipped'];

function changes() {
  const intro = !data.since ? 'There is no earlier run to compare with.' : `${data.changes.length ? 'Since' : 'No test or machine has changed since'} run ${data.since}.`;
  const problems = data.groups.flatMap(group => group.members).filter(item => !item.name);
  return [problems.length > 0 && [h('h3.doubt', `Problems (${count(problems.length)})`), list(problems.map(item => `${item.where}: ${item.message}`), 5)],
    h('p.quiet', intro), data.changes.map(change => [
    h(`h3.${change.style}`, `${change.title} (${count(change.count)})`),
    list(change.items.map(item => h('span.name', item)), 8),
    change.count > change.items.length && h('p.quiet', `Only the first ${count(change.items.length)} are listed here.`),
  ])];
}

function rerun(command) {
  const text = h('pre', command);
  const copy = async event => {
    getSelection().selectAllChildren(text);
    event.target.textContent = await (navigator.clipboard?.writeText(command) ?? Promise.reject()).then(() => 'Copied', () => 'Selected');
  };
  return h('div.rerun', text, h('button', { onclick: copy, 'aria-label': 'Copy the command that runs it again' }, 'Copy'));
}

let opened = 0;
function failureDetails(item) {
  return h('details.failure', { open: item.label !== 'flaky' && opened++ < 3 },
    h('summary', chip(item.label), h('span.name', item.name), h('span.quiet', item.where),
      item.age && h(`span.chip.outline.${item.age === 'new' ? 'bad' : 'quiet'}`, item.age),
      item.cause && h('span.chip.outline.doubt', `cause: ${item.cause}`)),
    h('div', !(item.output && item.output.includes(item.message)) && h('p.message', item.message), item.evidence.length > 0 && list(item.evidence),
      item.output && h('pre', { tabindex: 0 }, item.output),
      item.log !== undefined && h('details', h('summary', 'The log of its process'), h('pre', { tabindex: 0 }, data.logs[item.log])),
      item.rerun && rerun(item.rerun)));
}

function failures() {
  const all = h('div');
  return [all, paged(all, data.groups, group => {
    const members = h('div');
    return h('div', h('h3', group.heading), members, paged(members, group.members, failureDetails, 8));
  }, 20)];
}

function servers() {
  const distinct = key => [...new Set(data.machines.map(machine => machine[key]))];
  const state = (server, backend) => data.machines.filter(machine => machine.server === server && machine.backend === backend)
    .map(machine => h(`span.chip.${machine.style}`, machine.state));
  return [table(['Server', ...distinct('backend').map(name => ` ${name}`)], distinct('server'), server => [server, ...distinct('backend').map(backend => state(server, backend))]),
    data.notes.length > 0 && [h('h3', 'Notes'), list(data.notes, 5)]];
}

function tests() {
  const { columns, words } = data.grid;
  const gravity = words.map(word => GRAVITY.indexOf(word));
  const [COLUMN, OUTCOME, MILLIS, MEMORY, GPU_MEMORY, MESSAGE, WHERE] = [0, 1, 2, 3, 4, 5, 6];
  const choice = (name, values) => h('select', { name, onchange: draw }, h('option', { value: '' }, 'all'),
    [...new Set(values)].map(value => h('option', { value }, value.replace('_', ' '))));
  const filters = {
    Search: h('input', { type: 'search', name: 'search', placeholder: 'name or message', oninput: draw }),
    Outcome: choice('outcome', GRAVITY.filter(outcome => data.counts[outcome])),
    Server: choice('server', columns.map(column => column.place)),
    Backend: choice('backend', columns.map(column => column.backend)),
    Suite: choice('suite', data.grid.rows.map(row => words[row.suite])),
  };
  const ORDERS = { Test: 'gravity', Time: MILLIS, Memory: MEMORY, 'GPU memory': GPU_MEMORY };
  const status = h('p.quiet', { role: 'status' });
  const result = h('div');
  let order = 'Test';

  function matching(shown) {
    const text = filters.Search.value.toLowerCase();
    const says = words.map(word => word.toLowerCase().includes(text));
    const found = [];
    for (const row of data.grid.rows) {
      if (filters.Suite.value && words[row.suite] !== filters.Suite.value) continue;
      const results = row.results.filter(each => shown[each[COLUMN]]);
      const named = !text || row.name.toLowerCase().includes(text);
      if (!results.some(each => (named || says[each[MESSAGE]]) && (!filters.Outcome.value || words[each[OUTCOME]] === filters.Outcome.value))) continue;
      const key = results.reduce((most, each) => Math.max(most, order === 'Test' ? -Math.min(gravity[each[OUTCOME]], 5) : each[ORDERS[order]]), -Infinity);
      found.push({ row, results, key });
    }
    return found.sort((one, other) => other.key - one.key);
  }

  function toggle(button, results) {
    const line = button.closest('tr');
    const open = button.getAttribute('aria-expanded') === 'true';
    button.setAttribute('aria-expanded', !open);
    if (open) line.nextElementSibling.remove();
    else line.after(h('tr.detail', h('td', { colspan: line.cells.length }, table(['Ran on', 'Backend', 'Outcome', '#Time', '#Memory', '#GPU memory', 'Message'], results,
      each => [words[each[WHERE]], columns[each[COLUMN]].backend, chip(words[each[OUTCOME]]), duration(each[MILLIS] / 1000), size(each[MEMORY]), size(each[GPU_MEMORY]), h('span.message', words[each[MESSAGE]])]))));
  }

  function draw() {
    const shown = columns.map(column => [[filters.Server, column.place], [filters.Backend, column.backend]].every(([filter, value]) => !filter.value || filter.value === value));
    const visible = [...columns.keys()].filter(column => shown[column]);
    const found = matching(shown);
    const sorter = name => h(name === 'Test' ? 'th' : 'th.number', { scope: 'col', 'aria-sort': order === name && 'descending' },
      h('button.plain', { 'data-order': name, onclick: () => { order = name; draw(); result.querySelector('[aria-sort] button').focus(); } }, `${name} ${order === name ? '▼' : '▽'}`));
    const body = h('tbody');
    const more = paged(body, found, ({ row, results }) => {
      const most = field => Math.max(...results.map(each => each[field]));
      return h('tr', h('th', { scope: 'row' }, h('button.plain.name', { 'aria-expanded': 'false', onclick: event => toggle(event.currentTarget, results) }, h('span.quiet', `${words[row.suite]} `), row.name)),
        visible.map(column => h('td', results.filter(each => each[COLUMN] === column).map(each => chip(words[each[OUTCOME]])))),
        h('td.number', duration(most(MILLIS) / 1000)), h('td.number', size(most(MEMORY))), h('td.number', size(most(GPU_MEMORY))));
    }, 25);
    const head = h('tr', sorter('Test'), visible.map(column => h('th', { scope: 'col' }, `${columns[column].place}\n${columns[column].backend}`)), ['Time', 'Memory', 'GPU memory'].map(sorter));
    result.replaceChildren(h('div.scroll', h('table', h('thead', head), body)), more);
    status.textContent = `${count(found.length)} of ${count(data.grid.rows.length)} tests. Time and memory are the largest of a row; its name opens the details.`;
  }

  draw();
  return [h('div.filters', Object.entries(filters).map(([label, control]) => h('label', label, control))), status, result];
}

function timeline() {
  const told = span => `${span.failed ? '✗ ' : ''}${span.name}${span.tests > 1 ? ` and ${count(span.tests - 1)} more` : ''}`;
  const all = h('div');
  return [all, paged(all, data.timeline, server => {
    const bar = span => h(span.failed ? 'div.span.bad' : 'div.span', {
      style: `left:${100 * span.start / server.seconds}%;width:${100 * (span.end - span.start) / server.seconds}%`,
      title: `${told(span)}: ${duration(span.end - span.start)}`,
    }, (span.failed || span.end - span.start > server.seconds / 40) && told(span));
    const spans = server.tracks.flatMap(track => track.rows.flat().map(span => ({ ...span, gpu: track.gpu }))).sort((one, other) => one.start - other.start);
    const tracks = h('div');
    const asTable = event => event.target.append(...table(['GPU', '#From', '#For', 'Tests'], spans, span => [span.gpu, duration(span.start), duration(span.end - span.start), h('span.name', told(span))]));
    const details = h('details', h('summary.quiet', 'As a table'));
    details.addEventListener('toggle', asTable, { once: true });
    return h('div', h('h3', server.server), tracks,
      paged(tracks, server.tracks, track => h('div.gpu-row', h('div', track.gpu), h('div', { 'aria-hidden': 'true' }, track.rows.slice(0, 32).map(row => h('div.track', row.map(bar))))), 8),
      h('div.gpu-row', h('div'), h('div.axis', [0, 1, 2, 3, 4].map(quarter => h('span', quarter ? duration(server.seconds * quarter / 4) : '0')))), details);
  }, 8)];
}

function measurements() {
  const names = [...new Set(data.measurements.flatMap(each => Object.keys(each.values)))].sort();
  return table(['Test', '#Time', ...names.map(name => `#${name.replaceAll('_', ' ')}`)], data.measurements, ({ where, test, seconds, values }) => [
    [h('span.name', test), ' ', h('span.quiet', where)], duration(seconds), ...names.map(name => (name in values ? formatNumber(values[name]) : ''))]);
}

function metrics() {
  return table(['Test', 'Metric', 'Model', '#Value', '#Baseline', '#Change', 'Outcome'], data.metrics, ({ where, metric: each, change, failed }) => [
    [h('span.name', each.test), ' ', h('span.quiet', where)], each.name, each.model, formatNumber(each.value),
    each.baseline === undefined ? 'none' : formatNumber(each.baseline), change, chip(failed ? 'failed' : 'passed')]);
}

function hardware() {
  const rows = data.machines.flatMap(machine => (machine.gpus.length ? machine.gpus : [{ model: machine.hardware || 'none needed' }]).map(gpu => ({ machine, gpu })));
  return table(['Server', 'Backend', 'Device', '#Memory', 'Driver', 'Toolkit', 'UUID'], rows,
    ({ machine, gpu }) => [machine.server, machine.backend, gpu.model, size(gpu.memory / 1024), gpu.driver, machine.toolkit, h('span.name', gpu.uuid)]);
}

const tally = GRAVITY.filter(outcome => data.counts[outcome]).map(outcome => `${count(data.counts[outcome])} ${outcome.replace('_', ' ')}`).join(', ');
page(data.verdict, `${look(data.verdict)[1]} ${data.verdict.toUpperCase()}: ${tally || 'no tests ran'}`,
  h('p', h('span', { title: data.commit ?? '' }, data.source), ` · ${duration(data.seconds)} · run ${data.run}`), [
    ['changes', 'What changed', changes()],
    ['servers', 'Servers', servers()],
    ['failures', 'What went wrong', data.groups.length > 0 && failures()],
    ['tests', 'Tests', data.grid.rows.length > 0 && tests()],
    ['performance', 'Performance', data.metrics.length > 0 && metrics()],
    ['measurements', 'Measurements', data.measurements.length > 0 && measurements()],
    ['timeline', 'Timeline', data.timeline.length > 0 && timeline()],
    ['hardware', 'Hardware', hardware()],
  ]);
