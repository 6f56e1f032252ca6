// The page's words and numbers, in the reader's language.
import { all } from "./dom.js";

let words = {};
let language = "";
let formats;

export async function speak(lang) {
  if (lang === language) return;
  words = (await import(`../words/${lang}.js`)).default;
  language = document.documentElement.lang = lang;
  const format = (options) => new Intl.NumberFormat(lang, options).format;
  formats = {
    count: format({}),
    short: format({ maximumSignificantDigits: 3 }),
    long: format({ maximumSignificantDigits: 5 }),
    far: format({ maximumSignificantDigits: 2, notation: "scientific" }),
    percent: format({ style: "percent", maximumFractionDigits: 1 }),
  };
  for (const element of all("[data-say]")) element.textContent = say(element.dataset.say);
  for (const element of all("[data-label]")) element.ariaLabel = say(element.dataset.label);
  for (const button of all("button[data-label]")) button.title = button.ariaLabel;
}

export const say = (key, gaps = {}) => (words[key] ?? key).replace(/{(\w+)}/g, (_, gap) => gaps[gap]);

/** The course's columns are translated, and a user's never are. */
export const nameOf = (name, settings) => (settings.data === "course" ? say(name) : name);

export function figure(number, form = "short") {
  const isFar = number && (Math.abs(number) < 1e-4 || Math.abs(number) >= (form === "long" ? 1e15 : 1e7));
  const chosen = isFar && (form === "short" || form === "long") ? "far" : form;
  return formats[chosen](number + 0).replace("E", "e").replaceAll("-", "−");
}

const DAY = 86_400_000;
export const dateOf = (days, withTime) => new Date(days * DAY).toISOString().slice(0, withTime ? 16 : 10);
export const daysOf = (date) => date / DAY;
