
// The view that a run's page shows is in its address, as in #tests?outcome=failed, so that it can be shared and Back undoes a step.

/** @type {(() => void)[]} */
const viewListeners = [];

const currentView = () => new URLSearchParams(location.hash.replace(/^[^?]*\??/, ''));

/** The current view's address, with these changes. An empty value removes its key. @param {string} section @param {Record<string, string>} changes */
function addressOf(section, changes) {
  const view = currentView();
  for (const [key, value] of Object.entries(changes)) {
    if (value) view.set(key, value);
    else view.delete(key);
  }
  return `#${section}${view.size ? `?${view}` : ''}`;
}

/** @param {string} section @param {Record<string, string>} changes @param {boolean} replace whether it goes on with the last step, as typing does */
function changeView(section, changes, replace = false) {
  history[replace ? 'replaceState' : 'pushState'](null, '', addressOf(section, changes));
  showView();
}

function showView() {
  viewListeners.forEach(listener => listener());
  for (const link of document.querySelectorAll('nav a')) {
    link.setAttribute('href', addressOf((link.getAttribute('href') ?? '').replace(/^#|\?.*/g, ''), { failure: '' }));
  }
}

/** Shows the view in the address, now and whenever that changes. */
function followAddress() {
  function go() {
    showView();
    const section = document.getElementById(location.hash.replace(/^#|\?.*/g, ''));
    const target = section?.querySelector('.chosen') ?? section;
    if (target instanceof HTMLElement) {
      fill(target, { tabindex: -1 }, []).focus({ preventScroll: true });
      target.scrollIntoView();
    }
  }
  addEventListener('hashchange', go);
  go();
}
