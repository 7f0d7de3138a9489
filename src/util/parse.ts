import * as v from "valibot";
import { InputError } from "./errors.js";

/** Throws `InputError` with `refusal`, and the first field that does not fit the schema. */
export function parseOrRefuse<Schema extends v.GenericSchema>(
  schema: Schema,
  value: unknown,
  refusal: string,
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  throw new InputError(`${refusal}: ${v.getDotPath(issue) ?? "top level"}: ${issue.message}`);
}
