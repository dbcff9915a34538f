// Translation. The English text is the key in ko.json. Terms that the server sends, such as `pass-with-notes`,
// are keys too.

import korean from "./ko.json" with { type: "json" };

export function language() {
  const chosen = localStorage.getItem("language");
  if (chosen !== null) return chosen;
  return navigator.language.startsWith("ko") ? "ko" : "en";
}

/** @param {string} english */
function translate(english) {
  if (language() === "ko" && Object.hasOwn(korean, english)) {
    const translated = korean[/** @type {keyof typeof korean} */ (english)];
    if (translated) return translated;
  }

  const isServerTerm = /^[a-z-]+$/.test(english);
  return isServerTerm ? english.replaceAll("-", " ") : english;
}

/**
 * Returns a text in the page's language.
 * @param {string} english
 * @param {unknown[]} values for `{0}` and so on
 */
export function t(english, ...values) {
  return translate(english).replace(/\{(\d)\}/g, (_, index) => String(values[index]));
}
