/** Proxmox VE 9's lock on the SDN configuration. While we hold it, nobody can stage an edit that our apply would carry out. */

import type { Api, Params } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode, isAmbiguous, PveError } from "../../pve/errors.ts";

const PATH = "/cluster/sdn/lock";
/** The lock never expires, so one that is held for longer than this may have been forgotten. */
const PATIENCE_MS = 2 * 60_000;
const CLEAR = "`pvesh delete /cluster/sdn/lock --force 1` clears it";

const isHeldByOther = (error: unknown): error is PveError => hasCode(error, "locked") && hasCause(error, "sdnLocked");

export class SdnLock {
  #token: string | undefined;

  constructor(private readonly api: Api) {}

  /** What a write must carry. Nothing on version 8, which has no lock. */
  get params(): Params {
    return this.#token === undefined ? {} : { "lock-token": this.#token };
  }

  /** The server has freed it. */
  forget(): void {
    this.#token = undefined;
  }

  /** Runs work under the lock, and frees the lock however that ends. */
  async holding<T>(work: () => Promise<T>): Promise<T> {
    await this.#take();
    return work().finally(() => this.#release());
  }

  /** For the few writes that take no token, and so cannot be made under the lock. */
  async without<T>(work: () => Promise<T>): Promise<T> {
    await this.#release();
    return work().finally(() => this.#take());
  }

  async #take(): Promise<void> {
    const { api } = this;
    if ((await api.version()).major < 9) return;
    let refusal: PveError | undefined;
    const attempt = (): Promise<string | undefined> =>
      api.write<string>("POST", PATH, { "allow-pending": true }).catch((error: unknown) => {
        if (!isHeldByOther(error)) throw error;
        if (!refusal) api.caller.progress("Waiting for someone else's lock on the SDN configuration");
        refusal = error;
        return undefined;
      });
    try {
      this.#token = await api.within(PATIENCE_MS).until("the SDN lock", attempt);
    } catch (error) {
      if (!isAmbiguous(error)) throw hasCode(error, "timeout") ? (refusal ?? error) : error;
      throw new PveError(error.code, `${error.message}\nIf the lock was taken, nobody has its token: ${CLEAR}.`);
    }
  }

  async #release(): Promise<void> {
    const { api, params } = this;
    if (this.#token === undefined) return;
    this.forget();
    try {
      await api.aftermath().write("DELETE", PATH, params, { idempotent: true });
    } catch (error) {
      if (isHeldByOther(error)) return;
      api.caller.warn(
        "The SDN lock could not be released",
        `It stops every SDN edit until ${CLEAR}.\n${String(error)}`,
      );
    }
  }
}
