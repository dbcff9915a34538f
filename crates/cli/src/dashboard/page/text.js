// The page's words. English is the key, and the library's own words, such as `pass-with-notes`, are keys too.

import korean from "./ko.json" with { type: "json" };

export const language = () => localStorage.getItem("language") ?? (navigator.language.startsWith("ko") ? "ko" : "en");

/** @param {string} english @param {unknown[]} values for `{0}` and so on */
export function t(english, ...values) {
  const translated =
    language() === "ko" && Object.hasOwn(korean, english) && korean[/** @type {keyof typeof korean} */ (english)];
  const text = translated || (/^[a-z-]+$/.test(english) ? english.replaceAll("-", " ") : english);
  return text.replace(/\{(\d)\}/g, (_, at) => String(values[at]));
}
