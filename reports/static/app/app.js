// What every page of the review app does: send actions, ask the reviewer's name, and follow a run.
"use strict";

const $ = (selector) => document.querySelector(selector);

// Fetches from the app. A refusal becomes an error with the server's message.
async function ask(url, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url, { headers: { Accept: "application/json" }, ...post }).catch(() => {
    throw new Error("The app does not answer. Check that it is still running.");
  });
  if (response.ok) return response;
  const { message } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(message ?? `The app answered with status ${response.status}.`), { status: response.status });
}

// Replaces the page's regions with those of a page that the server rendered, in which all data is escaped.
function replaceRegions(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  for (const region of document.querySelectorAll("[data-region]")) region.replaceWith(fresh.getElementById(region.id));
}

function toast(text, { refused = false, buttons = [] } = {}) {
  const close = element("button", { type: "button", ariaLabel: "Dismiss", onclick: () => $("#toast").replaceChildren() }, "✕");
  $("#toast").className = refused ? "refused" : "";
  $("#toast").replaceChildren(element("span", {}, text), ...buttons, close);
}

const showRefusal = (error) => toast(error.message, { refused: true });

function reloadAndSay(text, refused = false) {
  sessionStorage.setItem("toast", JSON.stringify([text, { refused }]));
  location.reload();
}

function showReviewer() {
  const name = localStorage.getItem("reviewer");
  Object.assign($("#reviewer"), { hidden: !name, textContent: name });
}

// Gives the name that was typed, or null.
function askName() {
  const [dialog, field] = [$("#name-dialog"), $("#name-dialog input")];
  field.value = localStorage.getItem("reviewer") ?? "";
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      if (dialog.returnValue) localStorage.setItem("reviewer", field.value.trim());
      showReviewer();
      resolve(dialog.returnValue ? field.value.trim() : null);
    };
  });
}

// Sends an action under the reviewer's name. Gives the answer, or null if no name was given.
async function act(url, fields) {
  const reviewer = localStorage.getItem("reviewer") ?? (await askName());
  return reviewer && (await ask(url, { reviewer, ...fields })).json();
}

async function followRun(runner, start) {
  const [button, bar, status] = ["button", "progress", "[role=status]"].map((part) => runner.querySelector(part));
  try {
    let run = start ? await act(runner.dataset.run, {}) : { running: true, share: 0, step: "" };
    if (!run) return;
    button.disabled = true;
    while (run.running) {
      Object.assign(bar, { hidden: false, value: run.share });
      status.textContent = run.step;
      await new Promise((resolve) => setTimeout(resolve, 400));
      run = await (await ask(runner.dataset.run)).json();
    }
    reloadAndSay(run.message, !run.passed);
  } catch (error) {
    showRefusal(error);
    [button.disabled, bar.hidden, status.textContent] = [false, true, ""];
  }
}

for (const runner of document.querySelectorAll(".runner")) {
  runner.querySelector("button").onclick = () => followRun(runner, true);
  if ("running" in runner.dataset) followRun(runner, false);
}

for (const form of document.querySelectorAll("[data-approve]")) {
  form.onsubmit = async (event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(form, event.submitter));
    event.submitter.disabled = true;
    const answer = await act(form.dataset.approve, fields).catch(showRefusal);
    event.submitter.disabled = false;
    if (answer) reloadAndSay(answer.message);
  };
}

for (const button of document.querySelectorAll("[data-undo]")) {
  button.onclick = async () => {
    const { undo, entry, cells } = button.dataset;
    const answer = await act(undo, { entries: [Number(entry)], cells: cells ? cells.split(",") : [] }).catch(showRefusal);
    if (answer) reloadAndSay(answer.message);
  };
}

$("#reviewer").onclick = askName;
showReviewer();
if (sessionStorage.getItem("toast")) toast(...JSON.parse(sessionStorage.getItem("toast")));
sessionStorage.removeItem("toast");
