
// The page of the nightly runs. The record Trends says what the data holds.
const { runs, metrics, flakiest } = data.trends;
const svg = (tag, attributes, ...children) => fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
const day = run => new Date(run.began).toLocaleDateString('en-GB', { day: 'numeric', month: 'short' });
const when = run => new Date(run.began).toLocaleString('en-GB', { weekday: 'short', day: 'numeric', month: 'short', year: 'numeric', hour: '2-digit', minute: '2-digit' });
const link = (run, text) => h('a', { href: `runs/${encodeURIComponent(run.id)}/report.html` }, text);
const nights = new Map(runs.map((run, night) => [run.id, night]));

/** Each point has a run, a value and perhaps a baseline. The scale starts at zero unless a floor is given. */
function chart(title, note, points, text, floor = 0) {
  const [WIDTH, HEIGHT, LEFT] = [400, 110, 56];
  const values = points.flatMap(point => [point.value, point.baseline ?? point.value]);
  const low = Math.min(floor, ...values);
  const high = Math.max(...values) > low ? Math.max(...values) : low + 1;
  const x = point => LEFT + (WIDTH - LEFT - 6) * (runs.length > 1 ? nights.get(point.run) / (runs.length - 1) : 1);
  const y = value => 8 + (HEIGHT - 8) * (high - value) / (high - low);
  const line = (kind, field) => svg('polyline', { class: kind, points: points.filter(point => point[field] !== undefined).map(point => `${x(point)},${y(point[field])}`).join(' ') });
  const latest = points.at(-1);
  const details = h('details', h('summary.quiet', 'As a table'));
  details.addEventListener('toggle', () => details.append(...table(['Night', '#Value'], points.toReversed(), point => [when(runs[nights.get(point.run)]), text(point.value)], 14)), { once: true });
  return h('figure', h('figcaption', h('strong', title), ` ${text(latest.value)}`, h('br'), h('span.quiet', note)),
    svg('svg', { viewBox: `0 0 ${WIDTH} ${HEIGHT + 20}`, role: 'img', 'aria-label': `${title}: from ${text(points[0].value)} to ${text(latest.value)}` },
      [low, high].map(value => [svg('line', { class: 'rule', x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }), svg('text', { x: LEFT - 6, y: y(value) + 4, 'text-anchor': 'end' }, text(value))]),
      svg('text', { x: LEFT, y: HEIGHT + 16 }, day(runs[0])), svg('text', { x: WIDTH, y: HEIGHT + 16, 'text-anchor': 'end' }, day(runs.at(-1))),
      line('baseline', 'baseline'), line('series', 'value'),
      points.map(point => svg('circle', { cx: x(point), cy: y(point.value), r: points.length > 60 ? 1.5 : 3 }, svg('title', {}, `${when(runs[nights.get(point.run)])}: ${text(point.value)}`)))),
    details);
}

function trends() {
  const tested = runs.filter(run => run.passed + run.flaky + run.failed > 0);
  const series = value => tested.map(run => ({ run: run.id, value: value(run) }));
  // Rounded down, so that one failure in a great many never shows as 100%.
  const rates = series(run => Math.floor(1e4 * (run.passed + run.flaky) / (run.passed + run.flaky + run.failed + run.notRun)) / 100);
  return tested.length > 0 && h('div.charts',
    chart('Pass rate', 'of the tests that were not skipped', rates, rate => `${rate}%`, Math.min(99, Math.floor(Math.min(...rates.map(rate => rate.value))))),
    chart('Duration', 'of the slowest server, with its build', series(run => run.seconds), duration),
    chart('Flakiness', 'tests that passed on a retry or in triage', series(run => run.flaky + run.foundFlaky), count));
}

function measurements() {
  const charts = h('div.charts');
  return [charts, paged(charts, metrics, each => chart(`${each.test} ${each.metric}`,
    `${each.model}, ${each.backend}/${each.suite}${each.points.some(point => point.baseline !== undefined) ? '; the baseline is dashed' : ''}`, each.points, formatNumber), 12)];
}

// An old green page must not pass for today's.
const last = runs.at(-1);
const daysOld = last ? Math.floor((Date.now() - last.began) / 864e5 - 0.25) : 0;
const missed = data.error ? 'The last nightly run could not be made' : daysOld > 0 && `No nightly run for ${daysOld > 1 ? `${daysOld} days` : 'over a day'}`;
page(missed ? 'incomplete' : last.verdict, missed ? `? ${missed}` : `${look(last.verdict)[1]} Last night: ${last.verdict.toUpperCase()}`,
  [data.error && h('p.message', data.error),
    last && h('p', missed && `The latest run was ${last.verdict}: `, `${when(last)} · ${last.branch} at ${last.commit.slice(0, 12)} · `, link(last, 'Open its report'))], [
    ['trends', 'Trends', trends()],
    ['performance', 'Performance', metrics.length > 0 && measurements()],
    ['flakiest', 'Flakiest tests', flakiest.length > 0 && table(['Test', 'Where', '#Runs', '#Needed a retry', '#Failed at a commit that passes', '#Failed once'], flakiest,
      ({ test, runs: tried, retried, contradicted, lone }) => [h('span.name', test.name), `${test.place} ${test.backend}/${test.suite}`, tried, retried, contradicted, lone])],
    ['nights', 'Nights', table(['Night', 'Verdict', 'Commit', '#Passed', '#Flaky', '#Failed', '#Skipped', '#Not run', '#Time'], runs.toReversed(),
      run => [link(run, when(run)), chip(run.verdict), h('span.name', run.commit.slice(0, 12)), ...[run.passed, run.flaky, run.failed, run.skipped, run.notRun].map(count), duration(run.seconds)], 31)],
  ]);
