/** The finding of a NaN or an Inf that `run --nan` met. */
import type { StoredTensor } from "../../../formats/tensor/tensor.js";
import { decided } from "../../../model/cause.js";
import type { Frame } from "../../../model/common.js";
import { factsOf } from "../../../model/facts.js";
import { newFinding, signatureOf } from "../../../model/finding.js";
import { userFrame } from "../../../model/frames.js";
import type { Argument } from "../../../model/kernel.js";
import type { NonFinite } from "../../../model/non-finite.js";
import type { Finding } from "../../../model/report.js";
import { summarise } from "../../../tensors/summary.js";
import { joined } from "../../../util/words.js";
import { vendorOf } from "../outbox.js";
import { adviceFor } from "./advice.js";
import { claimOf, kindOf } from "./reason.js";
import type { NanRecord, Origin } from "./record.js";

const SUMMARISED_ELEMENTS = 2 ** 21;
const UNITS = { optimizer: "steps of the optimizer", backward: "backward passes", model: "calls of the model" };

export const isLocated = ({ origin }: NanRecord): boolean => !!origin && origin.source !== "unseen";

function placeOf(stack: Frame[]): string | undefined {
  const { file, line } = userFrame(stack) ?? {};
  return file && `${file.replace(/.*\//, "")}:${line}`;
}

function whatWasSeen({ seen }: NanRecord): string {
  const of = seen.name ? ` of \`${seen.name}\`` : "";
  const read = "a value that the program read";
  return { loss: "the loss", gradient: `the gradient${of}`, output: `the output${of}`, read, exit: "a tensor" }[
    seen.in
  ];
}

function summaryOf(record: NanRecord): string {
  const { origin, step, update } = record;
  const when = step ? ` at step ${step.number}` : "";
  if (!origin) return `${whatWasSeen(record)} was not finite${when}`;
  const { source, operator, backward, module, name, tensor } = origin;
  const [kind, where] = [kindOf(origin), module ? ` in \`${module}\`` : ""];
  if (source === "weight") {
    const after = update ? `, after \`${update.optimizer}.step\`` : "";
    return `${name ? `\`${name}\`` : `a weight${where}`} held ${kind}${when}${after}`;
  }
  if (source === "input" || source === "unseen") return `an input of \`${operator}\`${where} held ${kind}${when}`;
  return `${backward ? "the backward of " : ""}\`${operator}\`${where} gave the first ${kind}${when}, in ${tensor.dtype}`;
}

function argumentsOf({ inputs }: Origin, saved: StoredTensor[]): Argument[] {
  return inputs.map(({ name, dtype, shape }) => {
    const tensor = saved.find((one) => one.name === name);
    return { name, buffer: { dtype, shape, ...(tensor && { summary: summarise(tensor, SUMMARISED_ELEMENTS) }) } };
  });
}

function nonFiniteOf({ seen, step, origin, update }: NanRecord): NonFinite {
  const fields = { seenIn: seen.in, name: seen.name ?? undefined, step: step ?? undefined };
  if (!origin) return fields;
  const { operator, primitive, tensor, index } = origin;
  const made = update?.zeroDivisor
    ? ({ pass: "optimizer", operator: `${update.optimizer}.step` } as const)
    : ({ pass: origin.backward ? "backward" : "forward", operator, primitive } as const);
  return { ...fields, origin: { ...made, module: origin.module ?? undefined, ...tensor, index } };
}

export function findingOf(record: NanRecord, saved: StoredTensor[] = []): Finding {
  const { origin, seen, step, update, sender } = record;
  const claim = claimOf(record);
  const stack = update?.zeroDivisor ? update.stack : (origin?.stack ?? seen.stack);
  const { nan, inf, shape = [] } = origin?.tensor ?? {};
  const count = joined([!!nan && `${nan} NaN`, !!inf && `${inf} Inf`], " and ");
  const isInside = !!origin && (origin.backward || origin.primitive !== origin.operator.replace(/_$/, ""));
  return newFinding({
    category: "accuracy",
    vendor: vendorOf(origin?.device.type, sender),
    summary: summaryOf(record),
    signature: signatureOf("non-finite", origin?.operator ?? seen.in, claim?.reason, placeOf(stack)),
    basis: "dump",
    process: { pid: sender.pid, device: origin?.device.index ?? undefined, stack },
    ...(origin && { arguments: argumentsOf(origin, saved) }),
    causes: claim && [decided(claim)],
    nonFinite: nonFiniteOf(record),
    facts: [
      ...factsOf(
        {
          "inputs of":
            isInside &&
            `\`${origin.primitive}\`, inside ${origin.backward ? "the derivative of " : ""}\`${origin.operator}\``,
          step: step ? `${step.number}, counting ${UNITS[step.of]} from 0` : undefined,
          "noticed in": !!origin && joined([whatWasSeen(record), placeOf(seen.stack)], ", at "),
          "last update": !!update && !update.zeroDivisor && placeOf(update.stack),
        },
        "symbols",
      ),
      ...factsOf(
        {
          "not finite":
            count &&
            `${count}${shape.length > 0 ? ` in [${shape.join(", ")}], first at [${origin?.index.join(", ")}]` : ""}`,
        },
        "data",
      ),
    ],
    advice: adviceFor(claim, record),
  });
}

export function notesOn(record: NanRecord, hasInputs: boolean): string[] {
  const unseen = "a custom autograd function or kernel, a graph, another thread or another rank";
  if (record.compiled) return [];
  if (!record.origin) return [`The operators did not give it when they were run again. It may come from ${unseen}.`];
  return [
    ...(isLocated(record) ? [] : [`No operator that was run again made it. It may come from ${unseen}.`]),
    ...(hasInputs || record.origin.inputs.length === 0
      ? []
      : ["The operator's inputs were not saved: they may be over --max-size."]),
  ];
}
