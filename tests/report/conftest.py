import os

import pytest
from rigs import needs, toy_model


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def any_browser(request, playwright):
    if request.param == "chromium":
        yield request.getfixturevalue("browser")
        return
    needs.unless("PROMPTREG_TEST_FIREFOX" in os.environ, "needs Firefox: run scripts/test.py --all")
    # No name resolves, so the browser reaches nothing of its own accord.
    firefox = playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=os.environ["PROMPTREG_TEST_FIREFOX"],
        firefox_user_prefs={"network.dns.disabled": True},
    )
    yield firefox
    firefox.close()


@pytest.fixture
def opened(any_browser, tmp_path):
    """Every page must work with no error, and request nothing but itself."""
    context, problems = any_browser.new_context(), []
    context.set_default_timeout(20_000)
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("console", lambda message: message.type == "error" and problems.append(message.text))
    context.on(
        "request", lambda request: request.url.startswith(("file:", "blob:")) or problems.append(request.url)
    )

    def open_page(project, *arguments, anchor=""):
        (file := tmp_path / "page.html").write_bytes(
            project.promptreg(*arguments, "--format", "html").out.encode()
        )
        page = context.new_page()
        page.goto(file.as_uri() + anchor)
        return page

    yield open_page
    context.close()
    assert problems == []


@pytest.fixture
def blocked(project):
    project.write("prompt.md", toy_model.FALSE_IMPROVEMENT)
    return project
