import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import type { Archive } from "../../src/formats/archive/archive.js";
import { decompress, isCompressed } from "../../src/formats/archive/compressed.js";
import { Inflater } from "../../src/formats/archive/inflater.js";
import { isTar, openTar } from "../../src/formats/archive/tar.js";
import { isZip, openZip } from "../../src/formats/archive/zip.js";
import { type ByteSource, memorySource } from "../../src/formats/bytes.js";
import { scratch } from "../support/cli.js";
import { survivesDamage } from "../support/damage.js";
import { describeWith, tool } from "../support/needs.js";

const source = (bytes: Buffer) => memorySource(bytes, "input");
const all = (from: ByteSource) => from.read(0, from.size);
const LINES = Buffer.from(Array.from({ length: 50_000 }, (_, at) => `line ${at}\n`).join(""));

async function contents(archive: Archive | Promise<Archive>) {
  const { entries } = await archive;
  const pairs = entries.map(async (entry) => [entry.path, all(await entry.open()).toString()]);
  return Object.fromEntries(await Promise.all(pairs));
}

describe("gzip", () => {
  test("joins members", async () => {
    const packed = Buffer.concat([gzipSync("one "), gzipSync("two")]);
    expect(isCompressed(packed)).toBe(true);
    expect(all((await decompress(source(packed))).source).toString()).toBe("one two");
  });

  test("a cut stream gives its start, and says so", async () => {
    const packed = gzipSync(LINES);
    const result = await decompress(source(packed.subarray(0, packed.length >> 1)));
    expect(result.source.size).toBeGreaterThan(LINES.length * 0.45);
    expect(all(result.source).equals(LINES.subarray(0, result.source.size))).toBe(true);
    expect(result.notes).toEqual([expect.stringContaining("cut short")]);
  });

  test("results too large for memory stay apart, even when asked for at once", async () => {
    const plain = ["a", "b"].map((letter) => Buffer.alloc(40 << 20, letter));
    const packed = plain.map((bytes) => source(gzipSync(bytes, { level: 1 })));
    const inflater = new Inflater(packed[0]);
    const results = await Promise.all(packed.map((each) => decompress(each, inflater)));
    expect(results.map((result, at) => all(result.source).equals(plain[at]))).toEqual([true, true]);
  });

  test("a bomb is refused before much of it is read", async () => {
    const bomb = source(Buffer.concat(Array(2000).fill(gzipSync(Buffer.alloc(16 << 20)))));
    let reached = 0;
    const read = (offset: number, length: number) => {
      reached = offset + length;
      return bomb.read(offset, length);
    };
    await expect(decompress({ ...bomb, read })).rejects.toThrow(/bomb.*512 MiB/);
    expect(reached).toBeLessThan(bomb.size / 8);
  });

  test("survives damage", () => survivesDamage(gzipSync(LINES.subarray(0, 500)), decompress));
});

for (const name of ["zstd", "xz", "bzip2"]) {
  describeWith({ [name]: tool(name) }, name, (found) => {
    const pack = (input: Buffer | string) => execFileSync(found[name]!, ["-1", "-c"], { input });

    test("joins streams", async () => {
      const packed = Buffer.concat([pack(LINES), pack("the end")]);
      expect(isCompressed(packed)).toBe(true);
      expect(all((await decompress(source(packed))).source).toString()).toBe(`${LINES}the end`);
    });

    test("a cut stream gives its start, and says so", async () => {
      const packed = pack(LINES);
      const result = await decompress(source(packed.subarray(0, packed.length - 2000)));
      expect(all(result.source).equals(LINES.subarray(0, result.source.size))).toBe(true);
      expect(result.notes).toEqual([expect.stringContaining("cut short")]);
    });

    test("stops when the budget is spent", async () => {
      const packed = source(pack(LINES));
      const inflater = new Inflater(packed);
      inflater.spend(512 << 20);
      await expect(decompress(packed, inflater)).rejects.toThrow(/bomb/);
    });

    test("survives damage", () => survivesDamage(pack(LINES.subarray(0, 500)), decompress));
  });
}

describeWith({ python3: tool("python3") }, "archives that Python writes", ({ python3 }) => {
  function made(script: string): Buffer {
    const path = join(scratch(), "archive");
    execFileSync(python3, ["-c", `import io, sys, tarfile, zipfile\npath = sys.argv[1]\n${script}`, path]);
    return readFileSync(path);
  }
  const zipOf = (body: string, before = "") => made(`${before}\nwith zipfile.ZipFile(path, "w") as z: ${body}`);
  const TWO_ENTRIES = `z.writestr("a/", ""); z.writestr("a/é.txt", "stored"); z.writestr("b", "x" * 999, 8); z.comment = b"hi"`;
  const FORCE_ZIP64 = "zipfile.ZIP64_LIMIT = 1";

  test.each([
    ["zip", ""],
    ["zip64", FORCE_ZIP64],
  ])("%s gives stored and deflated entries", async (_, before) => {
    const bytes = zipOf(TWO_ENTRIES, before);
    expect(isZip(bytes)).toBe(true);
    expect(await contents(openZip(source(bytes)))).toEqual({ "a/é.txt": "stored", b: "x".repeat(999) });
    await survivesDamage(bytes, async (damaged) => contents(openZip(damaged)));
  });

  test("a stored entry is not read until it is asked for", async () => {
    const inner = source(zipOf(`z.writestr("big", b"x" * (8 << 20))`));
    let bytesRead = 0;
    const read = (offset: number, length: number) => {
      bytesRead += length;
      return inner.read(offset, length);
    };
    const entry = await (await openZip({ ...inner, read })).entries[0].open();
    expect(entry.read(entry.size - 2, 2).toString()).toBe("xx");
    expect(bytesRead).toBeLessThan(100_000);
  });

  test.each(["../x", "a/../../x", "a\\\\..\\\\..\\\\x"])("the zip entry %s is refused", async (name) => {
    await expect(openZip(source(zipOf(`z.writestr("${name}", "x")`)))).rejects.toThrow(/leads outside/);
  });

  test("a link in a zip is listed, not read", async () => {
    const bytes = zipOf(`i = zipfile.ZipInfo("link"); i.external_attr = 0o120777 << 16; z.writestr(i, "target")`);
    expect(await openZip(source(bytes))).toMatchObject({ entries: [], links: ["link"] });
  });

  test("zip bombs are refused: declared, understated and overlapping", async () => {
    const withSize = (size: string) =>
      source(zipOf(`z.writestr("a", bytes(1 << 20), 8); z.filelist[0].file_size = ${size}`));
    await expect(openZip(withSize("1 << 40"))).rejects.toThrow(/bomb/);
    await expect(contents(openZip(withSize("10")))).rejects.toThrow(/larger than it claims/);
    await expect(openZip(source(zipOf(`z.writestr("a", bytes(9999)); z.filelist *= 3`)))).rejects.toThrow(/overlap/);
  });

  test("a wrong checksum is damage", async () => {
    const bytes = zipOf(`z.writestr("a", "x" * 99, 8); z.filelist[0].CRC = 1`);
    await expect(contents(openZip(source(bytes)))).rejects.toThrow(/a is damaged/);
  });

  const tarOf = (format: string, name: string) =>
    made(`with tarfile.open(path, "w", format=tarfile.${format}_FORMAT) as t:
      link = tarfile.TarInfo("link"); link.type = tarfile.SYMTYPE; link.linkname = "last"; t.addfile(link)
      for name in ["${name}", "./last"]:
        info = tarfile.TarInfo(name); info.size = 600; t.addfile(info, io.BytesIO(b"y" * 600))`);

  test.each(["USTAR", "GNU", "PAX"])("%s tar gives long names, and lists links", async (format) => {
    const name = `${"folder/".repeat(20)}é.log`;
    const bytes = tarOf(format, name);
    expect(isTar(bytes)).toBe(true);
    const archive = await openTar(source(bytes));
    expect(archive).toMatchObject({ links: ["link"], notes: [] });
    expect(await contents(archive)).toEqual({ [name]: "y".repeat(600), last: "y".repeat(600) });
    await survivesDamage(bytes.subarray(0, 4096), async (damaged) => contents(openTar(damaged)));
  });

  test("a cut tar gives what is there, and a climbing one is refused", async () => {
    const archive = await openTar(source(tarOf("GNU", "first").subarray(0, 1024 + 10)));
    expect(await contents(archive)).toEqual({ first: "y".repeat(10) });
    expect(archive.notes).toEqual(["input/first is cut short: 10 of 600 bytes are there."]);
    await expect(openTar(source(tarOf("GNU", "../first")))).rejects.toThrow(/leads outside/);
  });

  test("a tar's large entries are not read until they are asked for", async () => {
    const inner = source(
      made(`with tarfile.open(path, "w") as t:
      for name in "ab":
        info = tarfile.TarInfo(name); info.size = 8 << 20; t.addfile(info, io.BytesIO(name.encode() * info.size))`),
    );
    let bytesRead = 0;
    const read = (offset: number, length: number) => {
      bytesRead += length;
      return inner.read(offset, length);
    };
    const { entries, notes } = await openTar({ ...inner, read });
    expect((await entries[1].open()).read(0, 2).toString()).toBe("bb");
    expect(notes).toEqual([]);
    expect(bytesRead).toBeLessThan(1 << 20);
  });

  test("a damaged tar header costs only the entries from there on, and what follows the end is ignored", async () => {
    const bytes = tarOf("GNU", "first");
    expect((await openTar(source(Buffer.concat([bytes, LINES])))).notes).toEqual([]);
    const archive = await openTar(source(bytes.fill("?", 2048, 2060)));
    expect(await contents(archive)).toEqual({ first: "y".repeat(600) });
    expect(archive.notes).toEqual([expect.stringContaining("damaged at byte 2048")]);
  });

  test("a damaged member of a zip fails alone, when it is opened", async () => {
    const bytes = zipOf(`z.writestr("a", "lost", 8); z.writestr("b", "kept", 8)`);
    const { entries } = await openZip(source(bytes.fill(0, 0, 4)));
    await expect(entries[0].open()).rejects.toThrow(/^input\/a is damaged/);
    expect(all(await entries[1].open()).toString()).toBe("kept");
  });
});
