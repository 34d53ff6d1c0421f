import { randomBytes } from "node:crypto";
import type { Clock } from "../core/clock.ts";

const LIFETIME_SECONDS = 2 * 3600;

interface Issued {
  readonly userid: string;
  readonly at: number;
}

/** Login tickets and their CSRF tokens. They last two hours of the host's time, whatever the time scale. */
export class Tickets {
  readonly #clock: Clock;
  readonly #tickets = new Map<string, Issued>();
  readonly #csrfTokens = new Map<string, Issued>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  issue(userid: string): { ticket: string; CSRFPreventionToken: string } {
    const at = this.#clock.epoch();
    const stamp = at.toString(16).toUpperCase();
    const ticket = `PVE:${userid}:${stamp}::${randomBytes(256).toString("base64")}`;
    const CSRFPreventionToken = `${stamp}:${randomBytes(32).toString("base64").replace(/=+$/, "")}`;
    this.#tickets.set(ticket, { userid, at });
    this.#csrfTokens.set(CSRFPreventionToken, { userid, at });
    return { ticket, CSRFPreventionToken };
  }

  /** The user to whom a live ticket belongs. */
  holder(ticket: string): string | undefined {
    return this.#live(this.#tickets.get(ticket));
  }

  csrfHolder(token: string): string | undefined {
    return this.#live(this.#csrfTokens.get(token));
  }

  expireAll(): void {
    this.#tickets.clear();
    this.#csrfTokens.clear();
  }

  #live(issued: Issued | undefined): string | undefined {
    return issued && this.#clock.epoch() - issued.at < LIFETIME_SECONDS ? issued.userid : undefined;
  }
}
