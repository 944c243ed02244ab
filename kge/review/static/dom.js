// Element builders. Terms and evidence are untrusted, so they are inserted only as text nodes.

const RIGHT_TO_LEFT = /[\p{sc=Arab}\p{sc=Hebr}\p{sc=Syrc}\p{sc=Thaa}\p{sc=Nkoo}\p{sc=Adlm}]/u;

export const $ = (selector) => document.querySelector(selector);
export const formatNumber = (count) => count.toLocaleString("en");

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

// With dir="auto", an Arabic name that starts with "IBM" would be laid out left to right.
export const getDirection = (text) => (RIGHT_TO_LEFT.test(text) ? "rtl" : "auto");

// `lang` selects the font: Chinese and Japanese render the same characters differently.
export const renderTerm = (text, lang = "", className = "") =>
  text && createElement("bdi", { lang, className, dir: getDirection(text) }, text);

export const renderLink = (href, text) =>
  createElement("a", { href, target: "_blank", rel: "noreferrer" }, text);

export const renderSmall = (...children) => createElement("small", {}, ...children);

export function renderButton(label, command, value = "", className = command) {
  return createElement("button", { type: "button", name: command, value, className }, label);
}

export function showMessage(text, isError = false) {
  $("#message").textContent = text;
  $("#message").className = isError ? "error" : "";
}

export function confirmAction(question, detail, verb) {
  const dialog = $("#confirm");
  dialog.querySelector("h2").textContent = question;
  dialog.querySelector("p").textContent = detail;
  dialog.querySelector(".primary").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}
