const runs = data.runs ?? [];
const view = el("div");
const chooser = el(
  "select",
  { onchange: () => openRun(chooser.selectedIndex) },
  runs.map((run) => el("option", `${run.name} \u2013 ${run.title}`)),
);
let browser = null;

// The address holds all that the reader has chosen, so a reload or a link gives the same view.
function addressOf(run, choices = {}) {
  const parts = Object.entries({ run: run.name, ...choices }).filter(([, value]) => value);
  return new URL(`#${new URLSearchParams(parts)}`, location.href).href;
}

function openRun(number) {
  history.pushState(null, "", addressOf(runs[number]));
  show(runs[number], {});
  if (hasOverview) view.firstChild.firstChild.scrollIntoView({ block: "nearest" });
}

function show(run, address, warning) {
  let isOpen = false; // the address names a case only once the reader has chosen one
  const linkTo = (choices) => addressOf(run, choices);
  const remember = (choices) => {
    try {
      if (isOpen) history.replaceState(null, "", linkTo(choices));
    } catch {
      // A browser refuses after very many changes in a few seconds.
    }
  };
  chooser.selectedIndex = runs.indexOf(run);
  for (const button of document.querySelectorAll("[data-run]")) {
    button.setAttribute("aria-current", runs[button.dataset.run] === run);
  }
  browser = run.cases.length ? caseBrowser(run.cases, remember, linkTo) : null;
  const charts = run.charts.map((each) => chart(each, (name) => browser.showCategory(name)));
  const columns = el("div.columns", el("div", charts), findings(run));
  view.replaceChildren(el("div", warning, verdictBanner(run), columns, promptDiff(run), browser?.element));
  browser?.open(address);
  warning?.scrollIntoView({ block: "nearest" });
  isOpen = true;
  document.getElementById("skip").hidden = !browser;
}

function followAddress() {
  const address = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  // An older link to a commit has its number too.
  const names = [address.run, address.run?.replace(/: \d+\. (?=\w+$)/, ": ")];
  const named = runs.find((run) => names.includes(run.name));
  const usual = runs.find((run) => run.isFirstShown) ?? runs.find((run) => !hasOverview && run.tone === "bad") ?? runs[0];
  if (named || !address.run) return usual && show(named ?? usual, address);
  if (usual) show(usual, {}, notice(`This report has nothing called "${address.run}". It shows "${usual.name}" instead.`));
}

document.getElementById("page").append(
  el(
    "div",
    (hasOverview || !runs.length) && el("h1", data.heading),
    data.comparisons?.map((each) => comparisonCard(each, openRun)),
    data.histories?.map((each) => historyCard(each, openRun)),
    data.coverage?.map(coverageCard),
    runs.length > 1 && el("label.chooser", "Show ", chooser),
    view,
    data.notes?.map((note) => el("p.quiet", note)),
  ),
);
followAddress();
showLabels();
addEventListener("hashchange", followAddress);
addEventListener("keydown", (event) => {
  if (!browser || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "Escape") return (event.preventDefault(), browser.clear());
  if (event.target.matches("input, select")) return;
  if (event.key === "/") (event.preventDefault(), browser.search.focus());
  if (event.key === "j" || event.key === "k") {
    browser.move(event.key === "j" ? 1 : -1);
    browser.element.scrollIntoView({ block: "nearest" });
  }
});
document.querySelector("header .download").addEventListener("click", downloadLabels);
document.getElementById("skip").addEventListener("click", () => browser.element.focus());
document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const isDark =
    (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  root.dataset.theme = isDark ? "light" : "dark";
});
