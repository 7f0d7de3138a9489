import { attempt } from "es-toolkit/util";

/** Bad usage or unreadable input. The message names the cause; the command prints it alone and exits 2. */
export class InputError extends Error {
  override name = "InputError";
}

/** A bug of ours in one reader or rule. The others go on. */
export class PartError extends Error {
  constructor(part: string, cause: unknown) {
    super(`${part} failed: ${messageOf(cause)}`, { cause });
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For a `catch` that carries on past bad input: the message of an `InputError`. Any other error is thrown again. */
export function inputProblem(error: unknown): string {
  if (!(error instanceof InputError)) throw error;
  return error.message;
}

/** What `read` returns, or `fallback` if it throws. */
export function orElse<Value>(fallback: Value, read: () => Value): Value {
  const [error, value] = attempt(read);
  return error === null ? (value as Value) : fallback;
}

/** What `read` returns. Whatever it throws becomes an `InputError`, whose message `refusal` makes from the reason. */
export function orRefuse<Value>(read: () => Value, refusal: (reason: string) => string): Value {
  const [error, value] = attempt(read);
  if (error !== null) throw new InputError(refusal(messageOf(error)));
  return value as Value;
}

/** Runs a step that the rest can do without. The message of an `InputError` goes to `problems`. */
export function noting<Value>(problems: string[], step: () => Value): Value | undefined {
  const [error, value] = attempt(step);
  if (error !== null) problems.push(inputProblem(error));
  return value ?? undefined;
}

/** Plain JavaScript may hand the library one string, which would be read letter by letter: `/` is a path too. */
export function checkList(value: readonly string[], what: string): void {
  if (!Array.isArray(value)) throw new InputError(`${what} must be an array of strings`);
}

export function checkPath(value: string, what: string): void {
  if (typeof value !== "string") throw new InputError(`${what} must be a path`);
}
