
// The section "What went wrong" of a run's page.

/** @type {RunData} */
const run = pageData;
const allFailures = run.groups.flatMap(group => group.members);

/** @param {string} command */
function copyable(command) {
  const text = h('pre', command);
  const button = h('button', { onclick: copy, 'aria-label': 'Copy the command', 'aria-live': 'polite' }, 'Copy');
  async function copy() {
    getSelection()?.selectAllChildren(text);
    button.textContent = await (navigator.clipboard?.writeText(command) ?? Promise.reject()).then(() => 'Copied', () => 'Selected');
    setTimeout(() => { button.textContent = 'Copy'; }, 2000);
  }
  return h('div.rerun', text, button);
}

/** @param {Failure} item */
function failureOutput(item) {
  const log = item.log === undefined ? '' : run.logs[item.log];
  return [
    !(item.output && item.output.includes(item.message)) && h('p.message', item.message),
    item.evidence.length > 0 && list(item.evidence),
    item.output && h('pre', { tabindex: 0 }, item.output),
    log && lazyDetails('The log of its process', () => h('pre', { tabindex: 0 }, log)),
    item.rerun && copyable(item.rerun),
  ];
}

/** @param {Failure} item @param {string} chosen the id in the address */
function failureDetails(item, chosen) {
  const open = chosen ? item.id === chosen : item.label !== 'flaky' && allFailures.slice(0, 3).includes(item);
  const summary = h('summary', chip(item.label), ' ', h('span.name', item.name), ' ', h('span.quiet', item.where), ' ',
    item.age && h(`span.chip.outline.${item.age === 'new' ? 'bad' : 'quiet'}`, item.age),
    item.cause && h('span.chip.outline.doubt', `cause: ${item.cause}`));
  summary.addEventListener('click', () => {
    const opens = !summary.parentElement?.hasAttribute('open');
    history.replaceState(null, '', addressOf('failures', { failure: opens ? item.id : '' }));
  });
  return h(item.id === chosen ? 'details.failure.chosen' : 'details.failure', { open }, summary,
    h('div', failureOutput(item), h('p', h('a', { href: `#failures?${new URLSearchParams({ failure: item.id })}` }, 'Link to this'))));
}

function failuresSection() {
  const section = h('div');
  /** @type {string | undefined} */
  let drawn;
  viewListeners.push(() => {
    const chosen = currentView().get('failure') ?? '';
    if (chosen === drawn) return;
    drawn = chosen;
    const isChosen = (/** @type {Failure} */ item) => item.id === chosen;
    const groups = h('div');
    refill(section, groups, paged(groups, run.groups, group => {
      const members = h('div');
      return h('div', h('h3', group.heading), members,
        paged(members, group.members, item => failureDetails(item, chosen), Math.max(8, group.members.findIndex(isChosen) + 1)));
    }, Math.max(20, run.groups.findIndex(group => group.members.some(isChosen)) + 1)));
  });
  return section;
}
