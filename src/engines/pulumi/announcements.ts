import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const DAY_MS = 24 * 60 * 60_000;

/**
 * What the preview of `pulumi up` announced, which is what the user agreed to. Pulumi hands no plan on, and starts the
 * plugin anew for the update. Both plugins are children of one engine, so they meet in a file that is named after it.
 */
export class Announcements {
  readonly #folder: string;
  #swept = false;

  constructor(env: Readonly<Record<string, string | undefined>>) {
    this.#folder = join(env.PULUMI_HOME || join(homedir(), ".pulumi"), "drover-previews");
  }

  keep(urn: string, announced: readonly string[]): void {
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    this.#sweep();
    writeFileSync(this.#fileOf(urn), announced.join("\n"));
  }

  /** Undefined if this engine made no preview. */
  take(urn: string): readonly string[] | undefined {
    const file = this.#fileOf(urn);
    if (!statSync(file, { throwIfNoEntry: false })) return undefined;
    const announced = readFileSync(file, "utf8").split("\n");
    rmSync(file);
    return announced;
  }

  #fileOf(urn: string): string {
    return join(this.#folder, `${process.ppid}-${createHash("sha256").update(urn).digest("hex")}`);
  }

  /** A preview that no update followed leaves its files. */
  #sweep(): void {
    for (const name of this.#swept ? [] : readdirSync(this.#folder)) {
      const file = join(this.#folder, name);
      const written = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
      if (Date.now() - written > DAY_MS) rmSync(file, { force: true });
    }
    this.#swept = true;
  }
}
