// The queue: moving among findings, filtering, selecting and deciding. The address holds the filter and the finding.
"use strict";

const TABLE = $("#filters").dataset.table;
const undoable = []; // for each of this page's decisions, its record entries and the finding that was on view
let allMatching = false; // whether the selection reaches past this page, to all that match the filter
let deciding = false;
let latestLoad = 0;

const items = () => [...document.querySelectorAll("#list li")];
const shownFinding = () => $("#detail article")?.dataset.finding;
const currentItem = () => $("#list [aria-current]")?.parentNode;
const selected = () => items().filter((item) => item.querySelector("input").checked);
const isNarrow = () => matchMedia("(max-width: 860px)").matches;

function address(changes = {}) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) value ? query.set(name, value) : query.delete(name);
  return `${TABLE}/queue?${query}`;
}

// Fetches HTML, and gives null if a later fetch has begun meanwhile.
async function fetchLatest(url) {
  const load = ++latestLoad;
  const html = await (await ask(url)).text();
  return load === latestLoad ? html : null;
}

async function loadQueue(changes) {
  const url = address(changes);
  const html = await fetchLatest(url);
  if (html === null) return;
  const [scrolled, hadFocus] = [$("#list")?.scrollTop, $("#work").contains(document.activeElement)];
  history.replaceState(null, "", url);
  replaceRegions(html);
  allMatching = false;
  if (!$("#list")) return document.body.classList.remove("reading");
  if (changes.finding) $("#list").scrollTop = scrolled;
  markCurrent(shownFinding(), hadFocus);
  prepareDetail();
}

function markCurrent(id, focus) {
  for (const item of items()) {
    const [link, box, current] = [item.querySelector("a"), item.querySelector("input"), item.dataset.finding === id];
    link.ariaCurrent = current ? "true" : null;
    link.tabIndex = box.tabIndex = current ? 0 : -1;
    if (current) item.scrollIntoView({ block: "nearest" });
    if (current && focus) link.focus({ preventScroll: true });
  }
}

async function showFinding(item) {
  const id = item.dataset.finding;
  markCurrent(id, true);
  history.replaceState(null, "", address({ finding: id }));
  try {
    const html = await fetchLatest(`${TABLE}/findings/${id}`);
    if (html === null) return;
    const reason = $("#decide").reason.value;
    $("#detail").replaceChildren(...new DOMParser().parseFromString(html, "text/html").body.childNodes);
    if (selected().length) $("#decide").reason.value = reason;
    prepareDetail();
  } catch (error) {
    await recover(error);
  }
}

// After a refusal because the queue has changed, shows the queue as it is now.
async function recover(error) {
  showRefusal(error);
  if (error.status === 409) await loadQueue({}).catch(showRefusal);
}

function prepareDetail() {
  showScope();
  const menu = $("#neighbours select");
  const wanted = new URLSearchParams(location.search).get("by");
  if ([...menu.options].some((option) => option.value === wanted)) menu.value = wanted;
  loadNeighbours($("#neighbours"));
}

// Words the buttons for what they would decide: the selection, or else the finding on view.
function showScope() {
  const [form, chosen, total] = [$("#decide"), selected().length, Number($("#list").dataset.total)];
  const count = allMatching ? total : chosen;
  Object.assign($("#scope"), { hidden: !count, textContent: `Decide ${counted(count, "selected finding")} at once` });
  Object.assign($("#select-page"), { checked: chosen === items().length, indeterminate: chosen > 0 && chosen < items().length });
  $("#select-matching").hidden = allMatching || chosen < items().length || chosen === total;
  const suggest = form.querySelector("[value=suggestion]");
  suggest.hidden = !count && !form.dataset.suggestion;
  suggest.firstChild.textContent = count ? "Use suggestions" : form.dataset.suggestion;
  form.querySelector(".correct").hidden = !count && !("correctable" in form.dataset);
}

function select(chosen, checked) {
  for (const item of chosen) item.querySelector("input").checked = checked;
  allMatching = false;
  showScope();
}

async function decide(decision) {
  const [form, current, chosen] = [$("#decide"), currentItem(), selected()];
  // A key pressed before the next finding is on view must not decide a finding that nobody has seen.
  if (deciding || !form || (!chosen.length && current && current.dataset.finding !== shownFinding())) return;
  if (!form.querySelector(`[value=${decision}]`).checkVisibility()) return;
  const [shown, ids] = [shownFinding(), chosen.length ? chosen.map((item) => item.dataset.finding) : [shownFinding()]];
  const scope = allMatching
    ? { matching: Object.fromEntries(new URLSearchParams(location.search)), digest: $("#list").dataset.digest }
    : { findings: ids };
  const correction = decision === "correct" ? form.correction.valueAsNumber : null;
  const staying = (list) => list.find((item) => !ids.includes(item.dataset.finding));
  const position = Math.max(items().indexOf(current), 0);
  const next = staying(items().slice(position)) ?? staying(items().toReversed());
  deciding = true;
  try {
    const answer = await act(`${TABLE}/decisions`, { ...scope, decision, correction, reason: form.reason.value });
    if (!answer) return;
    undoable.push({ entries: answer.entries, finding: shown });
    await loadQueue({ finding: next?.dataset.finding });
    toast(answer.message, { buttons: [element("button", { type: "button", onclick: undo }, "Undo ", element("kbd", {}, "U"))] });
  } catch (error) {
    await recover(error);
  } finally {
    deciding = false;
  }
}

async function undo() {
  if (deciding || !undoable.length) return;
  const { entries, finding } = undoable.pop();
  deciding = true;
  try {
    const answer = await act(`${TABLE}/undo`, { entries });
    await loadQueue({ finding });
    if (answer) toast(answer.message);
  } catch (error) {
    await recover(error);
  } finally {
    deciding = false;
  }
}

function move(step) {
  const item = items()[items().indexOf(currentItem()) + step];
  if (item) showFinding(item);
  else $(`.pager [rel=${step > 0 ? "next" : "prev"}]`)?.click();
}

function applyFilters() {
  return loadQueue({ ...Object.fromEntries(new FormData($("#filters"))), page: null, finding: null }).catch(showRefusal);
}

const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  a: () => decide("accept"),
  w: () => decide("wrong"),
  s: () => decide("suggestion"),
  c: () => $("#decide")?.correction.focus(),
  r: () => $("#decide")?.reason.focus(),
  x: () => currentItem()?.querySelector("input").click(),
  u: undo,
  "/": () => $("#filters").search.focus(),
  "?": () => $("#keys-dialog").showModal(),
  escape: () => $("#list") && select(items(), false),
};

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || $("dialog[open]")) return;
  if (target.matches("input:not([type=checkbox]), select")) {
    const leaves = event.key === "Escape" || (event.key === "Enter" && target.name === "reason");
    if (!leaves) return;
    event.preventDefault();
    target.blur();
    return currentItem()?.querySelector("a").focus();
  }
  const arrow = target.closest("#list") && { ArrowDown: "j", ArrowUp: "k" }[event.key];
  const key = arrow || event.key.toLowerCase();
  if (!Object.hasOwn(KEYS, key)) return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(key)) KEYS[key]();
});

document.addEventListener("click", (event) => {
  const { target } = event;
  const [link, button] = [target.closest("#list li a"), target.closest("#decide > button")];
  if (link && !(event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    showFinding(link.parentNode).then(() => {
      if (!isNarrow() || !$("#detail")) return;
      select(items(), false); // the list is out of sight, so the buttons must decide the finding on view
      document.body.classList.add("reading");
      $("#detail").focus();
    });
  } else if (button) {
    decide(button.value);
  } else if (target.matches(".back")) {
    document.body.classList.remove("reading");
    markCurrent(shownFinding(), true);
  } else if (target.matches("#select-matching")) {
    allMatching = true;
    showScope();
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("#select-page")) select(items(), target.checked);
  else if (target.matches("#list li input")) select([], false);
  else if (target.matches("#filters select")) applyFilters();
  else if (target.matches("#neighbours select")) {
    history.replaceState(null, "", address({ by: target.value }));
    loadNeighbours($("#neighbours"));
  }
});

document.addEventListener("submit", (event) => {
  if (!event.target.matches("#decide, #filters")) return;
  event.preventDefault();
  if (event.target.matches("#decide")) decide("correct");
  else applyFilters().then(() => currentItem()?.querySelector("a").focus());
});

let typing;
$("#filters").search.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(applyFilters, 200);
};
$("#show-keys").onclick = KEYS["?"];

if ($("#list")) {
  markCurrent(shownFinding(), false);
  prepareDetail();
}
