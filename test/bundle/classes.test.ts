import * as v from "valibot";
import { expect, test } from "vitest";
import { redactReport } from "../../src/bundle/bundle.js";
import { type Class, Declared, Field, MANIFEST_CLASSES, REPORT_CLASSES } from "../../src/bundle/classes.js";
import { ShareLevel } from "../../src/model/common.js";
import { Manifest } from "../../src/model/manifest.js";
import { Report } from "../../src/model/report.js";
import { badPage, bare, reportOf } from "../render/samples.js";

interface Schema {
  wrapped?: Schema;
  item?: Schema;
  options?: Schema[];
  entries?: Record<string, Schema>;
}

function fieldsOfSchema(schema: Schema, path: string): string[] {
  const inner = schema.wrapped ?? schema.item;
  if (inner) return fieldsOfSchema(inner, path);
  if (schema.options?.[0].entries) return schema.options.flatMap((option) => fieldsOfSchema(option, path));
  if (!schema.entries) return [path];
  return Object.entries(schema.entries).flatMap(([name, entry]) => fieldsOfSchema(entry, `${path}.${name}`));
}

function fieldsOfClass(its: Class, path: string): string[] {
  if (its instanceof Field) return [path];
  const fields = its instanceof Declared ? its.fields : its;
  return Object.entries(fields).flatMap(([name, entry]) => fieldsOfClass(entry, `${path}.${name}`));
}

test.each([
  ["report", Report, REPORT_CLASSES],
  ["manifest", Manifest, MANIFEST_CLASSES],
])("every field of a %s is classified in src/bundle/classes.ts", (name, schema, classes) => {
  const [fields, classified] = [fieldsOfSchema(schema as Schema, name), fieldsOfClass(classes, name)];
  expect(
    fields.filter((field) => !classified.includes(field)),
    "fields with no class",
  ).toEqual([]);
  expect(
    classified.filter((field) => !fields.includes(field)),
    "classes with no field",
  ).toEqual([]);
});

test("a field that nobody has classified is withheld at the highest level", async () => {
  const finding = {
    ...bare(),
    prompt: "PRIVATE",
    kernel: { name: "k", notes: { deep: ["PRIVATE"] } },
    time: { zone: "PRIVATE" },
  };
  const shared = await redactReport(reportOf(finding), "data");
  expect(JSON.stringify(shared)).not.toContain("PRIVATE");
  expect(shared.findings[0].kernel).toEqual({ name: "k" });
});

test.each(ShareLevel.options)("a report at level %s is still a valid report", async (level) => {
  const positional = bare({ arguments: [{}, { name: "b" }], process: { host: "somewhere" }, stack: [], facts: [] });
  const shared = await redactReport(reportOf(badPage(), positional), level);
  expect(v.parse(Report, shared)).toEqual(shared);
  expect(shared.findings[1].arguments).toEqual(level === "minimal" ? undefined : [{}, { name: "b" }]);
});
