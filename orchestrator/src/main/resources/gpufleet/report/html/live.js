
// The sections of a served index that keep themselves up to date.

const LIVE_PAUSE_MILLIS = 2000;

/** @param {string} id @param {Child} text */
const runLink = (id, text) => h('a', { href: `runs/${encodeURIComponent(id)}/report.html` }, text);

/** @param {LiveData['service']} service */
function queueTable({ checks, forgeProblem }) {
  const stages = ['running', 'queued', 'done'];
  const shown = checks.filter(check => check.stage !== 'done' || !check.cancelReason).sort((one, other) => stages.indexOf(one.stage) - stages.indexOf(other.stage));
  return [
    forgeProblem && h('p.message', chip('the forge does not answer'), ` ${forgeProblem}`),
    shown.length === 0 ? h('p.quiet', 'Nothing waits.') : table(['Of', 'Commit', 'State', 'Run', 'Result'], shown, ({ subject, stage, run: id, result, cancelReason }) => [
      [subject.pull ? `pull/${subject.pull}` : subject.branch, !subject.trusted && h('span.quiet', ' from outside')], h('span.name', subject.commit.slice(0, 12)),
      chip(result?.verdict ?? stage), id && runLink(id, id), result?.summary ?? (cancelReason && `stopping, since ${cancelReason}`)]),
  ];
}

/** @param {LiveData['fleet']} fleet */
function jobsTable({ at, jobs }) {
  if (jobs.length === 0) return h('p.quiet', at ? 'No job is running.' : 'The servers have not answered yet.');
  return table(['Run', 'Server', 'Of', 'Owner', 'Phase', '#Age'], jobs,
    job => [job.hasPage ? runLink(job.run, job.run) : job.run, job.server, `${job.branch} ${job.commit.slice(0, 12)}`, job.owner, job.phase, duration(job.seconds)]);
}

/** @param {LiveData['fleet']} fleet */
function gpusTable({ at, servers }) {
  const gpus = servers.flatMap(({ server, gpus: found }) => found.map(gpu => ({ server, gpu })));
  return [
    servers.map(({ server, problem }) => problem && h('p.message', chip('no answer'), ` ${server}: ${problem}`)),
    gpus.length === 0 ? h('p.quiet', 'No GPU has been found.') : table(['Server', 'GPU', '#Memory in use', '#Load', 'Runs'], gpus, ({ server, gpu }) => [
      server, `${gpu.place}: ${gpu.info.model}`, gpu.state ?? `${size(gpu.usedBytes)} of ${size(gpu.info.memory)}`, gpu.load === undefined ? '–' : `${gpu.load}%`,
      gpu.runs.map(holder => holder.run + (holder.waits ? ' (waits)' : '')).join(', ')]),
    at > 0 && h('p.quiet', `As of ${new Date(at).toLocaleTimeString('en-GB')}.`),
  ];
}

/** @returns {[string, string, Child][]} */
function liveSections() {
  const [notice, queue, jobs, gpus] = [h('p.message', { role: 'status' }), h('div'), h('div'), h('div')];
  /** A link that has the focus keeps it as long as nothing has changed. @param {Element} element @param {Child} content */
  function show(element, content) {
    const drawn = h('div', content);
    if (!element.firstChild?.isEqualNode(drawn)) refill(element, drawn);
  }
  async function update() {
    try {
      /** @type {LiveData} */
      const live = await (await fetch('live.json')).json();
      refill(notice);
      show(queue, queueTable(live.service));
      show(jobs, jobsTable(live.fleet));
      show(gpus, gpusTable(live.fleet));
    } catch {
      refill(notice, chip('out of date'), ' The service does not answer.');
    }
    // A tab that is out of sight gets no frames, and so asks nothing of the servers.
    setTimeout(() => requestAnimationFrame(update), LIVE_PAUSE_MILLIS);
  }
  update();
  return [['queue', 'Queue', [notice, queue]], ['jobs', 'Running jobs', jobs], ['gpus', 'GPUs', gpus]];
}
