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
// `onChange` is given the choices that the reader has made. `linkTo` makes an address of such choices.
function caseBrowser(cases, onChange, linkTo) {
  const usualFilter = cases.some(FILTERS.broken) ? "broken" : "all";
  const state = { filter: usualFilter, filterBeforeSearch: null, shown: [], index: 0 };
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
    placeholder: "Search ids, queries and answers",
    oninput: () => searchAgain(),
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

  // A search looks through all cases, and the filter comes back once the search is cleared.
  function searchAgain() {
    const [isSearching, earlier] = [Boolean(search.value.trim()), state.filterBeforeSearch];
    state.filterBeforeSearch = isSearching ? (earlier ?? state.filter) : null;
    if (isSearching) refresh(earlier ? state.filter : "all", null);
    else refresh(earlier ?? state.filter, null);
  }

  function matching() {
    const typed = search.value.trim().toLowerCase();
    const words = typed.split(/\s+/).filter(Boolean);
    const isNamed = (each) => each.id.toLowerCase() === typed;
    const isIn = (each) => !category.value || each.category === category.value || each.slices?.includes(category.value);
    const fits = (each) => isIn(each) && words.every((word) => searchable(each).includes(word));
    return [...cases.filter(isNamed), ...cases.filter((each) => !isNamed(each) && fits(each))];
  }

  function choices() {
    const filter = state.filter === usualFilter ? "" : state.filter;
    return { case: state.shown[state.index]?.id, filter, category: category.value, search: search.value };
  }

  function refresh(filter = state.filter, wanted = state.shown[state.index]) {
    const found = matching();
    for (const chip of chips) {
      const count = found.filter(FILTERS[chip.value]).length;
      chip.textContent = `${chip.value} ${count.toLocaleString("en")}`;
      chip.setAttribute("aria-pressed", chip.value === filter);
    }
    Object.assign(state, { filter, shown: found.filter(FILTERS[filter]) });
    select(Math.max(0, state.shown.indexOf(wanted)));
  }

  // With an index of -1, no case is selected.
  function select(index, instead = el("p.quiet", "No case matches.")) {
    const [current, first] = [state.shown[(state.index = index)], index - (index % PAGE_SIZE)];
    const hadFocus = items.contains(document.activeElement);
    const rows = state.shown.slice(first, first + PAGE_SIZE).map((each, n) => {
      const attributes = {
        type: "button",
        "aria-current": each === current && "true",
        tabindex: first + n === Math.max(index, 0) ? 0 : -1,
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
    const link = copyButton("Copy a link", () => linkTo(choices()));
    const title = current && el("div.titled", el("h3", current.id, caseBadges(current)), link);
    detail.replaceChildren(el("div", current ? [title, caseDetail(current)] : instead));
    position.textContent = `${current ? `${(index + 1).toLocaleString("en")} of ` : ""}${plural(state.shown.length, "case")}`;
    const button = items.querySelector("[aria-current]");
    if (button) items.scrollTop = button.offsetTop - items.clientHeight / 3;
    if (hadFocus) button?.focus({ preventScroll: true });
    onChange(choices());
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
    clear() {
      category.value = search.value = "";
      searchAgain();
      element.focus();
    },
    open(address) {
      const wanted = cases.find((each) => each.id === address.case);
      category.value = groups.includes(address.category) ? address.category : "";
      search.value = address.search ?? "";
      state.filterBeforeSearch = search.value ? usualFilter : null;
      if (wanted && !matching().includes(wanted)) category.value = search.value = "";
      const filter = Object.hasOwn(FILTERS, address.filter) ? address.filter : usualFilter;
      refresh(wanted && !FILTERS[filter](wanted) ? "all" : filter, wanted);
      if (address.case && !wanted) select(-1, notice(`This report has no case called "${address.case}".`));
      if (address.case) element.scrollIntoView();
    },
    showCategory(name) {
      category.value = name;
      refresh(cases.some((each) => each.category === name && FILTERS[state.filter](each)) ? state.filter : "all");
      element.focus();
    },
  };
}
