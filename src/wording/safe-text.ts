/** Text from a log or dump stays text, wherever it is shown. */

/** Shows control and direction characters as escapes, so that text from a log or dump cannot drive the terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (character) => `\\u{${character.charCodeAt(0).toString(16)}}`,
  );
}

/** `printable`, on one line. */
export function oneLine(text: string): string {
  return printable(text.replace(/[\t\r\n]+/g, " "));
}

export function clip(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}
