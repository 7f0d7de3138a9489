/** The code of the launches before a fault, out of the modules that the scene kept. */
import { memoize } from "es-toolkit/function";
import { attempt, type FaultInputs } from "../../../../execution/fault-inputs.js";
import type { History, Operation } from "../../../../execution/history.js";
import { pointerWords } from "../../../../execution/pointers.js";
import { EARLIER_CODE_ROLE, earlierCodePath } from "../../../../execution/record.js";
import { resolveLaunch } from "../../../../execution/resolved-launch.js";
import { filesWithRole } from "../../../../scene/open.js";
import { Cubin } from "../../isa/cubin.js";
import { isDecodable } from "../../isa/decode/decode.js";
import type { Budget } from "../../isa/emulator/budget.js";
import { ControlFlow } from "../../isa/emulator/control-flow.js";
import type { Step } from "../../isa/emulator/operation.js";
import { Program } from "../../isa/emulator/program.js";
import { cubinsIn } from "../../isa/fat-binary.js";
import { INSTRUCTION_BYTES } from "../../isa/instruction.js";
import type { FaultSite } from "../analysis/site.js";
import { launchSite } from "../site.js";
import { storeSites } from "./store-sites.js";

/** In steps: unpacking a module and reading its symbols, by the byte; and following pointers, by the instruction. */
const COST = { moduleByte: 1 / 512, instruction: 1 };

export interface EarlierKernel {
  code: Cubin;
  site: FaultSite;
  program: Program;
  /** The instructions that may write through the pointers that were asked about. */
  stores: Step[];
}

export class EarlierKernels {
  readonly #modules = new Map<number, Cubin[]>();
  readonly #stores = new Map<string, Step[] | undefined>();
  readonly #programOf = memoize((code: Cubin) => new Program(code.sm, (address) => code.codeAt(address)));
  readonly #siteOf = memoize((operation: Operation) => attempt(this.inputs, () => this.#load(operation)));

  constructor(
    private readonly inputs: FaultInputs,
    private readonly history: History,
    private readonly budget: Budget,
    /** The faulting kernel's module, which the core holds. */
    private readonly faulted?: { module: number; code: Cubin },
  ) {}

  /** Undefined where its code or its arguments were not kept, or cannot be read within the budget. */
  find(operation: Operation, pointers: bigint[]): EarlierKernel | undefined {
    const { parameters, module, symbol } = operation;
    const found = parameters && this.#siteOf(operation);
    const base = found?.site.parameterBase;
    if (!found || base === undefined) return undefined;
    const offsets = [...pointerWords(parameters)].flatMap(([at, value]) => (pointers.includes(value) ? base + at : []));
    const key = `${module?.id} ${symbol} ${offsets}`;
    if (!this.#stores.has(key))
      this.#stores.set(
        key,
        attempt(this.inputs, () => this.#storesOf(found, offsets)),
      );
    const stores = this.#stores.get(key);
    return stores && { ...found, stores };
  }

  #storesOf({ program, site: { entry } }: Omit<EarlierKernel, "stores">, offsets: number[]): Step[] | undefined {
    const routine = program.routineAt(Number(entry));
    if (!routine || this.budget.isExhausted) return undefined;
    this.budget.spend((COST.instruction * (routine.end - routine.start)) / INSTRUCTION_BYTES);
    return storeSites(new ControlFlow(routine, []), Number(entry), offsets);
  }

  #load(operation: Operation): Omit<EarlierKernel, "stores"> | undefined {
    const { symbol } = operation;
    const code = this.#cubinsOf(operation).find(({ kernels }) => kernels.some(({ name }) => name === symbol));
    if (!code || !isDecodable(code.sm) || this.budget.isExhausted) return undefined;
    const launch = resolveLaunch(this.inputs, { symbol, code }, [{ ...operation, finished: false }]);
    return { code, program: this.#programOf(code), site: { ...launchSite(code, launch), fault: "other", pc: 0n } };
  }

  #cubinsOf(operation: Operation): Cubin[] {
    const { scene } = this.inputs;
    const [id, sm] = [operation.module?.id, this.history.smOf(operation)];
    if (
      this.faulted &&
      this.faulted.module === id &&
      this.faulted.code.kernels.some(({ name, value }) => name === operation.symbol && value)
    )
      return [this.faulted.code];
    if (!scene || id === undefined || sm === undefined) return [];
    const known = this.#modules.get(id);
    if (known || this.budget.isExhausted) return known ?? [];
    this.#modules.set(id, []);
    const file = filesWithRole(scene, EARLIER_CODE_ROLE).find(({ path }) => path === earlierCodePath(id));
    const images = file ? [...cubinsIn(file.source, sm)] : [];
    for (const { size } of images) this.budget.spend(COST.moduleByte * size);
    const cubins = images.map((image) => Cubin.plain(image));
    this.#modules.set(id, cubins);
    return cubins;
  }
}
