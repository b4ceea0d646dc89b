"""Reads the list of cases on the report's page."""


def names(page):
    return page.locator(".cases b").all_inner_texts()


def selected(page):
    return page.locator(".cases [aria-current] b").inner_text()
