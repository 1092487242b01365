// Keeps the overview current, by loading it again and swapping in the panels that have changed.

const pause = Math.max(1000 * document.querySelector("main").dataset.interval, 250);
const TIMEOUT_MS = 15000;

// Unlike fetch, this parses the page itself, so that no script ever turns text into markup.
function load() {
  return new Promise((resolve) => {
    const request = new XMLHttpRequest();
    request.open("GET", location.pathname);
    request.responseType = "document";
    request.timeout = TIMEOUT_MS;
    request.onloadend = () => resolve(request);
    request.send();
  });
}

// Swapping a panel would take away a selection, or the keyboard's place.
function isInUse(panel) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(panel, true);
  return isSelected || panel.querySelector(":focus-visible, :active") !== null;
}

async function refresh() {
  const { status, response } = await load();
  if (status === 401) location.reload();
  document.getElementById("lost").hidden = status === 200;
  if (status !== 200) return;
  for (const panel of document.querySelectorAll("[data-live]")) {
    const fresh = response.getElementById(panel.id);
    if (fresh && !fresh.isEqualNode(panel) && !isInUse(panel)) panel.replaceWith(fresh);
  }
}

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, pause));
  if (!document.hidden) await refresh();
}
