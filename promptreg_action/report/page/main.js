const runs = data.runs ?? [];
const view = el("div");
const chooser = el(
  "select",
  { onchange: () => show(runs[chooser.selectedIndex]) },
  runs.map((run) => el("option", `${run.name} \u2013 ${run.title}`)),
);
let browser = null;

function show(run, caseId) {
  chooser.selectedIndex = runs.indexOf(run);
  const remember = (testCase) =>
    history.replaceState(
      null,
      "",
      `#${new URLSearchParams({ run: run.name, ...(testCase && { case: testCase.id }) })}`,
    );
  let isOpen = false; // the address names a case only once the reader has chosen one
  browser = run.cases.length ? caseBrowser(run.cases, (testCase) => isOpen && remember(testCase)) : null;
  const charts = run.charts.map((each) => chart(each, (name) => browser.showCategory(name)));
  view.replaceChildren(
    el(
      "div",
      verdictBanner(run),
      el("div.columns", el("div", charts), findings(run)),
      promptDiff(run),
      browser?.element,
    ),
  );
  browser?.open(caseId);
  browser?.element.addEventListener(
    "click",
    (event) => event.target.closest(".titled button") && remember(browser.current()),
    true,
  );
  isOpen = true;
  document.getElementById("skip").hidden = !browser;
}

function followAddress() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  const gravest = runs.find((run) => run.tone === "bad") ?? runs[0];
  if (runs.length) show(runs.find((run) => run.name === wanted.get("run")) ?? gravest, wanted.get("case"));
}

document.getElementById("page").append(
  el(
    "div",
    (data.overviews || !runs.length) && el("h1", data.heading),
    data.overviews?.map(overview),
    data.coverage?.map(coverageCard),
    runs.length > 1 && el("label.chooser", "Show ", chooser),
    view,
    data.notes?.map((note) => el("p.quiet", note)),
  ),
);
followAddress();
addEventListener("hashchange", followAddress);
addEventListener("keydown", (event) => {
  if (!browser || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) return event.key === "Escape" && browser.element.focus();
  if (event.key === "/") (event.preventDefault(), browser.search.focus());
  if (event.key === "j" || event.key === "k") {
    browser.move(event.key === "j" ? 1 : -1);
    browser.element.scrollIntoView({ block: "nearest" });
  }
});
document.getElementById("download").addEventListener("click", downloadLabels);
document.getElementById("skip").addEventListener("click", () => browser.element.focus());
document.getElementById("theme").addEventListener("click", () => {
  const root = document.documentElement;
  const isDark =
    (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light")) === "dark";
  root.dataset.theme = isDark ? "light" : "dark";
});
