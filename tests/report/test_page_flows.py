"""What a reviewer does on the page, step by step, in real Chromium and Firefox."""

from urllib.parse import urlsplit

import pytest
from rigs import toy_model
from rigs.fake_model import completion, messages_of
from rigs.pages import names, selected

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("browser flows")]
PHONE = {"width": 360, "height": 740}
IS_IN_VIEW = """async mark => {
  for (const frame of [1, 2]) await new Promise(requestAnimationFrame);
  const [own, box] = [mark, mark.closest("pre")].map((each) => each.getBoundingClientRect());
  return own.top >= box.top && own.top < box.bottom;
}"""


def fits_a_phone(page):
    page.set_viewport_size(PHONE)
    return page.locator("html").evaluate("root => root.scrollWidth") <= PHONE["width"]


def verdict(page):
    return page.locator(".verdict :is(h1, h2)").inner_text()


def pressed(page, name):
    return [each.get_attribute("aria-pressed") for each in page.get_by_role("button", name=name).all()]


@pytest.fixture
def judged(project, server):
    """Both sides give the same answer, and the judge passes it."""
    server.intercept = lambda call: "It fits.\nyes" if call.body["model"] == "judge" else None
    project.configure(judge={**project.model, "name": "judge"}, checks=[{"judge": "Is a team"}])
    project.commit()
    return project


def test_identical_answers_share_a_label_that_a_second_click_keeps(judged, opened):
    page = opened(judged, "check", "--all")
    for side in (0, 1):
        page.get_by_role("button", name="Right").nth(side).click()
        assert pressed(page, "Right") == ["true", "true"]
    page.reload()
    assert pressed(page, "Right") == ["true", "true"]
    page.get_by_role("button", name="Clear").first.click()
    assert (pressed(page, "Right"), page.get_by_role("button", name="Download").count()) == (["false"] * 2, 0)


def test_browser_that_keeps_nothing_says_so(judged, opened):
    page = opened(judged, "check", "--all")
    page.locator("html").evaluate("() => { Storage.prototype.setItem = () => { throw Error(); }; }")
    page.get_by_role("button", name="Wrong").first.click()
    assert pressed(page, "Wrong") == ["true", "true"]
    assert page.get_by_text("cannot keep labels").first.is_visible()


def test_judged_case_shows_its_source_and_both_opinions(project, server, opened):
    asked = []

    def model(call):
        sent = str(messages_of(call))
        if call.body["model"] != "judge":
            return "In five days." if "briefly" in sent else "It takes five days."
        is_first_look = "In five days." in sent and (not asked or asked[0] == sent)
        asked.extend([sent] * is_first_look)
        return "Too short to tell.\nno" if is_first_look else "It fits.\nyes"

    server.intercept = model
    case = {"id": "a", "query": "When?", "vars": {"faq": "Refunds take 5 days."}}
    project.write_cases([case | {"checks": [{"grounded_in": "faq"}]}])
    project.configure(judge={**project.model, "name": "judge"})
    project.commit()
    project.write("prompt.md", "Answer briefly.")
    shown = opened(project, "check").locator("[data-side='1']").inner_text()
    for text in ("Refunds take 5 days.", "first grade: fail. Too short to tell.", "this counts as a pass"):
        assert text in shown


def test_tested_instruction_leads_to_the_cases_that_protect_it(project, opened):
    page = opened(project, "coverage")
    assert page.locator(".prompt").text_content() == toy_model.BASELINE
    assert page.locator(".instruction.untested").all_inner_texts() == ["Route the message."]
    page.get_by_role("button", name="stolen => fraud").click()
    assert [each.split("-")[0] for each in page.locator(".witness > h3").all_inner_texts()] == ["fraud"] * 4
    first = page.locator(".witness").first
    assert first.locator(".answer").all_inner_texts() == ["fraud", "unknown"]
    assert [each[:7] for each in first.locator("h4").all_inner_texts()] == ["With it", "Without"]
    assert fits_a_phone(page)


@pytest.mark.parametrize(
    ("before", "after", "lead"),
    [
        ("Be very calm and clear.", "Be very calm and very clear.", "Be very calm and "),
        ("Be very calm and very clear.", "Be very calm and clear.", "Be very calm and "),
    ],
)
def test_blame_outlines_the_word_that_changed(project, server, opened, before, after, lead):
    server.intercept = lambda call: "wrong" if after in messages_of(call)[0]["content"] else None
    project.write("prompt.md", f"{before}\n{toy_model.BASELINE}")
    project.commit()
    project.write("prompt.md", f"{after}\n{toy_model.BASELINE}")
    mark = opened(project, "check").locator("#edit mark")
    assert (mark.inner_text(), mark.evaluate("mark => mark.previousSibling.data")) == ("very", lead)


def test_search_finds_a_passing_case_first_and_escape_clears_it(project, opened):
    project.write_cases(toy_model.cases(3)[::-1])
    project.commit()
    project.write("prompt.md", toy_model.FALSE_IMPROVEMENT)
    page = opened(project, "check")
    broken = names(page)
    page.get_by_label("Search").fill("billing-1")
    assert names(page) == ["billing-1", "billing-12", "billing-11", "billing-10"]
    page.keyboard.press("Escape")
    assert (page.get_by_label("Search").input_value(), names(page)) == ("", broken)


def test_reload_keeps_the_view_and_a_dead_link_gets_a_message(blocked, opened):
    blocked.commit()
    page = opened(blocked, "compare", "HEAD~", "HEAD", "HEAD~", "HEAD~")
    page.get_by_label("Show").select_option(index=2)
    page.reload()
    assert (verdict(page), page.get_by_label("Show").evaluate("list => list.selectedIndex")) == ("Passed", 2)
    page.get_by_role("button", name="failing").click()
    page.get_by_label("Search").fill("(2)")
    page.get_by_role("button", name="failing").click()
    page.reload()
    assert (names(page), pressed(page, "failing")) == (["cards-2"], ["true"])
    page = opened(blocked, "compare", "HEAD~", "HEAD", anchor="#case=gone-1")
    assert "no case called" in page.get_by_role("alert").inner_text()
    assert page.locator(".cases [aria-current]").count() == 0
    page = opened(blocked, "compare", "HEAD~", "HEAD", anchor="#run=v9&case=fraud-2")
    assert 'nothing called "v9"' in page.get_by_role("alert").inner_text()


def test_passed_checks_say_what_holds(project, server, opened):
    server.intercept = lambda call: completion(call, "Done.", tool=("look_up", {}))
    checks = [
        ({"called": "refund", "not": True}, "never called refund"),
        ({"called": "delete", "times": 0}, "never called delete"),
        ({"called": "look_up", "times": 1}, "called look_up once"),
        ({"called": "look_up", "times": 0, "not": True}, "called look_up"),
        ({"must_not_contain": "sorry"}, "must_not_contain: sorry"),
        ({"any_of": "sorry", "not": True}, "not any_of: sorry"),
    ]
    project.write_cases([{"query": "Hi", "checks": [check for check, _ in checks]}])
    rows = opened(project, "check").locator("[data-side='1'] .checks .good > div")
    assert rows.all_inner_texts() == [text for _, text in checks]


@pytest.mark.parametrize("lines", [300, 3000])
def test_long_answers_and_traces_open_at_their_difference(project, server, opened, lines):
    start = "".join(f"This is line {number}.\n" for number in range(lines))
    server.intercept = lambda call: (
        start + ("Refused" if "strict" in messages_of(call)[0]["content"] else "Granted")
    )
    project.write_cases([{"id": "a", "query": "May I?", "expected_patterns": "Granted"}])
    project.write("prompt.md", f"{start}Be kind")
    project.commit()
    project.write("prompt.md", f"{start}Be strict")
    page = opened(project, "check", "--no-blame")
    page.get_by_text("Trace").click()
    for place, text in ((".answer del", "Granted"), (".answer ins", "Refused"), (".trace ins", "strict")):
        assert page.locator(place).inner_text() == text
        assert page.locator(place).evaluate(IS_IN_VIEW)


def test_compare_gives_every_verdict_and_opens_at_the_best(project, opened):
    for name, text in {
        "a": toy_model.BASELINE,
        "b": toy_model.FALSE_IMPROVEMENT,
        "c": toy_model.REPAIR,
    }.items():
        project.write(f"{name}.md", text)
    page = opened(project, "compare", "--prompts", "a.md", "b.md", "c.md")
    assert page.locator(".conclusion").inner_text().startswith("Best: c,")
    assert page.locator(".versions .badge").all_inner_texts() == ["Blocked: false improvement", "Improved"]
    assert verdict(page) == "Improved"
    page.get_by_role("button", name="b", exact=True).click()
    assert (verdict(page), selected(page), fits_a_phone(page)) == (
        "Blocked: false improvement",
        "fraud-1",
        True,
    )


@pytest.mark.parametrize("commits", [8, 26])
def test_history_charts_each_category_with_the_pin_and_leads_to_each_commit(project, opened, commits):
    project.promptreg("pin")
    for number in range(2, commits + 1):
        project.write(
            "prompt.md", f"Version {number}.\n{toy_model.REGRESSION if number > 5 else toy_model.BASELINE}"
        )
        project.commit(f"Version {number}")
    page = opened(project, "history", "-n", commits)
    fraud = page.locator(".trend").filter(has_text="fraud")
    assert "4 \u2192 0 of 4 cases; pinned at 4" in fraud.inner_text()
    assert (fraud.locator(".commit").count(), fraud.locator(".pin").count(), fits_a_phone(page)) == (
        commits,
        1,
        True,
    )
    fraud.locator(".commit:has(.bad)").click()
    page.reload()
    assert verdict(page) == "Blocked: regression"
    assert "Version 6" in page.locator(".commits [aria-current='true']").inner_text()
    assert project.git("rev-parse", f"HEAD~{commits - 6}")[:7] in urlsplit(page.url).fragment


def test_patch_that_is_selected_by_hand_applies(blocked, opened):
    blocked.write("prompt.md", toy_model.FALSE_IMPROVEMENT.replace("Route", "Please route"))
    page = opened(blocked, "check")
    page.get_by_text("Show the patch").click()
    page.locator(".patch").click()
    page.keyboard.press("ControlOrMeta+C")
    page.locator("main").evaluate("main => main.prepend(document.createElement('textarea'))")
    page.locator("textarea").focus()
    page.keyboard.press("ControlOrMeta+V")
    blocked.write("repair.patch", page.locator("textarea").input_value())
    blocked.git("apply", "repair.patch")
    assert blocked.check().verdict == "pass"


def test_banner_names_a_fallen_category_that_is_not_critical(project, opened):
    project.configure(critical=["billing"])
    project.commit()
    project.write("prompt.md", toy_model.REGRESSION)
    banner = opened(project, "check").locator(".verdict").inner_text()
    assert ("fraud fell from 4/4 to 0/4" in banner, banner.lower().count("overall")) == (True, 1)
