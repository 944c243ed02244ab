// The filter form. Its values are kept in the URL's query, so that a reload restores them.

import { $ } from "./dom.js";

export const form = $("#filter");

export function showFilterHint(text) {
  $("#filter-hint").textContent = text;
}

// Returns the filter and the reviewer's languages, or throws if a value is invalid.
export function readFilter() {
  const { language, status, field, action, confidence, template, reads } = Object.fromEntries(
    new FormData(form),
  );
  const minConfidence = Number(confidence.replace(",", "."));
  if (!(minConfidence >= 0 && minConfidence <= 1))
    throw new Error(`Confidence must be a number from 0 to 1, such as 0.9, not “${confidence}”.`);
  const filter = {
    language,
    status,
    field: field || null,
    action: action || null,
    min_confidence: minConfidence,
    template: template || null,
  };
  return { filter, reads };
}

export function saveFilter() {
  const entries = [...new FormData(form)].filter(([, value]) => value);
  history.replaceState(null, "", `?${new URLSearchParams(entries)}${location.hash}`);
}

// Sets the form to the saved values. Returns a hint if one of them is not an option.
export function restoreFilter() {
  let hint = "";
  form.reset();
  for (const [name, value] of new URLSearchParams(location.search)) {
    const control = form.elements.namedItem(name);
    if (!control) continue;
    const options = control instanceof RadioNodeList ? control : control.options;
    const values = options && Array.from(options, (option) => option.value);
    if (!values || values.includes(value)) control.value = value;
    else hint = `There is no ${name} “${value}”. Choose ${values.filter(Boolean).join(" or ")}.`;
  }
  return hint;
}
