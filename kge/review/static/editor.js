// The editor of one row's wording. At most one is open.

import { createElement, getDirection, renderButton, renderSmall } from "./dom.js";

export class Editor {
  constructor(row, text, onSubmit) {
    this.row = row;
    this.input = createElement("input", {
      defaultValue: text,
      lang: row.key.language,
      dir: getDirection(text),
      ariaLabel: "Your wording",
      oninput: () => this.showError(null),
    });
    this.warning = createElement("div", { className: "warning", role: "alert" });
    this.node = createElement(
      "form",
      {
        className: "editor",
        onsubmit(event) {
          event.preventDefault();
          onSubmit();
        },
      },
      this.input,
      renderButton("Save", "save", "", "primary"),
      renderButton("Cancel", "cancel"),
      row.group?.has_slots && renderSmall("Each {slot} is filled in for each item."),
      this.warning,
    );
  }

  get hasChanges() {
    return this.input.value !== this.input.defaultValue;
  }

  focus() {
    this.input.focus();
    this.input.setSelectionRange(this.input.value.length, this.input.value.length);
  }

  showError(error) {
    this.warning.replaceChildren(error?.message ?? "");
    if (error?.can_overrule) this.warning.append(" ", renderButton("Save anyway", "overrule"));
  }
}
