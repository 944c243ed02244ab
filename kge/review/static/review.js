// The review page: filters, keys and decisions. A row updates only after the server has saved it.

import { callApi } from "./api.js";
import { $, confirmAction, formatNumber, showMessage } from "./dom.js";
import { Editor } from "./editor.js";
import { form, readFilter, restoreFilter, saveFilter, showFilterHint } from "./filter.js";
import { listAlternatives, renderRow } from "./rows.js";

const PREFETCH_ROW_COUNT = 10;
// Above this count, checking every row before the confirmation would take too long.
const MAX_PREVIEW_ROW_COUNT = 20_000;
const EDITOR_HINT = "Save or cancel your edit first.";

let runInfo;
let view = { rows: [], nextCursor: null };
let selectedIndex = 0;
let counts = null;
let editor = null;
let isEditorOpening = false;
const undoStack = [];

// Actions run in order. An error discards the queued ones, which would apply to the wrong rows.
let queue = Promise.resolve();
let errorCount = 0;
function enqueue(action) {
  const errorCountAtEnqueue = errorCount;
  queue = queue
    .then(() => errorCountAtEnqueue === errorCount && action())
    .catch((error) => {
      errorCount += 1;
      showMessage(error.message, true);
    });
}

const drawRow = (row) => renderRow(row, runInfo.graph, editor?.row === row ? editor : null);

// If the filter is invalid, this shows a hint and keeps the current rows.
async function reloadRows() {
  let request, page;
  try {
    request = readFilter();
    page = await callApi("page", request);
  } catch (error) {
    return showFilterHint(error.message);
  }
  showFilterHint("");
  saveFilter();
  view = { ...request, rows: [] };
  $("#rows").replaceChildren();
  $("#clear-template-filter").hidden = view.filter.template === null;
  $("#decide-all").textContent = view.filter.status === "undecided" ? "Accept all…" : "Reopen all…";
  appendPage(page);
  selectRow(0);
  refreshCounts();
}

async function loadNextPage() {
  appendPage(
    await callApi("page", { filter: view.filter, reads: view.reads, after: view.nextCursor }),
  );
}

function appendPage({ rows, next_cursor }) {
  view.nextCursor = next_cursor;
  view.rows.push(...rows.map((row) => Object.assign(row, { filter: view.filter })));
  $("#rows").append(...rows.map(drawRow));
  const endText = view.rows.length ? "No more rows in this filter." : "Nothing in this filter.";
  $("#list-status").textContent = next_cursor ? "Loading…" : endText;
}

// Counting is slow for a million rows, so it runs outside the action queue.
function refreshCounts() {
  const pendingCounts = (counts = { pending: true });
  showCounts();
  callApi("counts", view.filter).then(
    (loadedCounts) => {
      if (pendingCounts !== counts) return;
      if (pendingCounts.isStale) return refreshCounts();
      counts = loadedCounts;
      showCounts();
    },
    (error) => showMessage(error.message, true),
  );
}

function showCounts() {
  for (const status of ["undecided", "accepted", "rejected"]) {
    $(`#${status}`).textContent = counts.pending ? "…" : formatNumber(counts[status]);
  }
}

function selectRow(index) {
  $("#rows .selected")?.classList.remove("selected");
  selectedIndex = Math.max(0, Math.min(index, view.rows.length - 1));
  view.rows[selectedIndex]?.node.classList.add("selected");
  view.rows[selectedIndex]?.node.scrollIntoView({ block: "nearest" });
}

async function moveSelection(offset) {
  if (view.nextCursor && selectedIndex + offset + PREFETCH_ROW_COUNT >= view.rows.length)
    await loadNextPage();
  selectRow(selectedIndex + offset);
}

function updateRow(row, status, result) {
  if (row.group || !view.rows.includes(row)) refreshCounts();
  else if (counts.pending) counts.isStale = true;
  else {
    counts[row.status] -= 1;
    counts[status] += 1;
    showCounts();
  }
  drawRow(Object.assign(row, { status, result: status === "accepted" ? result : row.suggestion }));
}

function describeBulkResult(status, { saved_count, refused_count, first_refusal }) {
  const refusals = ` ${formatNumber(refused_count)} failed a check and stay undecided, such as ${first_refusal}`;
  return `Saved: ${formatNumber(saved_count)} ${status}.${refused_count ? refusals : ""}`;
}

// Each of these two saves a decision, updates the row, and returns a message.
async function saveRow(row, status, result, overrule) {
  const { key } = row;
  const previous = { key, status: row.status, result: row.result };
  try {
    const saved = await callApi("decide", { previous, choice: { key, status, result, overrule } });
    updateRow(row, status, saved.result ?? null);
  } catch (error) {
    if (error.current) updateRow(row, error.current.status, error.current.result ?? null);
    throw error;
  }
  return status === "undecided" ? "Reopened." : `Saved: ${status}.`;
}

async function saveGroup(row, status, result, overrule) {
  const replaces = row.status === "undecided" ? null : row.transactionId;
  let message = "Reopened.";
  if (status === "undecided") await callApi("undo", replaces);
  else {
    const saved = await callApi("decide-all", {
      filter: { ...row.filter, template: row.group.key },
      status,
      expected: row.group.size,
      template: status === "accepted" && result !== row.suggestion ? result : null,
      overrule,
      replaces,
    });
    row.transactionId = saved.transaction_id;
    message = describeBulkResult(status, saved);
  }
  updateRow(row, status, result);
  return message;
}

async function decideRow(row, status, overrule = false) {
  const save = row.group ? saveGroup : saveRow;
  const [previousStatus, previousResult] = [row.status, row.result];
  const result = editor ? editor.input.value : row.result;
  if (status !== previousStatus || result !== previousResult) {
    try {
      showMessage(await save(row, status, result, overrule));
    } catch (error) {
      editor?.showError(error);
      editor?.focus();
      throw error;
    }
    undoStack.push(async () => {
      await save(row, previousStatus, previousResult, true);
      return view.rows.includes(row) ? selectRow(view.rows.indexOf(row)) : reloadRows();
    });
  }
  closeEditor();
  if (status !== "undecided") await moveSelection(1);
}

function openEditor(row, text) {
  if (editor && text) editor.input.value = text;
  editor ??= new Editor(row, text || row.result || row.key.value, () => runRowCommand(row, "save"));
  drawRow(row);
  editor.focus();
}

function closeEditor() {
  const row = editor?.row;
  editor = null;
  if (row) drawRow(row);
}

// Closes the editor, or throws if that would discard typed text.
function leaveEditor() {
  if (editor?.hasChanges) {
    editor.focus();
    throw new Error(EDITOR_HINT);
  }
  closeEditor();
}

async function acceptAll() {
  if (view.filter.action === "flag") throw new Error("Flags must be decided individually.");
  const filter = { ...view.filter, action: "add" };
  const expected = await callApi("count", filter);
  if (!expected) return showMessage("Nothing in this filter can be decided together.");
  const preview = expected <= MAX_PREVIEW_ROW_COUNT ? await callApi("preview", filter) : null;
  const count = preview ? formatNumber(preview.saved_count) : `up to ${formatNumber(expected)}`;
  const detail = [
    "They will be exported as accepted by you, including those that the page has not loaded.",
    "Flags are left for you to decide one by one.",
    preview?.refused_count
      ? `${formatNumber(preview.refused_count)} more fail a check and stay undecided.`
      : "",
  ];
  const question = `Accept ${count} additions in ${runInfo.languages[filter.language]}?`;
  if (!(await confirmAction(question, detail.join(" "), "Accept"))) return;
  showMessage("Saving…");
  const saved = await callApi("decide-all", { filter, status: "accepted", expected });
  undoStack.push(() => callApi("undo", saved.transaction_id).then(reloadRows));
  await reloadRows();
  showMessage(describeBulkResult("accepted", saved));
}

async function reopenAll() {
  const { filter } = view;
  const expected = await callApi("count", filter);
  if (!expected) return showMessage("Nothing in this filter can be reopened.");
  const question = `Reopen ${formatNumber(expected)} decisions in ${runInfo.languages[filter.language]}?`;
  const detail =
    "They become undecided, and any wording that you typed for them is lost. This cannot be undone.";
  if (!(await confirmAction(question, detail, "Reopen"))) return;
  showMessage("Saving…");
  await callApi("reopen-all", { filter, expected });
  undoStack.length = 0;
  await reloadRows();
  showMessage(`Saved: ${formatNumber(expected)} reopened.`);
}

function decideAll() {
  leaveEditor();
  // The rows are those of the last valid filter, which is not the one that the form shows.
  if (JSON.stringify(readFilter().filter) !== JSON.stringify(view.filter))
    throw new Error("Correct the filter first.");
  return view.filter.status === "undecided" ? acceptAll() : reopenAll();
}

async function undoLastAction() {
  if (!undoStack.length)
    return showMessage(
      "Nothing to undo. Earlier decisions can be reopened under Accepted and Rejected.",
    );
  await undoStack.pop()();
  showMessage("Undone.");
}

const ROW_COMMANDS = {
  accept: (row) => decideRow(row, "accepted"),
  reject: (row) => decideRow(row, "rejected"),
  reopen: (row) => decideRow(row, "undecided"),
  edit: openEditor,
  save: (row) => editor && decideRow(row, "accepted"),
  overrule: (row) => editor && decideRow(row, "accepted", true),
  cancel: closeEditor,
  ungroup: (row) => filterByTemplate(row.group.key),
};

function runRowCommand(row, name, value) {
  enqueue(() => {
    if (!view.rows.includes(row)) return;
    if (editor?.row !== row) leaveEditor();
    selectRow(view.rows.indexOf(row));
    return ROW_COMMANDS[name](row, value);
  });
}

function filterByTemplate(key) {
  leaveEditor();
  form.template.value = key;
  return reloadRows();
}

// If the selected row is outside the viewport, the key only scrolls to it.
const bindToSelectedRow = (command) => () => {
  const row = view.rows[selectedIndex];
  if (!row) return;
  const { top, bottom } = row.node.getBoundingClientRect();
  return bottom > Math.max(0, $("header").getBoundingClientRect().bottom) && top < innerHeight
    ? command(row)
    : selectRow(selectedIndex);
};
const createAlternativeCommand = (index) =>
  bindToSelectedRow(
    (row) => listAlternatives(row)[index] && openEditor(row, listAlternatives(row)[index]),
  );
const KEY_BINDINGS = {
  a: bindToSelectedRow(ROW_COMMANDS.accept),
  r: bindToSelectedRow(ROW_COMMANDS.reject),
  x: bindToSelectedRow(ROW_COMMANDS.reopen),
  e: bindToSelectedRow(openEditor),
  u: undoLastAction,
  j: () => moveSelection(1),
  k: () => moveSelection(-1),
  arrowdown: () => moveSelection(1),
  arrowup: () => moveSelection(-1),
  ...Object.fromEntries([0, 1, 2, 3].map((index) => [index + 1, createAlternativeCommand(index)])),
};

document.addEventListener("keydown", (event) => {
  if (editor && event.key === "Escape" && !event.isComposing) return enqueue(closeEditor);
  const isTyping = event.target.matches("input:not([type=radio]), select") || $("#confirm").open;
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  // On non-Latin keyboard layouts, use the physical key code.
  const key = (
    /^[ -~]+$/.test(event.key) ? event.key : event.code.replace(/^(Key|Digit)/, "")
  ).toLowerCase();
  const action = key === "a" && event.shiftKey ? decideAll : KEY_BINDINGS[key];
  if (!action) return;
  if (editor) return showMessage(EDITOR_HINT, true);
  event.preventDefault();
  // Ignore auto-repeat of decision keys, and keys typed while the editor is still opening.
  if (isEditorOpening || (event.repeat && "arx".includes(key))) return;
  enqueue(action);
  if (!/^[e1-4]$/.test(key)) return;
  isEditorOpening = true;
  queue = queue.then(() => (isEditorOpening = false));
});

$("#rows").addEventListener("click", (event) => {
  const row = view.rows.find(({ node }) => node.contains(event.target));
  const button = event.target.closest("button");
  // The second click of a double click would hit whatever has replaced the button.
  if (!row || event.detail > 1) return;
  if (button) runRowCommand(row, button.name, button.value);
  else enqueue(() => editor || selectRow(view.rows.indexOf(row)));
});

form.onchange = (event) => {
  event.target.blur();
  if (event.target.name === "language") form.template.value = "";
  showMessage("");
  enqueue(() => {
    if (editor?.hasChanges) restoreFilter();
    leaveEditor();
    return reloadRows();
  });
};
form.onsubmit = (event) => event.preventDefault();
$("#decide-all").onclick = (event) => event.detail > 1 || enqueue(decideAll);
$("#clear-template-filter").onclick = () => enqueue(() => filterByTemplate(""));
window.onhashchange = () => location.reload();
new IntersectionObserver(
  ([end]) => end.isIntersecting && enqueue(() => view.nextCursor && loadNextPage()),
  {
    rootMargin: "800px",
  },
).observe($("#list-status"));

enqueue(async () => {
  runInfo = await callApi("about");
  $("#run").textContent = runInfo.name;
  form.language.append(
    ...Object.entries(runInfo.languages).map(
      ([code, name]) => new Option(`${name} (${code})`, code),
    ),
  );
  form.reads.defaultValue = runInfo.reads;
  const hint = restoreFilter();
  await reloadRows();
  if (hint) showFilterHint(hint);
});
