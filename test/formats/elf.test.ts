import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { fileSource, memorySource } from "../../src/formats/bytes.js";
import { DebugFunctions } from "../../src/formats/dwarf/functions.js";
import { LineTable } from "../../src/formats/dwarf/lines.js";
import { readDynamic } from "../../src/formats/elf/dynamic.js";
import { Elf } from "../../src/formats/elf/elf.js";
import { readNotes } from "../../src/formats/elf/notes.js";
import { functionAt, readSymbols } from "../../src/formats/elf/symbols.js";
import { InputError } from "../../src/util/errors.js";
import { scratch } from "../support/cli.js";
import { describeWith, tool } from "../support/needs.js";

const PROGRAM = `static inline __attribute__((always_inline)) int load(volatile int* from) {
  return *from;
}
int first(int* table, int count) {
  int sum = 0;
  for (int i = 0; i < count; i++)
    sum += load(table + i);
  return sum;
}
int second(int* table) {
  return first(table, 3) + 1;
}
`;

describeWith(
  { gcc: tool("gcc"), addr2line: tool("addr2line") },
  "ELF and DWARF from a real compiler",
  ({ gcc, addr2line }) => {
    function build(...flags: string[]) {
      const folder = scratch();
      writeFileSync(join(folder, "sum.c"), PROGRAM);
      execFileSync(gcc, ["-fPIC", "-nostdlib", ...flags, join(folder, "sum.c"), "-o", join(folder, "out")]);
      return join(folder, "out");
    }

    const BUILDS = [
      ...[2, 3, 4, 5].map((version) => `-shared -O1 -gdwarf-${version}`),
      "-shared -O1 -g -gz",
      "-c -O1 -gdwarf-5 -ffunction-sections",
      "-c -O1 -gdwarf-4 -ffunction-sections",
      ...(process.arch === "x64" ? ["-c -O1 -g -m32 -ffunction-sections"] : []),
    ];
    test.each(BUILDS)("lines agree with addr2line: %s", (flags) => {
      const path = build(...flags.split(" "));
      const elf = new Elf(fileSource(path));
      const table = new LineTable(elf);
      for (const name of ["first", "second"]) {
        const { value, size, sectionIndex } = readSymbols(elf).find((symbol) => symbol.name === name);
        const addresses = Array.from({ length: size }, (_, at) => value + BigInt(at));
        const section = flags.startsWith("-c") ? ["-j", `.text.${name}`] : [];
        const theirs = execFileSync(addr2line, ["-e", path, ...section, ...addresses.map((at) => at.toString(16))], {
          encoding: "utf8",
        });
        const ours = addresses
          .map((at) => table.linesAt(at, sectionIndex)[0])
          .map(({ file, line }) => `${file}:${line}`);
        expect(ours).toEqual(
          theirs
            .replace(/ \(discriminator \d+\)/g, "")
            .trim()
            .split("\n"),
        );
      }
      expect(table.problems).toEqual([]);
    });

    test.each([2, 4, 5])("parameters and inlined calls of DWARF %i", (version) => {
      const elf = new Elf(fileSource(build("-shared", "-O0", `-gdwarf-${version}`)));
      const [functions, lines] = [new DebugFunctions(elf), new LineTable(elf)];
      expect(functions.parameterNames("first")).toEqual(["table", "count"]);
      const { value, size } = readSymbols(elf).find((symbol) => symbol.name === "first");
      const inLoad = Array.from({ length: size }, (_, at) => value + BigInt(at)).find(
        (at) => lines.linesAt(at)[0].line === 2,
      );
      expect(functions.inlinedCallsAt(inLoad)).toMatchObject([{ symbol: "load", line: 7 }]);
      expect(functionAt(readSymbols(elf), inLoad).name).toBe("first");
    });

    test("notes, segments and the dynamic section", () => {
      const link = "-Wl,--build-id=0xc0ffee00,-rpath,/a:/b,--no-as-needed";
      const elf = new Elf(fileSource(build("-shared", link, "-lm")));
      expect(readDynamic(elf)).toEqual({
        needed: [expect.stringMatching(/^libm\.so/)],
        searchPaths: ["/a", "/b"],
      });
      const note = readNotes(elf).find(({ name, type }) => name === "GNU" && type === 3);
      expect(note.description.read(0, note.description.size).toString("hex")).toBe("c0ffee00");
      expect(elf.segments().find(({ type }) => type === 2).offset).toBe(elf.sectionNamed(".dynamic").offset);
    });

    test("more sections than 16 bits can count", () => {
      const folder = scratch();
      const text = Array.from({ length: 66_000 }, (_, at) => `.section .s${at},"a"\nv${at}: .byte ${at & 255}\n`).join(
        "",
      );
      writeFileSync(join(folder, "many.s"), text);
      execFileSync(gcc, ["-c", "many.s"], { cwd: folder });
      const elf = new Elf(fileSource(join(folder, "many.o")));
      const last = elf.sectionNamed(".s65999");
      expect([...elf.bytes(last)]).toEqual([65999 & 255]);
      expect(readSymbols(elf).find(({ name }) => name === "v65999").sectionIndex).toBe(last.index);
    });

    test("cut or corrupted files give a part, or an InputError", () => {
      const files = ["-shared", "-c"].map((kind) => readFileSync(build(kind, "-g", "-Wl,-z,noseparate-code")));
      const changes = fc.array(fc.tuple(fc.nat(), fc.constantFrom(0, 1, 0x7f, 0x80, 0xff)), { maxLength: 60 });
      fc.assert(
        fc.property(fc.nat(1), changes, fc.option(fc.nat(), { freq: 2 }), (which, edits, cut) => {
          const bytes = Buffer.from(files[which]);
          for (const [at, byte] of edits) bytes[at % bytes.length] = byte;
          const steps = [
            (elf) => elf.segments(),
            readSymbols,
            readNotes,
            readDynamic,
            (elf) => new LineTable(elf).linesAt(8n),
            (elf) => new DebugFunctions(elf).parameterNames("first"),
          ];
          for (const step of steps) {
            try {
              step(new Elf(memorySource(bytes.subarray(0, cut === null ? undefined : cut % bytes.length), "file")));
            } catch (error) {
              expect(error).toBeInstanceOf(InputError);
            }
          }
        }),
      );
    });
  },
);
