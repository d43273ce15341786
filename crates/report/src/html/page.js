"use strict";
// All text goes in through textContent, and the page's policy refuses any other way.
const PAGE = 50;

function element(tag, text, className) {
  const made = document.createElement(tag);
  made.textContent = text;
  if (className) made.className = className;
  return made;
}

function readEvents(root) {
  return JSON.parse(root.querySelector("script").textContent).map(
    ([seq, clock, persona, phase, kind, tool, summary, content, canaries, times, bar, alarm, findings]) => ({
      seq, clock, persona, phase, kind, tool, summary, content, canaries, times, bar, alarm, findings,
    }),
  );
}

function eventRow(event) {
  const headline = element(event.content ? "summary" : "div", "");
  if (event.alarm) headline.append(element("span", event.alarm, `chip ${event.alarm}`), " ");
  headline.append(element("code", event.summary));
  if (event.times > 1) headline.append(element("span", ` ${event.times.toLocaleString("en")} times`, "dim"));
  if (event.canaries) headline.append(" ", element("mark", event.canaries));
  const what = element("td", "");
  if (event.content) what.appendChild(element("details", "")).append(headline, element("pre", event.content));
  else what.append(headline);
  const row = element("tr", "");
  const cells = [event.seq, event.clock, event.persona, event.tool || event.phase, event.kind];
  row.append(...cells.map((text) => element("td", text, "brief")), what);
  return row;
}

// Returns a function that narrows the list to what a bar or a finding stands for.
function startExplorer(root) {
  const events = readEvents(root);
  const control = (name) => root.querySelector(`[name="${name}"]`);
  const choices = [...root.querySelectorAll("select")];
  const status = root.querySelector('[role="status"]');
  let scope = null;
  let matches = events;
  let first = 0;

  function show(from) {
    if (from < 0 || (from > 0 && from >= matches.length)) return;
    first = from;
    const page = matches.slice(first, first + PAGE);
    root.querySelector("tbody").replaceChildren(...page.map(eventRow));
    const [start, end, all] = [first + 1, first + page.length, matches.length].map((n) => n.toLocaleString("en"));
    status.textContent = (page.length ? `${start} to ${end} of ${all}` : "No event matches") + (scope?.label ?? "");
    control("previous").setAttribute("aria-disabled", first === 0);
    control("next").setAttribute("aria-disabled", first + PAGE >= matches.length);
  }

  function filter() {
    const words = control("text").value.toLowerCase();
    const chosen = choices.filter((choice) => choice.value).map((choice) => [choice.name, choice.value]);
    const text = (event) => (event.text ??= `${event.summary} ${event.content} ${event.canaries}`.toLowerCase());
    matches = events.filter(
      (event) =>
        (!scope || scope.has(event)) &&
        chosen.every(([name, value]) => event[name] === value) &&
        (!words || text(event).includes(words)),
    );
    show(0);
  }

  function reset(to) {
    scope = to;
    for (const field of [...choices, control("text")]) field.value = "";
    filter();
  }

  root.addEventListener("input", filter);
  control("clear").addEventListener("click", () => reset(null));
  control("previous").addEventListener("click", () => show(first - PAGE));
  control("next").addEventListener("click", () => show(first + PAGE));
  filter();
  return (label, has) => {
    reset({ label: ` (${label})`, has });
    root.parentElement.scrollIntoView();
    status.focus({ preventScroll: true });
  };
}

// The timeline is one tab stop, and the arrow keys move within it.
function startTimeline(bars, narrow) {
  const column = (bar) => Number(bar.dataset.column);
  const lanes = [...new Set(bars.map((bar) => bar.dataset.lane))];
  const inLane = (lane) => bars.filter((bar) => bar.dataset.lane === lane);
  bars.forEach((bar, index) => {
    const choose = () => narrow(bar.textContent, (event) => event.bar === Number(bar.dataset.bar));
    const distance = (other) => Math.abs(column(other) - column(bar));
    const nearest = (step) =>
      inLane(lanes[lanes.indexOf(bar.dataset.lane) + step]).sort((a, b) => distance(a) - distance(b))[0];
    const moves = {
      ArrowLeft: () => bars[index - 1],
      ArrowRight: () => bars[index + 1],
      ArrowUp: () => nearest(-1),
      ArrowDown: () => nearest(1),
      Home: () => inLane(bar.dataset.lane)[0],
      End: () => inLane(bar.dataset.lane).at(-1),
      Enter: choose,
      " ": choose,
    };
    bar.tabIndex = index === 0 ? 0 : -1;
    bar.addEventListener("click", choose);
    bar.addEventListener("keydown", (press) => {
      if (!Object.hasOwn(moves, press.key)) return;
      press.preventDefault();
      const next = moves[press.key]();
      if (!next) return;
      for (const other of bars) other.tabIndex = other === next ? 0 : -1;
      next.focus();
    });
  });
}

for (const article of document.querySelectorAll("article")) {
  const narrow = startExplorer(article.querySelector(".explorer"));
  startTimeline([...article.querySelectorAll(".bar")], narrow);
  for (const button of article.querySelectorAll("[data-finding]")) {
    const place = Number(button.dataset.finding);
    button.addEventListener("click", () => narrow("of one finding", (event) => event.findings.includes(place)));
  }
}

function openLinkedFinding() {
  const target = document.getElementById(location.hash.slice(1));
  if (target instanceof HTMLDetailsElement) target.open = true;
}
addEventListener("hashchange", openLinkedFinding);
openLinkedFinding();
