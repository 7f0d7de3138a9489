/** The JSON Schema of what `explain --json` prints, from the model that checks reports at run time. */

import { toJsonSchema } from "@valibot/to-json-schema";
import { Cause } from "../src/model/cause.js";
import { Dim3, Fact, Frame, Table } from "../src/model/common.js";
import { ChainStep, Element, Extent, Name, Scalar } from "../src/model/operands.js";
import { Evidence, Finding, Report } from "../src/model/report.js";
import { BufferInfo } from "../src/model/tensor.js";

export function reportSchema(): object {
  return {
    title: "faultscene report",
    description: "What `faultscene explain --json` prints. Later releases add fields, and never remove one.",
    ...toJsonSchema(Report, {
      target: "draft-2020-12",
      definitions: {
        Finding,
        Frame,
        BufferInfo,
        Evidence,
        Fact,
        Table,
        Dim3,
        Cause,
        Element,
        Extent,
        Scalar,
        Name,
        ChainStep,
      },
      overrideAction: ({ valibotAction, jsonSchema }) =>
        valibotAction.type === "safe_integer" ? { ...jsonSchema, type: "integer" } : undefined,
    }),
  };
}
