/** `keep.ts NAME SCENE STDOUT` keeps the site of a fault from test/fixtures/causes, given its scene and its output. */
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { filesWithRole, openScene } from "../../src/scene/open.js";
import { Core } from "../../src/vendors/nvidia/dump/core.js";
import { findFaults } from "../../src/vendors/nvidia/dump/fault.js";
import { explainFault } from "../../src/vendors/nvidia/explain/findings.js";
import { faultSite } from "../../src/vendors/nvidia/explain/site.js";
import { writeSite } from "./kept-site.js";

const [name, folder = "", output = ""] = process.argv.slice(2);
const scene = openScene(folder);
const source = filesWithRole(scene, "core")[0]?.source;
const [fault] = source ? findFaults(new Core(source)) : [];
const site = fault && faultSite(fault, explainFault(source, scene, []).launch);
const truth = readFileSync(output, "utf8").match(/^truth .*/m)?.[0];
if (!site || !truth) throw new Error(`${folder} holds no fault, or ${output} no truth line`);
writeSite(fileURLToPath(new URL(`../../test/fixtures/causes/sites/${name}.br`, import.meta.url)), site, truth);
