// Names, the service's messages and dates, as the page writes them. Days are the browser's own.

/** Keeps a right-to-left name from reordering its sentence. */
export const named = (name) => `\u2068${name}\u2069`;

/** A message as a sentence. One that starts with the name of one of `files` keeps its case. */
export function sentence(message, files = []) {
  const text = message.replaceAll("`", "");
  const first = files.some(({ name }) => text.startsWith(name)) ? text[0] : text[0].toUpperCase();
  return first + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
}

const formats = {
  short: new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" }),
  medium: new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "medium" }),
};

export const when = (time, style = "short") => formats[style].format(new Date(time));

/** The moment at which a date field's day starts, or a day so many `later`. Empty stays empty. */
export function startOf(day, later = 0) {
  if (!day) return "";
  const start = new Date(`${day}T00:00`);
  start.setDate(start.getDate() + later);
  return start.toISOString();
}

/** A moment's day, as a date field holds it. */
export function dayOf(time) {
  const moment = new Date(time);
  return new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 10);
}

export const tomorrow = () => dayOf(startOf(dayOf(Date.now()), 1));
