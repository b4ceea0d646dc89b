"""The HTML report, in real Chromium and Firefox."""

from urllib.parse import urlsplit

import pytest
from rigs import refunds
from rigs.fake_model import completion, messages_of
from rigs.pages import names, selected
from rigs.refunds import Refunds

pytestmark = [pytest.mark.server, pytest.mark.xdist_group("browser")]
HOSTILE = (
    "</script><img src=x onerror=\"document.title='taken'\"><a href=//x.invalid>a</a>"
    "<!-- \x1b[2J \u202e ##[error]"
)
KEY = "sk-made-up-0123456789abcdefghij"


def test_verdict_chart_and_blamed_words(blocked, opened):
    page = opened(blocked, "check")
    assert page.get_by_role("heading", level=1).inner_text() == "Blocked: false improvement"
    fraud = page.get_by_role("row").filter(has_text="fraud")
    assert fraud.get_by_role("cell").all_inner_texts()[:2] == ["4/4", "0/4"]
    assert "Lowest allowed: 90%" in fraud.get_by_role("img").get_attribute("aria-label")
    assert page.locator("#edit mark").all_inner_texts() == ["card => cards"]
    page.get_by_text("Show the patch").click()
    assert page.locator(".patch").inner_text().startswith(("diff --git", "--- a/prompt.md"))


def test_filters_and_search(blocked, opened):
    page = opened(blocked, "check")
    assert names(page) == [f"fraud-{n}" for n in range(1, 5)]
    page.get_by_role("button", name="fixed 6").click()
    assert {name.split("-")[0] for name in names(page)} == {"cards"}
    page.get_by_role("button", name="changed 10").click()
    page.get_by_label("Category", exact=True).select_option("fraud")
    page.get_by_label("Search").fill("STOLEN (3)")
    assert names(page) == ["fraud-3"]
    page.get_by_label("Search").fill("no such words")
    assert "No case matches" in page.locator(".detail").inner_text()


def test_keyboard_and_link_to_a_case(blocked, opened):
    page = opened(blocked, "check")
    for key in "jjk":
        page.keyboard.press(key)
    assert selected(page) == "fraud-2"
    page.locator(".cases [aria-current]").focus()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowDown")
    assert selected(opened(blocked, "check", anchor=f"#{urlsplit(page.url).fragment}")) == "fraud-4"
    page.keyboard.press("/")
    page.keyboard.type("j")
    assert page.get_by_label("Search").input_value() == "j"
    assert selected(opened(blocked, "check", anchor="#case=billing-2")) == "billing-2"


def test_answers_are_formatted_and_compared_word_by_word(project, server, opened):
    def answer(call):
        days = "ten" if "slow" in messages_of(call)[0]["content"] else "five"
        return f'{{"id":12345678901234567890,"text":"It takes {days} days."}}'

    server.intercept = answer
    project.write_cases(
        [{"id": "a", "query": "When?", "expected_patterns": "five", "must_not_contain": "never"}]
    )
    project.commit()
    project.write("prompt.md", "Be slow.")
    page = opened(project, "check")
    assert [page.locator(f".answer {tag}").all_inner_texts() for tag in ("del", "ins")] == [["five"], ["ten"]]
    after = page.locator("[data-side='1']")
    assert '{\n  "id": 12345678901234567890,\n' in after.locator(".answer").inner_text()
    assert [sign.get_attribute("aria-label") for sign in after.locator(".sign").all()] == ["fail", "pass"]
    page.get_by_text("Trace").click()
    page.locator(".trace").get_by_text("Be slow.").wait_for()
    after.get_by_label("Sample 2: fail").click()
    assert after.get_by_label("Sample 2: fail").get_attribute("aria-pressed") == "true"


def test_labels_survive_a_reload_and_are_downloaded_as_calibrate_reads_them(project, server, opened):
    server.intercept = lambda call: "It fits.\nyes" if call.body["model"] == "judge" else None
    checks = [{"judge": "Is a team"}, {"grounded_in": True}, {"same_meaning_as": "fraud"}]
    project.configure(judge={**project.model, "name": "judge"}, checks=checks)
    page = opened(project, "check", "--all")
    after = page.locator("[data-side='1']")
    assert "The judge's grade: pass. It fits." in after.inner_text()
    for number, label in enumerate(("Wrong", "Right", "Right")):
        after.get_by_role("button", name=label).nth(number).click()
    with page.expect_download() as download:
        page.reload()
        after.get_by_role("button", name="Download 3 labels").first.click()
    download.value.save_as(project.root / "labels.jsonl")
    measured = project.promptreg("calibrate", "labels.jsonl", "--format", "json").report["checks"]
    assert {each["check"]: len(each["disagreements"]) for each in measured} == {
        "judge": 1,
        "grounded_in": 0,
        "same_meaning_as": 0,
    }


def test_hostile_text_stays_text_and_secrets_are_redacted(project, server, opened, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    server.intercept = lambda call: completion(call, f"{HOSTILE} {KEY}", tool=(HOSTILE, {HOSTILE: KEY}))
    case = {
        "id": HOSTILE,
        "category": HOSTILE,
        "query": HOSTILE,
        "vars": {"v": KEY},
        "must_not_contain": KEY + "!",
    }
    project.write_cases([case])
    project.commit()
    project.write("prompt.md", f"{HOSTILE} {KEY}")
    page = opened(project, "check")
    for summary in page.locator("summary").all():
        summary.click()
    assert "</script><img src=x" in page.locator(".answer").first.inner_text()
    assert (page.locator("main img, main a, main script").count(), "taken" in page.title()) == (0, False)
    assert KEY not in page.content()
    assert {"\x1b", "\u202e"}.isdisjoint(page.locator("main").inner_text())


def test_the_policy_stops_a_script_that_got_in(blocked, browser, tmp_path):
    written = blocked.promptreg("check", "--format", "html").out
    (file := tmp_path / "page.html").write_text(
        written.replace("</main>", "<script>document.title = 1</script></main>")
    )
    with browser.new_page() as page:
        page.goto(file.as_uri())
        assert page.title().startswith("Blocked")


def test_ten_thousand_cases_keep_the_document_small(project, server, opened):
    project.write_cases(
        [
            {"id": n, "category": f"c{n % 40}", "query": f"stolen {n}", "expected": "fraud"}
            for n in range(10_000)
        ]
    )
    project.configure(model={"concurrency": 16})
    project.commit()
    page = opened(project, "check", "--all", anchor="#case=7777")
    assert (selected(page), page.locator("*").count() < 1500) == ("7777", True)
    page.get_by_label("Search").fill("stolen 9999")
    assert names(page) == ["9999"]


def test_nothing_overflows_a_phone_and_both_themes_apply(blocked, opened):
    page = opened(blocked, "check")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.locator("html").evaluate("root => root.scrollWidth") <= 360
    colours = set()
    for _ in ("light", "dark"):
        page.get_by_role("button", name="Light / dark").click()
        colours.add(page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor"))
    assert len(colours) == 2


def test_conversation_shows_its_transcript_with_the_failed_turn_marked(blank, server, opened):
    Refunds(blank, server, "prompt").add_to_prompt(refunds.HARMFUL)
    page = opened(blank, "check")
    page.get_by_text("flow", exact=True).first.click()
    transcript = page.locator("dl.transcript").last
    assert all(query in transcript.inner_text() for query in refunds.QUERIES)
    assert "refund(order=" in transcript.locator(".failed").last.inner_text()
