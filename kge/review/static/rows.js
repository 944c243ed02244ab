// Row rendering.

import {
  createElement,
  formatNumber,
  renderButton,
  renderLink,
  renderSmall,
  renderTerm,
} from "./dom.js";

const QUOTED_KEYS = ["sentence", "translation", "snippet"];

// One item's alternatives may state facts that do not hold for the rest of its group.
export const listAlternatives = (row) =>
  row.group?.has_slots ? [] : (row.proposal?.alternatives ?? []);

const renderItemLink = (graph, id, text) =>
  graph ? renderLink(`${graph}/entity/${encodeURIComponent(id)}`, text) : renderSmall(text);

function renderEntitySummary({ language, label, aliases, description }) {
  const names = [
    renderTerm(label, language, "name"),
    aliases.slice(0, 4).map((alias) => renderTerm(alias, language, "alias")),
  ];
  return createElement(
    "div",
    { className: "entity-summary" },
    createElement("span", { className: "code" }, language),
    createElement(
      "div",
      {},
      names.flat(),
      description &&
        createElement("div", { className: "muted" }, renderTerm(description, language)),
    ),
  );
}

function renderStatement({ name, values }, graph) {
  const renderValue = ({ text, item_id }, index) => [
    index > 0 && ", ",
    item_id ? renderItemLink(graph, item_id, renderTerm(text)) : renderTerm(text),
  ];
  return createElement("li", {}, `${name}: `, values.map(renderValue));
}

function renderGroup({ size, has_slots, examples }, language) {
  const remainingCount = size - 1 - examples.length;
  const renderExample = ([name, description], index) =>
    has_slots
      ? createElement("div", {}, renderTerm(name), ": ", renderTerm(description, language))
      : [index ? ", " : "also ", renderTerm(name)];
  return createElement(
    "div",
    { className: "group" },
    createElement(
      "b",
      {},
      `The same ${has_slots ? "wording " : ""}for ${formatNumber(size)} items: `,
    ),
    examples.map(renderExample),
    remainingCount > 0 && ` and ${formatNumber(remainingCount)} more`,
    " ",
    renderButton("One by one", "ungroup"),
  );
}

function renderEntity(row, graph) {
  const { label, aliases = [], description } = row.target_summary;
  const statements = row.statements.map((statement) => renderStatement(statement, graph));
  return createElement(
    "section",
    {},
    renderItemLink(graph, row.key.entity, row.key.entity),
    row.context_summaries.map(renderEntitySummary),
    (label || description || aliases.length > 0) && renderEntitySummary(row.target_summary),
    statements.length > 0 && createElement("ul", { className: "statements" }, statements),
  );
}

function renderProposal(row, editor) {
  const { language, field, action, value } = row.key;
  const isFlag = action === "flag";
  const verb = !isFlag ? "add" : row.result === null ? "remove" : "replace";
  const alternatives = listAlternatives(row).map((text, index) =>
    renderButton(
      [createElement("kbd", {}, `${index + 1}`), renderTerm(text, language)],
      "edit",
      text,
      "alternative",
    ),
  );
  return createElement(
    "section",
    { className: "proposal" },
    renderSmall(
      createElement("span", { className: `verb ${verb}` }, `${verb} ${field}`),
      !isFlag && field !== "alias" && " now empty",
    ),
    isFlag && createElement("del", {}, renderTerm(value, language)),
    editor?.node ?? createElement("div", { className: "value" }, renderTerm(row.result, language)),
    !isFlag &&
      row.result !== value &&
      renderSmall(
        row.group?.has_slots ? "proposed for this item: " : "proposed: ",
        renderTerm(value, language),
      ),
    alternatives.length > 0 && createElement("div", {}, alternatives),
    row.group && renderGroup(row.group, language),
  );
}

function renderEvidence(evidence, language) {
  const { source, url, ...rest } = evidence;
  const site = /^https?:\/\/([^/?#\s]+)/i.exec(url ?? "");
  const details = Object.entries(rest)
    .filter(([key, detail]) => detail !== null && !QUOTED_KEYS.includes(key))
    .map(([key, detail]) => `${key}: ${detail}`);
  const quotes = QUOTED_KEYS.filter((key) => evidence[key]).map((key) => {
    const quoteLanguage = key === "sentence" ? (evidence.from ?? "") : language;
    return createElement("q", {}, renderTerm(`${evidence[key]}`, quoteLanguage));
  });
  return createElement(
    "div",
    { className: "vote" },
    createElement("b", {}, `${source}`),
    site && renderLink(url, site[1]),
    renderSmall(details.join(" · ")),
    quotes,
  );
}

function renderExplanation(row) {
  if (!row.proposal)
    return createElement(
      "section",
      { className: "muted" },
      "This run does not propose this value.",
    );
  const renderPart = (part) =>
    typeof part === "string" ? part : renderTerm(part.text, part.language, "quotation");
  // The raw evidence is for whoever configures the sources, so it is built only on request.
  const details = createElement("details", {}, createElement("summary", {}, "Evidence"));
  const appendEvidence = () =>
    details.append(...row.proposal.evidence.map((vote) => renderEvidence(vote, row.key.language)));
  details.addEventListener("toggle", appendEvidence, { once: true });
  return createElement(
    "section",
    { className: "explanation" },
    row.explanation.map((sentence) => createElement("p", {}, sentence.map(renderPart))),
    row.proposal.evidence.length > 0 && details,
  );
}

function renderDecision(row, editor) {
  const { calibrated, action } = row.proposal ?? {};
  const confidenceLabel =
    action === "flag" ? "chance of error" : calibrated ? "confidence" : "not calibrated";
  // The status replaces the button that set it, so that a second click there does nothing.
  const controls =
    row.status === "undecided" || editor
      ? [
          renderButton("Accept", "accept"),
          renderButton("Edit", "edit"),
          renderButton("Reject", "reject"),
        ]
      : [
          createElement("span", { className: "status" }, row.status),
          renderButton("Reopen", "reopen"),
        ];
  return createElement(
    "section",
    { className: "decision" },
    createElement(
      "div",
      {},
      row.proposal && renderSmall(confidenceLabel),
      " ",
      createElement("b", {}, row.confidence || "–"),
    ),
    createElement("div", { className: "controls" }, controls),
  );
}

export function renderRow(row, graph, editor = null) {
  row.node ??= createElement("li", {});
  row.node.dataset.status = row.status;
  row.node.replaceChildren(
    renderEntity(row, graph),
    renderProposal(row, editor),
    renderExplanation(row),
    renderDecision(row, editor),
  );
  return row.node;
}
