/** The shell of every page: one file with no script, which may load nothing, in the reader's light or dark theme. */
import { type Content, html, isEmpty, Markup } from "./markup.js";
import { PAGE_STYLES } from "./styles.js";

const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'";

const LONG_HEADING = 200;

export interface PageSection {
  id: string;
  title: string;
  /** For the navigation bar, where the title is too long. */
  short?: string;
  /** May share a row with a neighbour. */
  half?: boolean;
  /** A section with nothing in it is left out. */
  body: Content;
}

export interface Page {
  title: string;
  /** The verdict, with the page's `h1`. */
  lead: Content;
  sections: PageSection[];
  /** Trusted CSS, added to the shared styles. */
  styles?: string;
}

export function renderPage({ title, lead, sections, styles = "" }: Page): string {
  const shown = sections.filter((section) => !isEmpty(section.body));
  return html`<!doctype html>
    <html lang="en">
    <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${POLICY}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <link rel="icon" href="data:,">
    <title>${title}</title>
    <style>${new Markup(PAGE_STYLES + styles)}</style>
    </head>
    <body>
    <header class="bar">
      <a class="brand" href="#verdict">faultscene</a>
      <nav aria-label="Sections">${shown.map(({ id, title, short }) => html`<a href="#${id}">${short ?? title}</a>`)}</nav>
      <div class="themes" role="radiogroup" aria-label="Theme">${["auto", "light", "dark"].map(themeChoice)}</div>
    </header>
    <main>
      <section id="verdict" tabindex="-1">${lead}</section>
      ${cards(shown)}
    </main>
    </body>
    </html>
    `.text;
}

function themeChoice(theme: string): Markup {
  return html`<label><input type="radio" name="theme" value="${theme}"${theme === "auto" && " checked"}>${theme}</label>`;
}

export function cards(sections: PageSection[], idPrefix = ""): Markup {
  const card = ({ id, title, half, body }: PageSection): Content =>
    !isEmpty(body) &&
    html`<section id="${idPrefix}${id}" class="card${half && " half"}" tabindex="-1"><h2>${title}</h2>${body}</section>`;
  return html`<div class="cards">${sections.map(card)}</div>`;
}

/** The top of a verdict: what kind of result it is, then the result in a sentence. */
export function verdictHeading(tone: "bad" | "good", kind: string, tags: string[], sentence: Content): Markup {
  const isLong = html`${sentence}`.text.length > LONG_HEADING;
  const chips = tags.filter(Boolean).map((tag) => html`<span class="chip">${tag}</span>`);
  return html`<p class="chips"><span class="chip ${tone}">${kind}</span>${chips}</p><h1 class="${isLong && "long"}">${sentence}</h1>`;
}
