import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import type { Finding, Report } from "../../src/model/report.js";
import { renderHtml } from "../../src/render/html/report.js";
import { faultscene, scratch } from "../support/cli.js";
import { DEMO_SCENE } from "../support/driver.js";
import { describeWith, tool } from "../support/needs.js";
import { ascendScene, compilerScene } from "../support/scenes.js";
import { badPage, bare, enormous, reportOf, withEveryText } from "./samples.js";

function pageOfScene(scene: string): string {
  const file = join(scratch(), "report.html");
  expect(faultscene(["explain", scene, "--html", file]).status).toBe(0);
  return file;
}

function pageOfReport(report: Report): string {
  const file = join(scratch(), "report.html");
  writeFileSync(file, renderHtml(report));
  return file;
}

const sectionsOf = (page: Page) =>
  page.locator("main > .cards > section").evaluateAll((all) => all.map(({ id }) => id));
const overflows = (page: Page) => page.evaluate(() => document.documentElement.scrollWidth > window.innerWidth);

describeWith({ chromium: tool("chromium") }, "the page, in Chromium", (found) => {
  let browser: Browser;
  const trouble: string[] = [];
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath: found.chromium });
  });
  afterAll(() => browser.close());
  afterEach(() => expect(trouble.splice(0), "requests, console messages and errors").toEqual([]));

  async function open(file: string, options: BrowserContextOptions = {}) {
    expect(statSync(file).size).toBeLessThan(2_000_000);
    const url = pathToFileURL(file).href;
    const page = await browser.newPage({ offline: true, ...options });
    page.on("request", (request) => request.url() !== url && trouble.push(request.url()));
    page.on("console", (message) => trouble.push(message.text()));
    page.on("pageerror", (error) => trouble.push(error.message));
    await page.goto(url);
    return page;
  }
  const openFinding = (finding: Finding, options?: BrowserContextOptions) =>
    open(pageOfReport(reportOf(finding)), options);

  test("a real NVIDIA scene", async () => {
    const page = await open(pageOfScene(DEMO_SCENE));
    expect(await page.innerText("h1")).toMatch(/^read_pages read .* past the end of cache$/);
    expect(await page.innerText(".line.failing")).toContain("cache[page * page_size + threadIdx.x]");
    expect(await page.innerText("#tensors")).toContain("page_table[37] = 900000000");
    expect(await page.locator(".histogram").count()).toBeGreaterThan(0);
    expect(await sectionsOf(page)).toEqual(
      expect.arrayContaining(["source", "address", "chain", "grid", "tensors", "launches", "state", "environment"]),
    );
  });

  test("an Ascend scene", async () => {
    const page = await open(pageOfScene(ascendScene()));
    expect(await page.innerText("h1")).toContain("GatherV2 read from a bad address");
    expect(await page.innerText(".tensor.involved")).toContain("indices[37] = 900000000");
    expect(await sectionsOf(page)).not.toContain("source");
  });

  describeWith({ "clang-14": tool("clang-14") }, "a compiler crash", () => {
    test("has its pass and its stack, and nothing of a launch", async () => {
      const page = await open(pageOfScene(compilerScene()));
      expect(await page.innerText("h1")).toMatch(/clang crashed in the pass NVPTX.*Cannot select/);
      expect(await page.innerText("#state")).toContain("SelectionDAGISel");
      expect((await sectionsOf(page)).filter((id) => /address|grid|tensors|launches/.test(id))).toEqual([]);
    });
  });

  test("every section comes in order, and only with evidence", async () => {
    expect((await sectionsOf(await openFinding(badPage()))).join(" ")).toBe(
      "source host address chain grid tensors arguments evidence launches state ranks consequences environment",
    );
    expect(await sectionsOf(await openFinding(bare()))).toEqual([]);
    expect(await (await open(pageOfReport(reportOf()))).innerText("#verdict")).toContain("no fault found");
  });

  test.each([
    ["0x7f0000008000", "just past the end of cache", ["cache", "page_table", "out"]],
    ["0x7f0000000402", "1 KiB into cache", ["cache", "page_table", "out"]],
    ["0x7efffff00000", "1 MiB before the start of cache", ["read, 16 bytes", "cache", "page_table", "out"]],
  ])("the address %s is drawn %s", async (address, label, boxes) => {
    const finding = badPage();
    const page = await openFinding({ ...finding, access: { ...finding.access, address } });
    expect(await page.innerText(".leap")).toBe(label);
    expect(await page.locator(".region b").allInnerTexts()).toEqual(boxes);
  });

  test("the faulting block and lane are the marked ones", async () => {
    const page = await openFinding({ ...badPage(), block: [1, 2, 0], kernel: { name: "k", grid: [4, 3, 1] } });
    const places = await page
      .locator(".hit")
      .evaluateAll((all) => all.map((cell) => [...cell.parentNode.children].indexOf(cell)));
    expect(places).toEqual([9, 6]);
  });

  test("it follows the reader's theme, and works by keyboard", async () => {
    const page = await openFinding(badPage(), { colorScheme: "dark" });
    const isDark = () =>
      page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)?.[0]) < 64);
    const tabTo = async (selector: string) => {
      for (let presses = 0; presses < 40 && (await page.locator(`${selector}:focus`).count()) === 0; presses++) {
        await page.keyboard.press("Tab");
      }
    };
    expect(await isDark()).toBe(true);
    await tabTo("input");
    await page.keyboard.press("ArrowRight");
    expect(await isDark()).toBe(false);
    await tabTo("summary");
    await page.keyboard.press("Enter");
    expect(await page.getByText("0x27480000").isVisible()).toBe(false);
  });

  test("it fits a phone", async () => {
    const finding = withEveryText(badPage(), (text) => text + "x".repeat(200));
    expect(await overflows(await openFinding(finding, { viewport: { width: 375, height: 700 } }))).toBe(false);
  });

  test("markup in any field stays text", async () => {
    const markup = `"'></title></pre></style><img src=x onerror="console.log(1)"><script>console.log(2)</script>`;
    const elements = (page: Page) =>
      page.locator("*").evaluateAll((all) => all.map((node) => `${node.tagName} ${node.getAttributeNames()}`));
    const page = await openFinding(withEveryText(badPage(), (text) => text + markup));
    expect(await elements(page)).toEqual(
      await elements(await openFinding(withEveryText(badPage(), (text) => `${text}<${"x".repeat(markup.length)}`))),
    );
    expect(await page.innerText("h1")).toContain(markup);
  });

  test("an enormous report makes a small page that says what was cut", async () => {
    const page = await open(pageOfReport(enormous()));
    expect(await page.innerText("#notes")).toContain("To fit, lists stop at");
    expect(await page.innerText("#others")).toMatch(/\d+ more are in/);
    expect(await overflows(page)).toBe(false);
  });
});
