/** What scripts may depend on, one promise to a line. */
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createProgram } from "../../src/cli/program.js";
import { ROOT } from "../support/cli.js";

export const reportSchema = () => JSON.parse(readFileSync(join(ROOT, "dist/report.schema.json"), "utf8"));

function commands(): string[] {
  const program = createProgram();
  return program
    .createHelp()
    .visibleCommands(program)
    .flatMap((command) => [
      `command ${command.name()}`,
      ...command.options.flatMap(({ long, required, argChoices = [], envVar }) => [
        `option ${command.name()} ${long}${required ? " VALUE" : ""}`,
        ...argChoices.map((choice) => `option ${command.name()} ${long} ${choice}`),
        ...(envVar ? [`variable ${envVar}`] : []),
      ]),
    ]);
}

function reportFields(): string[] {
  const schema = reportSchema();
  const linesOf = (node: any, path: string): string[] => {
    if (node.$ref) return [`${path}: ${node.$ref.split("/").at(-1)}`];
    if (node.enum) return node.enum.map((value: string) => `${path} = ${value}`);
    if (node.items && !node.prefixItems) return linesOf(node.items, `${path}[]`);
    if (!node.properties) return [`${path}: ${node.type ?? node.const}`];
    return Object.entries(node.properties).flatMap(([name, field]) => [
      ...linesOf(field, `${path}.${name}`),
      ...(node.required.includes(name) ? [`${path}.${name} is always there`] : []),
    ]);
  };
  return Object.entries({ Report: schema, ...schema.$defs })
    .flatMap(([name, node]) => linesOf(node, name))
    .map((line) => `json ${line}`);
}

const INDEX = join(ROOT, "dist/types/index.d.ts");
const MAX_DEPTH = 4;
const codeOf = (file: string) => readFileSync(file, "utf8").replace(/\/\*[\s\S]*?\*\//g, "");

/** The interface that a name means in a file of declarations, if it means one. */
function interfaceOf(name: string, file: string): { file: string; bases: string; body: string } | undefined {
  const code = codeOf(file);
  const [, bases, body] = new RegExp(`interface ${name}\\b([^{]*)\\{([^]*?)^\\}`, "m").exec(code) ?? [];
  if (body) return { file, bases, body };
  const from = new RegExp(`\\{[^}]*\\b${name}\\b[^}]*\\} from "(\\..*)\\.js"`).exec(code)?.[1];
  return from ? interfaceOf(name, join(dirname(file), `${from}.d.ts`)) : undefined;
}

/** The fields of the interfaces that a type names, at any depth. */
function fieldsOf(type: string, within: string, path: string): string[] {
  const picked = /Pick<\w+, (.*)>/.exec(type)?.[1].match(/\w+/g);
  if (picked) return picked.map((field) => `${path}.${field}`);
  const interfaces = (type.match(/\b[A-Z]\w+/g) ?? []).flatMap((name) => interfaceOf(name, within) ?? []);
  return interfaces.flatMap(({ file, bases, body }) => {
    const members = body.split(/^ {4}(?:readonly )?(?=\w)/m).slice(1);
    const own = members.flatMap((member) => {
      const [field, ...inline] = member.match(/(?<=^ *)\w+(?=\??[:(])/gm)!;
      const goesOn = path.split(".").length < MAX_DEPTH && !member.includes("(");
      const deeper = goesOn ? fieldsOf(member, file, `${path}.${field}`) : [];
      return [`${path}.${field}`, ...inline.map((name) => `${path}.${field}.${name}`), ...deeper];
    });
    return [...fieldsOf(bases, file, path), ...own];
  });
}

/** The exported types are the functions' options and their results, which `--json` prints. */
function library(): string[] {
  const lists = codeOf(INDEX).match(/(?<=\{)[^}]+/g) ?? [];
  const names = lists.flatMap((list) => list.replaceAll("type ", "").match(/\w+/g) ?? []);
  return names.flatMap((name) => [`export ${name}`, ...fieldsOf(name, INDEX, `field ${name}`)]);
}

export function surface(): string[] {
  return [...new Set([...commands(), ...reportFields(), ...library()])].sort();
}
