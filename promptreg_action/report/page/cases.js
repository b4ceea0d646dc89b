const PAGE_SIZE = 50;
const FILTERS = {
  all: () => true,
  broken: (each) => each.broken,
  fixed: (each) => each.fixed,
  changed: (each) =>
    each.before &&
    (each.before[0].text !== each.after[0].text ||
      `${JSON.stringify(each.before[0].calls)}` !== `${JSON.stringify(each.after[0].calls)}`),
  flaky: (each) => each.flaky,
  failing: (each) => each.after[0].status === "fail",
  errors: (each) => [...(each.before ?? []), ...each.after].some((outcome) => outcome.status === "error"),
};

function searchable(each) {
  const outcomes = [...(each.before ?? []), ...each.after];
  const said = outcomes.flatMap((o) => [textOf(o.text), o.calls && JSON.stringify(o.calls), o.failed, o.error]);
  return (each.searchable ??= [each.id, each.category, each.query, ...said].join("\n").toLowerCase());
}

// Only one page of the list is in the document at a time, so the number of cases hardly matters.
function caseBrowser(cases, onSelect) {
  const state = { filter: cases.some(FILTERS.broken) ? "broken" : "all", shown: [], index: 0 };
  const groups = [...new Set(cases.flatMap((each) => [each.category, ...(each.slices ?? [])]))];
  const category = el(
    "select",
    { "aria-label": "Category", onchange: () => refresh() },
    el("option", { value: "" }, "All categories"),
    groups.map((name) => el("option", { value: name }, name)),
  );
  const search = el("input", {
    type: "search",
    "aria-label": "Search",
    placeholder: "Search queries and answers",
    oninput: () => refresh(),
  });
  const chips = Object.keys(FILTERS).map((name) =>
    el("button.chip", { type: "button", value: name, onclick: () => refresh(name) }),
  );
  const [items, detail] = [
    el("ul.cases", { "aria-label": "Cases" }),
    el("article.detail", { "aria-label": "The selected case" }),
  ];
  const position = el("span", { role: "status" });
  const turn = (text, step) => el("button", { type: "button", onclick: () => move(step) }, text);
  const pager = el("div.pager", turn("Previous", -1), position, turn("Next", 1));

  function refresh(filter = state.filter, wanted = state.shown[state.index]) {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const isIn = (each) => !category.value || each.category === category.value || each.slices?.includes(category.value);
    const found = cases.filter((each) => isIn(each) && words.every((word) => searchable(each).includes(word)));
    for (const chip of chips) {
      const count = found.filter(FILTERS[chip.value]).length;
      chip.textContent = `${chip.value} ${count.toLocaleString("en")}`;
      chip.setAttribute("aria-pressed", chip.value === filter);
    }
    Object.assign(state, { filter, shown: found.filter(FILTERS[filter]) });
    select(Math.max(0, state.shown.indexOf(wanted)));
  }

  function select(index) {
    const [current, first] = [state.shown[(state.index = index)], index - (index % PAGE_SIZE)];
    const hadFocus = items.contains(document.activeElement);
    const rows = state.shown.slice(first, first + PAGE_SIZE).map((each, n) => {
      const attributes = {
        type: "button",
        "aria-current": each === current && "true",
        tabindex: each === current ? 0 : -1,
        onclick: () => select(first + n),
      };
      return el(
        "li",
        el(
          "button",
          attributes,
          el("span.name", el("b", each.id), caseBadges(each)),
          el("span.quiet", { dir: "auto" }, each.query.slice(0, 200)),
        ),
      );
    });
    const more =
      state.shown.length > first + PAGE_SIZE &&
      el("li", el("button.link", { type: "button", onclick: () => select(first + PAGE_SIZE) }, "Show the next cases"));
    items.replaceChildren(...rows, ...(more ? [more] : []));
    detail.replaceChildren(el("div", current ? caseDetail(current) : el("p.quiet", "No case matches.")));
    position.textContent = current
      ? `${(index + 1).toLocaleString("en")} of ${plural(state.shown.length, "case")}`
      : "0 cases";
    const button = items.querySelector("[aria-current]");
    if (button) items.scrollTop = button.offsetTop - items.clientHeight / 3;
    if (hadFocus) button?.focus({ preventScroll: true });
    onSelect(current);
  }

  function move(step) {
    if (state.shown[state.index + step]) select(state.index + step);
  }

  items.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) (event.preventDefault(), move(step));
  });
  const element = el(
    "section.card",
    { id: "cases", tabindex: -1 },
    el(
      "div.titled",
      el("h2", "Cases"),
      el("span.quiet.keys", el("kbd", "j"), " next ", el("kbd", "k"), " previous ", el("kbd", "/"), " search"),
    ),
    el("div.toolbar", el("div", { role: "group", "aria-label": "Filter" }, chips), category, search),
    el("div.browser", el("nav", { "aria-label": "Cases" }, items, pager), detail),
  );
  return {
    element,
    move,
    search,
    current: () => state.shown[state.index],
    open(id) {
      const wanted = cases.find((each) => each.id === id);
      if (wanted) category.value = search.value = "";
      refresh(wanted && !FILTERS[state.filter](wanted) ? "all" : state.filter, wanted);
      if (wanted) element.scrollIntoView();
    },
    showCategory(name) {
      category.value = name;
      refresh(cases.some((each) => each.category === name && FILTERS[state.filter](each)) ? state.filter : "all");
      element.focus();
    },
  };
}
