/**
 * How the `run`s of one job's hosts ask each other: each keeps a file in a folder under the shared `--out`, for as long
 * as one of them has a rank that waits.
 */
import { randomUUID } from "node:crypto";
import { existsSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { attempt } from "es-toolkit/util";
import * as v from "valibot";
import { listFolder, tryReadText } from "../../../host/files.js";
import { makeFolders } from "../../../host/make-folders.js";
import { replaceFile } from "../../../host/replace-file.js";
import { RANKS_FOLDER } from "../../../model/manifest.js";
import { orElse } from "../../../util/errors.js";
import { RankGroup } from "../stacks/file.js";

const Notice = v.object({
  /** By `Date.now()`. */
  written: v.number(),
  expires: v.number(),
  /** `waiting` asks the others to answer. */
  state: v.picklist(["answering", "waiting", "timed-out"]),
  groups: v.array(RankGroup),
});
export type Notice = v.InferOutput<typeof Notice>;

export class Hosts {
  readonly #path: string;
  /** Where the folders that we may have made end. */
  #above?: string;

  /** `since` is when the job began here. An older notice is an earlier job's. */
  constructor(
    private readonly out: string,
    job: string,
    private readonly since: number,
  ) {
    this.#path = join(out, RANKS_FOLDER, job, `${randomUUID()}.json`);
  }

  /** The others' notices. That of a host that has timed out does not expire. */
  read(): Notice[] {
    const folder = dirname(this.#path);
    const paths = listFolder(folder).map((name) => join(folder, name));
    return paths
      .filter((path) => path.endsWith(".json") && path !== this.#path)
      .flatMap((path) => orElse([], () => [v.parse(Notice, JSON.parse(tryReadText(path) ?? ""))]))
      .filter(({ written, expires, state }) => written > this.since && (state === "timed-out" || expires > Date.now()));
  }

  /** A failure leaves this host's ranks unknown to the others, who say so. */
  write(state: Notice["state"], groups: RankGroup[], lastsSeconds: number): void {
    const notice: Notice = { written: Date.now(), expires: Date.now() + 1000 * lastsSeconds, state, groups };
    const isOurs = !existsSync(this.out) || listFolder(this.out).join() === RANKS_FOLDER;
    this.#above ??= isOurs ? dirname(this.out) : this.out;
    attempt(() => {
      makeFolders(dirname(this.#path), 0o700);
      replaceFile(this.#path, (draft) => writeFileSync(draft, JSON.stringify(notice), { mode: 0o600 }));
    });
  }

  /** The last host to leave takes the folders too. */
  withdraw(): void {
    const above = this.#above;
    this.#above = undefined;
    if (above === undefined) return;
    attempt(() => {
      rmSync(this.#path, { force: true });
      for (let folder = dirname(this.#path); folder !== above; folder = dirname(folder)) rmdirSync(folder);
    });
  }
}
