import { mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { brotliDecompressSync } from "node:zlib";
import { type Browser, type BrowserContextOptions, chromium, type Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { memorySource } from "../../src/formats/bytes.js";
import type { Finding, Report } from "../../src/model/report.js";
import { renderHtml } from "../../src/render/html/report.js";
import { summarise } from "../../src/tensors/summary.js";
import { explainJson, faultscene, fixture, folderOf, ROOT, scratch } from "../support/cli.js";
import { DEMO_SCENE } from "../support/driver.js";
import { describeWith, tool } from "../support/needs.js";
import { ascendScene, compilerScene, unpacked } from "../support/scenes.js";
import { floats, saveNpy } from "../tensors/support.js";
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

  test.each([
    ["from-host", 4, 0],
    ["unwritten", 2, 1],
  ])("the trail of writers is that of the JSON: %s", async (name, count, flawed) => {
    const scene = unpacked(fixture("writers", `${name}.tar.gz`));
    const { trail = [], element } = explainJson(scene).findings[0].cause ?? {};
    const page = await open(pageOfScene(scene), { viewport: { width: 375, height: 700 } });
    const textsOf = (selector: string) => page.locator(`#writers ${selector}`).allInnerTexts();
    const plain = (text: string) => text.replaceAll("`", "");
    expect(trail).toHaveLength(count);
    expect(await textsOf(".step > p:first-child")).toEqual(trail.map(({ text }) => plain(text)));
    expect(await textsOf(".nodes")).toEqual([
      `ids[${element?.index}] is ${element?.value}`,
      ...trail.flatMap(({ source }) => (source ? plain(source) : [])),
    ]);
    expect(await textsOf(".step .soft + code")).toEqual(trail.flatMap(({ at }) => at?.source ?? []));
    expect([await page.locator("#writers .flawed").count(), await overflows(page)]).toEqual([flawed, false]);
  });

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

  test("the verdict has both lines and the other faults, and the bad value's argument is marked", async () => {
    const page = await open(pageOfReport(reportOf(badPage(), bare(), bare())));
    expect(await page.locator("#verdict .key-lines p").allInnerTexts()).toEqual([
      expect.stringMatching(/^at serve.py:30\s+values = tl.load/),
      expect.stringMatching(/^launched from serve.py:54\s+read_pages\[/),
    ]);
    expect(await page.innerText("#verdict .further")).toContain("2 other faults: trap");
    expect(await page.locator("#arguments .marked").allInnerTexts()).toEqual([
      expect.stringContaining("read out of bounds"),
      expect.stringMatching(/page_table.*element \[37\] is 900000000/s),
    ]);
  });

  test("an access into a buffer of unknown size is drawn in it, in the summary's words", async () => {
    const core = join(ROOT, "test/fixtures/cores/misaligned.gz");
    const page = await open(pageOfScene(core));
    expect(explainJson(core).findings[0].summary).toContain(await page.innerText(".leap"));
    expect([await page.locator(".region").count(), await page.locator(".region .pin").count()]).toEqual([1, 1]);
  });

  test("every block that failed is marked", async () => {
    const blocks = [1, 4, 6].map((x) => [x, 0, 0]);
    const page = await openFinding(bare({ block: [4, 0, 0], blocks, kernel: { name: "k", grid: [8, 1, 1] } }));
    expect(await page.locator(".cells i").evaluateAll((all) => all.map((cell) => cell.className))).toEqual(
      [0, 1, 0, 0, 1, 0, 1, 0].map((hit) => (hit ? "hit" : "")),
    );
  });

  test("a histogram's axis ends at the largest value", async () => {
    const values = Int32Array.from({ length: 4097 }, (_, at) => at);
    const buffer = { dtype: "int32", shape: [4097] };
    const summary = summarise({ name: "x", ...buffer, data: memorySource(Buffer.from(values.buffer), "x") });
    const page = await openFinding(bare({ arguments: [{ name: "x", buffer: { ...buffer, summary } }] }));
    expect(await page.locator(".histogram figcaption span").allInnerTexts()).toEqual([summary.min, summary.max]);
  });

  test("ranks come by number, after the one that faulted", async () => {
    const ranks = [7, 0, 1, 10, 11, 2].map((rank, at) => ({ rank, state: at ? "waiting" : "faulted" }));
    const page = await openFinding(bare({ ranks }));
    expect(await page.locator(".ranks b").allInnerTexts()).toEqual([7, 0, 1, 2, 10, 11].map((rank) => `rank ${rank}`));
  });

  test("each wait is an arrow, and only the root stands out", async () => {
    const waits = {
      nodes: [
        { rank: 10, state: "absent", text: "never called it" },
        ...[2, 3, 4].map((rank) => ({ rank, state: "waiting" })),
      ],
      waits: [
        { from: [1, 2], to: [0], call: "all_reduce", group: "tp" },
        { from: [3], to: [0, 1], call: "recv", doubtful: true },
      ],
      roots: [0],
      cycles: [],
      read: 4,
    };
    const page = await openFinding(bare({ waits }), { viewport: { width: 375, height: 700 } });
    expect(await page.locator(".waits li > *").allTextContents()).toEqual([
      ...["ranks 2-3", "wait in all_reduce of group tp for", "rank 10"],
      ...["rank 4", "may wait in recv for", "rank 10rank 2"],
    ]);
    expect(new Set(await page.locator("#waits .end").allInnerTexts())).toEqual(new Set(["rank 10"]));
    expect([await page.locator(".arrow.doubtful").count(), await overflows(page)]).toEqual([1, false]);
  });

  test("each barrier of a deadlock is drawn with its warps, and filled as far as the JSON says", async () => {
    const core = join(scratch(), "core");
    writeFileSync(core, brotliDecompressSync(readFileSync(fixture("cores", "barriers.br"))));
    const [{ barriers }] = explainJson(core).findings[0].barriers;
    const page = await open(pageOfScene(core), { viewport: { width: 375, height: 700 } });
    const drawn = await page.locator(".barrier").evaluateAll((all) =>
      all.map((box) => {
        const widthOf = (part: string) => box.querySelector(part).getBoundingClientRect().width;
        const [name, waiters] = [".gate > b", ".waiters"].map((part) => box.querySelector(part).textContent);
        return { name, waiters, filled: widthOf(".share i") / widthOf(".share"), isBlamed: box.matches(".blamed") };
      }),
    );
    expect(drawn).toEqual(
      barriers.map(({ address, count, arrived, waiters: [{ warps, at }] }, place) => ({
        name: `the mbarrier at ${address}`,
        waiters: expect.stringMatching(`^warps? ${warps[0]}.* at hangs.cu:${at.line}`),
        filled: expect.closeTo(arrived / count, 1.5),
        isBlamed: place === 0,
      })),
    );
    expect(await page.locator(".warps .hit").allInnerTexts()).toEqual(barriers[0].waiters[0].warps.map(String));
    expect([drawn.length, await page.locator(".warps i").count(), await overflows(page)]).toEqual([2, 5, false]);
  });

  test.each(["leak", "fragment", "optimizer", "neighbour", "broadcast"])(
    "the bars of memory lie end to end, at the sizes in the JSON: %s",
    async (name) => {
      const folder = folderOf({ "record.json": readFileSync(fixture("memory", `${name}.json`), "utf8") });
      const { total = 0, requested = 0, free = 0, elsewhere = 0 } = explainJson(folder).findings[0].memory ?? {};
      const page = await open(pageOfScene(folder), { viewport: { width: 375, height: 700 } });
      const bars = await page.locator(".share i").evaluateAll((all) =>
        all.map((bar) => {
          const [own, track] = [bar.getBoundingClientRect(), bar.parentElement?.getBoundingClientRect() as DOMRect];
          return { start: (own.left - track.left) / track.width, size: own.width / track.width };
        }),
      );
      const scale = Math.max(total, requested);
      expect(bars.pop()?.size).toBeCloseTo(requested / scale, 1);
      expect(bars.at(-1)?.size).toBeCloseTo((free || elsewhere) / scale, 1);
      const ends = bars.map(({ start, size }) => start + size);
      const starts = [...bars.slice(1).map(({ start }) => start), total / scale];
      expect(ends).toEqual(starts.map((start) => expect.closeTo(start, 1)));
      expect(await page.locator(".blamed code").allInnerTexts()).toEqual(name === "leak" ? ["history"] : []);
      expect(await overflows(page)).toBe(false);
    },
  );

  function pageOfComparison(names: string[], size: number, firstWrong: number): string {
    const cwd = scratch();
    for (const side of ["a", "b"]) {
      mkdirSync(join(cwd, side));
      const values = Array.from({ length: size }, (_, at) => (side === "a" && at >= firstWrong ? 0 : at + 1));
      for (const name of names) saveNpy(join(cwd, side, `${name}.npy`), floats([size], values));
    }
    expect(faultscene(["compare", "a", "b", "--html", "map.html"], { cwd }).status).toBe(1);
    return join(cwd, "map.html");
  }

  test("the last tile of a long vector shows on its map, where the axes say", async () => {
    const page = await open(pageOfComparison(["x"], 100_003, 97 * 1024));
    const [wrong, all] = await Promise.all(
      [".map path[opacity='1']", ".map svg"].map((part) => page.locator(part).boundingBox()),
    );
    expect(wrong.height).toBeGreaterThan(2.5);
    expect([wrong.x, wrong.y + wrong.height, wrong.width / all.width]).toEqual([
      expect.closeTo(all.x, 0),
      expect.closeTo(all.y + all.height, 0),
      expect.closeTo(675 / 1024, 1),
    ]);
    expect(await page.locator(".axis span").allInnerTexts()).toEqual(["0", "99328", "+0", "+1023"]);
  });

  test("many tensors have their overview first, which says how many have no map", async () => {
    const page = await open(
      pageOfComparison(
        [...Array(30).keys()].map((at) => `t${at}`),
        64,
        60,
      ),
    );
    expect((await sectionsOf(page))[0]).toBe("all");
    expect([await page.locator(".map").count(), await page.locator("#all tbody tr").count()]).toEqual([24, 30]);
    expect(await page.innerText("#all")).toContain("For the other 6");
  });

  test("Tab in the bar leaves the page where it is, and printing keeps the colours", async () => {
    const page = await openFinding(badPage());
    await page.evaluate(() => window.scrollTo(0, 600));
    await page.locator(".brand").evaluate((link) => link.focus({ preventScroll: true }));
    for (let presses = 0; presses < 4; presses++) await page.keyboard.press("Tab");
    expect(await page.evaluate(() => [window.scrollY, document.activeElement.closest("nav") !== null])).toEqual([
      600,
      true,
    ]);
    await page.emulateMedia({ media: "print" });
    expect(
      await page
        .locator(".cells .hit")
        .first()
        .evaluate((cell) => getComputedStyle(cell).printColorAdjust),
    ).toBe("exact");
  });

  test("on a phone the fault is in sight in each picture", async () => {
    const page = await openFinding(badPage(), { viewport: { width: 375, height: 700 } });
    const isCut = (part: Element) => {
      const [inner, outer] = [part, part.closest(".scroll")].map((each) => each.getBoundingClientRect());
      return inner.right > outer.right + 1 || inner.bottom > outer.bottom + 1;
    };
    for (const part of [".region.fault", ".leap span", ".line.failing"]) {
      expect(await page.locator(part).evaluate(isCut), part).toBe(false);
    }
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
