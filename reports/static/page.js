// Draws the charts, and makes tables sortable, filterable and printable.
// Names from the data reach the page as text only: never assign them to innerHTML.
"use strict";

const FIRST_ROWS = 15;
const PRINT_WIDTH = 900;

const collator = new Intl.Collator("en", { numeric: true });
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const chartData = new WeakMap();

function draw(holder, width = holder.clientWidth) {
  if (!width || holder.dataset.width === String(width)) return;
  holder.dataset.width = width;
  const source = holder.querySelector("script");
  const redraw = () => {
    delete holder.dataset.width;
    draw(holder);
    holder.querySelector("select")?.focus({ preventScroll: true });
  };
  try {
    if (!chartData.has(holder)) chartData.set(holder, JSON.parse(source.textContent));
    holder.replaceChildren(source, ...CHARTS[holder.dataset.chart](chartData.get(holder), width, redraw));
    for (const svg of holder.querySelectorAll(":scope > svg")) Object.assign(svg, { role: "img", ariaLabel: holder.dataset.about });
  } catch (error) {
    // The other charts must still be drawn.
    holder.replaceChildren(source, element("p", { className: "note" }, "This chart could not be drawn."));
    reportError(error);
  }
}

// Draws every chart whose width has changed. One in a closed section waits until that is opened.
function drawCharts() {
  for (const holder of document.querySelectorAll(".chart")) holder.closest("details:not([open])") || draw(holder);
}

// Shrinks a table that is wider than the paper, which would cut it off.
function fitToPaper(table) {
  const cards = table.classList.contains("cards");
  table.classList.remove("cards");
  table.classList.add("measured");
  table.style.setProperty("--fit", Math.min(1, (PRINT_WIDTH * (table.closest(".pair") ? 0.41 : 1) - 10) / table.offsetWidth));
  table.classList.remove("measured");
  table.classList.toggle("cards", cards);
}

function watchLayout() {
  let openedForPrint = [];
  document.addEventListener("toggle", () => openedForPrint.length || drawCharts(), true);
  addEventListener("resize", () => matchMedia("print").matches || drawCharts());
  addEventListener("beforeprint", () => {
    openedForPrint = [...document.querySelectorAll("details:not([open])")];
    for (const panel of openedForPrint) panel.open = true;
    for (const holder of document.querySelectorAll(".chart")) draw(holder, PRINT_WIDTH * (holder.closest(".pair, .multiples") ? 0.48 : 1));
    document.querySelectorAll("table").forEach(fitToPaper);
  });
  addEventListener("afterprint", () => {
    for (const panel of openedForPrint.splice(0)) panel.open = false;
    drawCharts();
  });
}

// On a phone, the rows of a wide table are cards whose cells carry their headings.
function labelCells(table) {
  const headings = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
  if (headings.length < 6 || table.closest("#sensitivity")) return;
  table.classList.add("cards");
  for (const cell of table.querySelectorAll("td:not(.prose, .extreme, .outlier, .numbers :first-child, .context td)")) {
    cell.dataset.heading = headings[cell.cellIndex];
  }
}

// Adds sorting and a filter. A row of class `context` belongs to the row before it.
function browse(table) {
  const body = table.tBodies[0];
  let items = [...body.querySelectorAll("tr:not(.context)")].map((row) => {
    const rows = row.nextElementSibling?.matches(".context") ? [row, row.nextElementSibling] : [row];
    return { rows, text: searchable(rows) };
  });
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter the rows" });
  const status = element("span", { className: "note", role: "status" });
  const more = element("button", { type: "button" });
  const unlisted = JSON.parse(table.dataset.browse || "null");
  let showAll = false;

  function show() {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matching = items.filter(({ text }) => words.every((word) => text.includes(word)));
    const [matches, first] = [new Set(matching), new Set(showAll ? matching : matching.slice(0, FIRST_ROWS))];
    for (const item of items) {
      for (const row of item.rows) {
        row.hidden = !matches.has(item);
        row.classList.toggle("more", !first.has(item)); // left off the screen, but printed
      }
    }
    const listed = `${first.size} of ${matching.length} ${words.length ? "that match" : "listed"}.`;
    status.textContent = words.length && unlisted ? `${listed} ${describeUnlisted(unlisted, words)}` : listed;
    more.textContent = showAll ? "Show fewer" : "Show all";
    more.hidden = matching.length <= FIRST_ROWS;
  }

  for (const heading of table.tHead.rows[0].cells) {
    const button = element("button", { type: "button" }, ...heading.childNodes);
    heading.append(button);
    button.onclick = () => {
      const descending = heading.ariaSort ? heading.ariaSort === "ascending" : heading.matches(".n");
      for (const other of heading.parentNode.cells) other.ariaSort = null;
      heading.ariaSort = descending ? "descending" : "ascending";
      const cell = (item) => item.rows[0].cells[heading.cellIndex];
      items = items.toSorted((a, b) => (descending ? -1 : 1) * compare(cell(a), cell(b)));
      body.append(...items.flatMap((item) => item.rows));
      show();
    };
  }
  filter.oninput = show;
  more.onclick = () => {
    showAll = !showAll;
    show();
  };
  if (items.length > 1) table.parentNode.before(element("div", { className: "controls" }, filter, more, status));
  show();
}

// What a filter cannot find on this page: `groups` has each group's label and its number of flags.
function describeUnlisted({ groups, advice }, words) {
  const named = groups.filter(([label]) => words.every((word) => label.toLowerCase().includes(word))).slice(0, 3);
  return [...named.map(([label, flags]) => `${label} has ${counted(flags, "flag")} in all.`), advice].join(" ");
}

// The text that a reader sees, without the names of the context's columns. A number is also found without its separators.
function searchable([row, context]) {
  const texts = [...row.cells, ...(context?.querySelectorAll("bdi") ?? [])].map((cell) => cell.textContent);
  return texts.map((text) => `${text} ${text.replace(/(?<=\d),(?=\d{3})/g, "")}`).join(" ").toLowerCase();
}

function compare(a, b) {
  if (!a.dataset.order) return collator.compare(a.textContent, b.textContent);
  return Number(a.dataset.order) - Number(b.dataset.order) || 0;
}

document.querySelectorAll("table").forEach(labelCells);
document.querySelectorAll("table[data-browse]").forEach(browse);
watchLayout();
drawCharts();
