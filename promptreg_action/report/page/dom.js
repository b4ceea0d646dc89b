// All text enters the page through el(), as text nodes. Nothing is ever parsed as HTML.
const data = JSON.parse(document.getElementById("data").textContent);
const UNSAFE = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const [SVG, DRAWN] = ["http://www.w3.org/2000/svg", new Set(["svg", "polyline"])];

// `name` is a tag with optional classes, as in "p.quiet". A first child that is a plain object holds attributes.
function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = DRAWN.has(tag) ? document.createElementNS(SVG, tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) element.append(child);
    else if (child || child === 0) element.append(visible(String(child)));
  }
  return element;
}

function visible(text) {
  return text.replace(UNSAFE, (letter) => "\\u" + letter.charCodeAt(0).toString(16).padStart(4, "0"));
}

const textOf = (number) => data.texts[number] ?? "";
const list = (lines) =>
  el(
    "ul.lines",
    lines.map((line) => el("li", line)),
  );
const badge = (text, tone) => el(`span.badge.${tone}`, text);
const notice = (text) => el("p.notice.doubtful", { role: "alert" }, text);
const plural = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// Its content is made when it is first opened.
function fold(summary, content, isOpen = false) {
  const details = el("details", { open: isOpen && "" }, el("summary", summary));
  const fill = () => details.append(el("div", content()));
  if (isOpen) fill();
  else details.addEventListener("toggle", fill, { once: true });
  return details;
}

function styled(element, style) {
  Object.assign(element.style, style);
  return element;
}

// JSON is indented by its tokens, since parsing it would round large numbers and drop repeated keys.
function formatted(text) {
  try {
    if (!/^\s*[[{]/.test(text) || !JSON.parse(text)) return text;
  } catch {
    return text;
  }
  let depth = 0;
  const line = (step) => "\n" + "  ".repeat(Math.min((depth += step), 20));
  return text.replace(/"(?:[^"\\]|\\.)*"|[[{]\s*[\]}]|[[\]{},:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return token + line(1);
    if (token === "}" || token === "]") return line(-1) + token;
    return token === "," ? token + line(0) : token === ":" ? ": " : token.trim();
  });
}

function copyButton(label, text) {
  const button = el("button", { type: "button", "aria-live": "polite" }, label);
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(typeof text === "function" ? text() : text);
      button.textContent = "Copied";
    } catch {
      button.textContent = "The browser refused; select the text instead";
    }
    setTimeout(() => (button.textContent = label), 2000);
  });
  return button;
}
