"""What a rendered page shows."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.prose = ""  # the text outside code
        self._elements = []
        self._open = []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self._elements.append([tag, ""])
        if tag not in ("img", "br", "hr"):
            self._open.append(self._elements[-1])

    def handle_endtag(self, tag):
        if self._open and self._open[-1][0] == tag:
            self._open.pop()

    def handle_data(self, text):
        for element in self._open:
            element[1] += text
        if all(tag != "code" for tag, _ in self._open):
            self.prose += text

    def texts(self, wanted):
        return [text for tag, text in self._elements if tag == wanted]

    def rows(self):
        rows = []
        for tag, text in self._elements:
            if tag == "tr":
                rows.append([])
            elif tag in ("td", "th"):
                rows[-1].append(text)
        return rows
